"""Start or continue a file, and write samples to it."""

import os
import warnings
import weakref
from collections.abc import Mapping
from dataclasses import replace
from operator import ne
from typing import Any

from entity_gym._util import at_least, holds_data
from entity_gym.env import ActionSpace, ObsSpace
from entity_gym.env._internal import Flat, plain_obs_space
from entity_gym.errors import InvalidArgument, InvalidState, TraceFormatError
from entity_gym.serialization._format import (
    MAX_DESCRIPTION_BYTES,
    Header,
    Sample,
    decode_header,
    encode_header,
    flatten_sample,
    layout_key,
)
from entity_gym.serialization._load import CutHeader, FileSource, Reader, open_reader
from entity_gym.serialization._record.output import Output
from entity_gym.serialization._record.writer1 import Version1Writer
from entity_gym.serialization._record.writer2 import Version2Writer

_Writer = Version1Writer | Version2Writer


class SampleRecorder:
    """Writes samples to a file, as they are given. ``with`` closes it.

    A sample reaches the operating system within a second. If a write fails, as on a full disk, a
    later call raises :class:`OSError` and the earlier records stay readable.

    :param path: A file there that holds data is moved to ``PATH.1`` (or the next free number), with
        a warning. A file that another recorder is writing to is refused.
    :param subsample: For the header: the caller keeps one frame in this many.
    :param version: 1 writes a file for entity-gym 0.1.10.
    :param append: Continue the file if there is one, even if it was cut short. Version 2 only.
    :param env_name: For the header, like ``env_kwargs`` (JSON values) and ``seed``.
    :param num_players: For the header: the players of a game have consecutive episode numbers, of
        which the first is a multiple of this.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        act_space: Mapping[str, ActionSpace] | None,
        obs_space: ObsSpace | None,
        subsample: int = 1,
        version: int = 2,
        append: bool = False,
        *,
        env_name: str | None = None,
        env_kwargs: Mapping[str, Any] | None = None,
        seed: int | None = None,
        num_players: int = 1,
        _filter_follows: bool = False,
    ) -> None:
        if version not in (1, 2):
            raise InvalidArgument(f"version must be 1 or 2, got {version!r}")
        if append and version == 1:
            raise InvalidArgument("append=True needs version 2")
        subsample = at_least(1, "subsample", subsample)
        num_players = at_least(1, "num_players", num_players)
        given: Any = act_space, obs_space, subsample, env_name, env_kwargs, seed, num_players
        # A checked copy, in the form that a reader would see.
        self._header = decode_header(encode_header(Header(*given)))
        self._given_space = self._header.obs_space
        self._opening = Version2Writer.opening if version == 2 else Version1Writer.opening
        opening = self._opening(self._header)
        #: Where the samples go.
        self.path = path
        self._name = os.fspath(path)
        self._process = os.getpid()
        self._next_episode = 0
        self._is_blank = True
        self._output = Output(self._name, append and not _ends_in_header(self._name))
        try:
            if self._output.size:
                self._continue_file(_filter_follows)
            else:
                self._output.write(opening)
        except BaseException:
            self._output.close()
            raise
        self._writer: _Writer = (
            Version2Writer(self._output, self._next_episode)
            if version == 2
            else Version1Writer(self._output, subsample)
        )
        self._close = weakref.finalize(self, _close_in_owner, self._writer, self._process)

    def record(self, sample: Sample) -> None:
        """Add a sample. Later changes to the sample do not reach the file."""
        self._require_usable()
        self._add(flatten_sample(sample))

    def flush(self) -> None:
        """Hand all samples so far to the operating system now."""
        self._require_usable()
        self._writer.flush()

    def close(self) -> None:
        """Write what is left. This also happens when the program exits."""
        self._close()

    def __enter__(self) -> "SampleRecorder":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _add(self, flat: Flat) -> None:
        self._writer.add(flat)
        self._is_blank = False

    def _start_run(self, header: Header) -> None:
        """Say that the samples from here on come from another run. Version 1 has no runs."""
        if isinstance(self._writer, Version2Writer):
            self.flush()
            self._output.write(Version2Writer.continuation(header))

    def _require_usable(self) -> None:
        if not self._close.alive:
            raise InvalidState(f"the recorder of {self._name} is closed")
        if os.getpid() != self._process:
            raise InvalidState(f"the recorder of {self._name} belongs to another process")
        self._writer.check()

    def _use_filter(self, obs_filter: ObsSpace, final: bool = False) -> None:
        """Make the header name the columns that the samples will really have.

        :param final: A batch is waiting to be recorded, so the header can no longer change.
        """
        if layout_key(obs_filter) == layout_key(self._header.obs_space):
            return
        if final or not self._is_blank:
            raise InvalidArgument(
                f"{self._name} holds observations of {self._header.obs_space}, so it cannot take "
                f"those of {obs_filter}; record them to another file"
            )
        space = plain_obs_space(obs_filter, hints_from=self._given_space)
        header = decode_header(encode_header(replace(self._header, obs_space=space)))
        self._output.cut_to(0)
        self._output.write(self._opening(header))
        self._header = header

    def _continue_file(self, filter_follows: bool) -> None:
        reader = _index(self._name)
        old, new = reader.headers[0], self._header
        if reader.version != 2:
            raise InvalidArgument(
                f"cannot append to {self._name}, which is of version {reader.version}; "
                "`entity-gym convert --version 2` makes a copy to which you can"
            )
        if reader.damage is not None and reader.damage.kind == "corrupt":
            raise TraceFormatError(
                f"{reader.describe_damage()}; `entity-gym convert --version 2 --recover` copies "
                "the samples before it to a file to which you can append"
            )
        if relabelled := _relabelled(old.obs_space, new.obs_space):
            message = f"{self._name} keeps its own labels for {relabelled}; the game has others now"
            warnings.warn(message, RuntimeWarning, stacklevel=3)
        if filter_follows and old.obs_space is not None:
            new.obs_space = old.obs_space
        for name in ("action_space", "obs_space", "subsample"):
            theirs, mine = getattr(old, name), getattr(new, name)
            if layout_key(theirs) != layout_key(mine) if name == "obs_space" else theirs != mine:
                raise InvalidArgument(
                    f"cannot append to {self._name}: its {name} is {theirs}, not {mine}"
                )
        if reader.end < self._output.size:
            message = f"{reader.describe_damage()}; appending in its place"
            warnings.warn(message, RuntimeWarning, stacklevel=3)
            self._output.cut_to(reader.end)
        self._output.write(Version2Writer.continuation(new))
        self._next_episode, self._is_blank = reader.next_episode, False


def _relabelled(old: ObsSpace | None, new: ObsSpace | None) -> list[str]:
    """The features and channels for which an index means something else in `new`."""

    def labels(space: ObsSpace | None) -> dict[str, list[str]]:
        owners: list[Any] = [] if space is None else [*space.entities.items(), *space.grids.items()]
        return {f"{n}.{key}": each for n, o in owners for key, each in (o.categories or {}).items()}

    before = labels(old)
    return [key for key, now in labels(new).items() if any(map(ne, before.get(key, []), now))]


def _index(path: str) -> Reader:
    source = FileSource(path)
    try:
        return open_reader(source)
    finally:
        source.close()


def _ends_in_header(path: str) -> bool:
    try:
        if holds_data(path) and os.path.getsize(path) <= MAX_DESCRIPTION_BYTES:
            _index(path)
    except CutHeader:
        return True
    except FileNotFoundError:  # Another recorder has just set it aside.
        pass
    return False


def _close_in_owner(writer: _Writer, process: int) -> None:
    """A forked child inherits the recorder, and must leave the file alone."""
    if os.getpid() == process:
        writer.close()
