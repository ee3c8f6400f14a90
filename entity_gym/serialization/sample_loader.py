"""Load a trace as samples, episodes or minibatches."""

import os
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from entity_gym._util import at_least
from entity_gym.env import ActionSpace, ObsSpace
from entity_gym.errors import InvalidArgument, TraceFormatError
from entity_gym.serialization._format import Sample
from entity_gym.serialization._load import (
    Chunks,
    Episode,
    FileSource,
    FrameChoice,
    MemorySource,
    MergedSamples,
    Source,
    StoredSamples,
    all_episodes,
    episode_filter,
    follow_episodes,
    minibatches,
    open_reader,
    split_episodes,
    stream_episodes,
)

__all__ = ["Episode", "MergedSamples", "Trace"]


@dataclass
class Trace:
    """Recorded samples, and what they were recorded from. ``with`` closes it.

    :param samples: A file's samples are read on demand, as a new object on each access. To keep a
        change to a sample, assign the sample back. Any edit of the sequence loads the whole file.
    :param subsample: One frame in this many was kept.
    :param env_name: As given to the recorder, or ``None``. So are ``env_kwargs`` and ``seed``.
    :param num_players: Of each game, or 1 if the trace does not say. Each player has an episode:
        number ``n`` belongs to player ``n % num_players`` of game ``n // num_players``.
    """

    action_space: dict[str, ActionSpace]
    obs_space: ObsSpace
    samples: Sequence[Sample]
    subsample: int = 1
    env_name: str | None = None
    env_kwargs: dict[str, Any] | None = None
    seed: int | None = None
    num_players: int = 1

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        progress_bar: bool = False,
        recover: bool = False,
        *,
        skim: bool = False,
    ) -> "Trace":
        """Open a trace of any version. The file is checked in one pass, and only an index is kept.

        A file that was cut short loads up to its last whole record, with a warning. A damaged one
        raises :class:`~entity_gym.errors.TraceFormatError`.

        :param recover: Load the records before the damage instead, with a warning.
        :param skim: Read only the first bytes of each record, which is quick however long the file
            is. Damage within a record then raises when that record is used. It has no effect with
            ``recover``, or on versions 0 and 1.
        """
        source = FileSource(path)
        try:
            return cls._open(source, progress_bar, recover, skim)
        except BaseException:
            source.close()
            raise

    @classmethod
    def deserialize(cls, data: bytes, progress_bar: bool = False, recover: bool = False) -> "Trace":
        """:meth:`load` for the contents of a file."""
        return cls._open(MemorySource(data), progress_bar, recover)

    @classmethod
    def _open(
        cls, source: Source, progress_bar: bool, recover: bool, skim: bool = False
    ) -> "Trace":
        reader = open_reader(source, progress_bar, thorough=recover, skim=skim)
        if reader.damage is not None:
            if reader.damage.kind == "corrupt" and not recover:
                raise TraceFormatError(
                    f"{reader.describe_damage()}; recover=True loads the samples before it"
                )
            message = f"{reader.describe_damage()}; loaded the {reader.starts[-1]} samples before"
            warnings.warn(message, RuntimeWarning, stacklevel=3)
        header = reader.headers[0]
        runs_agree = all(run.num_players == header.num_players for run in reader.headers)
        return cls(
            cast(dict[str, ActionSpace], header.action_space),
            cast(ObsSpace, header.obs_space),
            StoredSamples(reader),
            header.subsample,
            header.env_name,
            header.env_kwargs,
            header.seed,
            header.num_players if runs_agree else 1,
        )

    def close(self) -> None:
        """Close the file. The samples and episodes that you have taken stay usable."""
        if isinstance(self.samples, StoredSamples):
            self.samples._reader.source.close()

    def __enter__(self) -> "Trace":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def episodes(
        self,
        include_incomplete: bool = False,
        progress_bar: bool = False,
        min_return: float | None = None,
        max_return: float | None = None,
    ) -> list[Episode]:
        """All episodes, in memory and sorted by number.

        :param include_incomplete: Also return the episodes whose end the trace does not show.
        :param min_return: With ``max_return``, inclusive bounds on ``total_reward``.
        """
        wanted = episode_filter(include_incomplete, min_return, max_return)
        chunks = self._chunks(progress_bar, needs_endings=not include_incomplete)
        for whole in follow_episodes(chunks, self.subsample, "Reading", at_once=True):
            return all_episodes(whole, wanted)
        return []

    def iter_episodes(
        self,
        include_incomplete: bool = False,
        progress_bar: bool = False,
        min_return: float | None = None,
        max_return: float | None = None,
    ) -> Iterator[Episode]:
        """The same as :meth:`episodes`, in the order in which they end.

        Memory grows with the episodes that run at the same time, not with the file.
        """
        wanted = episode_filter(include_incomplete, min_return, max_return)
        chunks = self._chunks(progress_bar, needs_endings=not include_incomplete)
        return stream_episodes(follow_episodes(chunks, self.subsample, "Reading"), wanted)

    def batches(
        self,
        batch_size: int,
        shuffle: bool = True,
        seed: int | None = None,
        *,
        min_return: float | None = None,
        max_return: float | None = None,
        buffer_size: int = 32768,
        progress_bar: bool = False,
    ) -> Iterator[Sample]:
        """Every frame once, as samples of ``batch_size`` frames. The last may have fewer.

        :param shuffle: Read the file's records in random order, and mix their frames in a buffer.
        :param seed: Makes the order repeatable.
        :param min_return: With this or ``max_return``, only the frames of complete episodes whose
            total reward is within the bounds.
        :param buffer_size: The frames to mix at a time. Memory depends on this, not on the file.
        """
        batch_size = at_least(1, "batch_size", batch_size)
        buffer_size = at_least(1, "buffer_size", buffer_size)
        rng = np.random.default_rng(None if seed is None else at_least(0, "seed", seed))
        wanted = episode_filter(False, min_return, max_return)
        filtered = min_return is not None or max_return is not None
        chunks = self._chunks(progress_bar, needs_endings=filtered)
        choice = FrameChoice(chunks, self.subsample, wanted) if filtered else None
        return minibatches(chunks, choice, batch_size, buffer_size, rng if shuffle else None)

    def train_test_split(
        self, test_frac: float = 0.1, progress_bar: bool = False, seed: int = 0
    ) -> tuple[MergedSamples, MergedSamples]:
        """All frames, in memory, as ``(train, test)``. No episode has frames in both.

        :param test_frac: The share of the frames to test on, as near as whole episodes allow.
        :param seed: Chooses the episodes to test on.
        """
        if not 0 <= test_frac <= 1:
            raise InvalidArgument(f"test_frac must be from 0 to 1, got {test_frac}")
        seed = at_least(0, "seed", seed)
        chunks = Chunks(self.samples, progress_bar)
        for whole in follow_episodes(chunks, self.subsample, "Reading", at_once=True):
            return split_episodes(whole, test_frac, seed)
        return MergedSamples.empty(), MergedSamples.empty()

    def _chunks(self, progress_bar: bool, needs_endings: bool) -> Chunks:
        if needs_endings and self.subsample > 1 and self.samples and not self.samples[0].result:
            warnings.warn(
                "this trace is subsampled and has no results, as in version 1, so it shows the end "
                "of no episode; pass include_incomplete=True, and do not filter by return",
                RuntimeWarning,
                stacklevel=3,
            )
        return Chunks(self.samples, progress_bar)
