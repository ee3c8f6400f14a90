"""The vectorizer over a native library."""

import ctypes
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from entity_gym._util import at_least
from entity_gym.env import ObsSpace
from entity_gym.env._internal import INTERRUPTED, SENT, Vectorizer, layout_of, requests_of
from entity_gym.env.vec_env import VecActions, VecObs
from entity_gym.errors import InvalidArgument, NativeError
from entity_gym.native._actions import ActionTable
from entity_gym.native._arguments import (
    games_and_first_id,
    header_seed,
    place_among,
    seed_or_random,
)
from entity_gym.native._buffers import Buffers
from entity_gym.native._compiler import compile_library
from entity_gym.native._description import Description
from entity_gym.native._library import BAD_ACTIONS, Handle
from entity_gym.native._reader import Reader
from entity_gym.native._saved_state import seal, unseal_each
from entity_gym.ragged._internal import Array, Ints

_NO_SLOTS = np.zeros(0, np.int64)


class NativeEnv(Vectorizer):
    """Runs the games of a library that was built with ``entity_gym.h``.

    :param library: The path of a shared library, or of a ``.c`` file to compile on first use.
    :param num_envs: How many games. A multi-agent game takes one slot per player.
    :param seed: As for ``EnvList``, like ``autoreset``, ``strict`` and ``first_id``.
    :param threads: How many threads step the games, counting the caller's.
    :param config: The game's keys: numbers, flags, text, or bytes and arrays as read-only data.
    """

    def __init__(
        self,
        library: str | os.PathLike[str],
        num_envs: int,
        *,
        seed: int | None = None,
        autoreset: bool = True,
        strict: bool = False,
        first_id: int = 0,
        threads: int = 1,
        **config: Any,
    ) -> None:
        if not isinstance(library, str | os.PathLike):
            raise InvalidArgument(f"library must be a path, got {library!r}")
        num_envs, first_id = games_and_first_id(num_envs, first_id)
        threads = min(at_least(1, "threads", threads), 2**31)
        seed = seed_or_random(seed)
        path = Path(library).absolute()
        if path.suffix == ".c":
            path = compile_library(path)
        self._handle = Handle(path, config, first_id, threads)
        try:
            self._game = game = Description(self._handle, config)
            spaces = game.obs_space, game.action_space
            super().__init__(*spaces, num_envs, autoreset, strict, first_id, game.players)
            self._buffers = Buffers(self._handle, *spaces, len(game.metrics))
            self._actions = ActionTable(game.action_space)
            self._set_filter(None, resetting=True)
            self._reseed(seed)
            self._handle.call("resize", num_envs)
        except BaseException:
            self._handle.close()
            raise

    def act(self, actions: VecActions, obs_space: ObsSpace | None = None) -> VecObs:
        self._require_ready("act")
        kept = None
        if not self._strict and (obs_space is None or self._is_in_force(obs_space)):
            kept = self._actions.point_at_buffers(actions, len(self._env_ids))
        if kept is not None and (batch := self._step()) is not None:
            return batch
        # Nothing has stepped. This names what is wrong, or puts the actions in the usual form.
        checked = self._check(actions)
        if obs_space is not None:
            self._use_filter(obs_space, resetting=False)
        return self._step_checked(checked)

    def send(self, actions: VecActions, env_ids: ArrayLike | None = None) -> None:
        self._require_ready("send")
        self._require_all_envs(env_ids)
        self._sent, self._blocked = self._check(actions), SENT

    def recv(self) -> VecObs:
        self._require_open("recv")
        if self._blocked != SENT:
            raise self._cannot("recv", "nothing was sent; call send first")
        return self._step_checked(self._sent)

    def get_state(self, game: int) -> bytes:
        """All that one game's future depends on, including its random stream.

        :param game: Its place among these games, from 0.
        """
        self._require_ready("get_state")
        game, size = place_among(len(self) // self.num_players, game), ctypes.c_int64(0)
        while True:
            contents = ctypes.create_string_buffer(room := size.value)
            self._handle.call("save", game, contents, ctypes.byref(size))
            if size.value <= room:
                return seal(contents.raw[: size.value], self._game.digest)

    def set_state(self, states: Mapping[int, bytes]) -> VecObs:
        """Put some games in states from :meth:`get_state`, and return the whole batch with rewards
        of 0. A state may come from any game with the same configuration.

        :param states: The state for each game that is to change, by the game's place.
        """
        self._require_ready("set_state")
        opened = unseal_each(states, len(self) // self.num_players, self._game.digest)
        return self._run(self._load, opened)

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            f"{type(self).__name__} cannot be pickled or copied; build another, and move the games "
            "with get_state and set_state"
        )

    def _is_in_force(self, obs_space: ObsSpace) -> bool:
        return isinstance(obs_space, ObsSpace) and layout_of(obs_space) == self._filter_layout

    def _check(self, actions: VecActions) -> dict[str, Array]:
        masks = self._reader.now.masks(self._buffers.shown.views, self._buffers.sizes)
        return self._action_checker.check(actions, requests_of(masks, self._strict), self._env_ids)

    def _step(self) -> VecObs | None:
        """None if the library refuses the actions in the table."""
        self._blocked = INTERRUPTED
        batch = None
        autoreset = bool(self.autoreset)
        if self._buffers.fill("step", self._actions.address, autoreset, allow=BAD_ACTIONS):
            batch = self._reader.batch(self._buffers, len(self._env_ids))
        self._blocked = None
        return batch

    def _step_checked(self, checked: dict[str, Array]) -> VecObs:
        _kept = self._actions.point_at_checked(checked)
        if (batch := self._step()) is None:
            raise NativeError(f'"{self._handle.path}" refused actions that fit its last batch')
        return batch

    def _load(self, states: dict[int, bytes]) -> VecObs:
        for game, contents in states.items():
            self._handle.call("load", game, contents, len(contents))
        return self._reset_where(_NO_SLOTS)

    def _set_filter(self, wanted: ObsSpace | None, resetting: bool) -> None:
        space = self._full_space
        reader = Reader(space, self._own_actions, self._game.metrics, wanted or space)
        order = (ctypes.c_int64 * len(reader.order))(*reader.order)
        # Stopped halfway, the library and the reader would disagree. A reset then sets both anew.
        blocked, self._blocked, self._filter_layout = self._blocked, INTERRUPTED, None
        self._handle.call("order", order, len(order))
        self._reader, self._blocked = reader, blocked

    def _reset_all(self) -> VecObs:
        # An interrupted resize may have left the library with another number of games.
        self._handle.call("resize", len(self) // self.num_players)
        return self._reset_where(np.arange(len(self)))

    def _reset_where(self, slots: Ints) -> VecObs:
        chosen = np.zeros(len(self) // self.num_players, np.uint8)
        chosen[slots // self.num_players] = 1
        self._buffers.fill("reset", chosen.ctypes.data)
        return self._reader.batch(self._buffers, len(self._env_ids))

    def _resize(self, num_envs: int) -> VecObs:
        added = np.arange(len(self), num_envs * self.num_players)
        self._handle.call("resize", num_envs)
        self._set_length(num_envs)
        self._buffers.start_over()
        return self._reset_where(added)

    def _reseed(self, seed: int) -> None:
        self._handle.call("seed", header_seed(seed))

    def _render(self, options: Mapping[str, Any]) -> NDArray[np.uint8]:
        size = at_least(1, "size", options.get("size", 256))
        images = np.zeros((len(self) // self.num_players, size, size, 3), np.uint8)
        self._handle.call("render", images.ctypes.data, size)
        return images.repeat(self.num_players, axis=0) if self.num_players > 1 else images

    def _close(self) -> None:
        self._handle.close()
