"""The backend for C games. The library applies the reset rule and writes each batch."""

import ctypes
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from entity_gym._util import at_least
from entity_gym.env import VecActionMask, VecActions, VecObs
from entity_gym.env._internal import (
    INTERRUPTED,
    Backend,
    CallOrder,
    Filter,
    Request,
    private_spaces,
    slot_ids,
)
from entity_gym.errors import NativeError
from entity_gym.native._actions import ActionTable
from entity_gym.native._arguments import header_seed
from entity_gym.native._buffers import Buffers
from entity_gym.native._description import Description
from entity_gym.native._library import BAD_ACTIONS, Handle
from entity_gym.native._reader import Reader
from entity_gym.ragged._internal import Array, Ints


class NativeBackend(Backend):
    def __init__(
        self,
        handle: Handle,
        config: dict[str, Any],
        num_games: int,
        first_id: int,
        seed: int,
        order: CallOrder,
    ) -> None:
        self.handle, self._first_id, self._order = handle, first_id, order
        self.description = game = Description(handle, config)
        self.spaces = private_spaces(game.obs_space, game.action_space)
        self.num_players = game.players
        self.buffers = Buffers(handle, game)
        self._actions = ActionTable(self.spaces.actions)
        self.reseed(seed)
        self._set_num_games(num_games)

    def try_step(self, actions: VecActions, autoreset: bool) -> VecObs | None:
        """Step with unchecked actions. If they are wrong or in a rare form, return None."""
        kept = self._actions.point_at_buffers(actions, len(self.env_ids))
        if kept is None:
            return None
        self._order.blocked = INTERRUPTED
        batch = self._step(autoreset)
        self._order.blocked = None
        return batch

    def step(
        self, values: dict[str, Array], requests: dict[str, Request], autoreset: bool
    ) -> VecObs:
        _kept = self._actions.point_at_checked(values)
        if (batch := self._step(autoreset)) is None:
            raise NativeError(f'"{self.handle.path}" refused actions that fit its last batch')
        return batch

    def _step(self, autoreset: bool) -> VecObs | None:
        if self.buffers.fill("step", self._actions.address, bool(autoreset), allow=BAD_ACTIONS):
            return self.reader.batch(self.buffers, len(self.env_ids))
        return None

    def last_masks(self) -> dict[str, VecActionMask]:
        return self.reader.now.masks(
            self.buffers.shown.views, self.buffers.sizes, len(self.env_ids)
        )

    def reset(self) -> VecObs:
        # An interrupted resize may have left the library with another number of games.
        self._set_num_games(self.num_games)
        return self.reset_where(np.arange(len(self.env_ids)))

    def reset_where(self, slots: Ints) -> VecObs:
        chosen = np.zeros(self.num_games, np.uint8)
        chosen[slots // self.num_players] = 1
        self.buffers.fill("reset", chosen.ctypes.data)
        return self.reader.batch(self.buffers, len(self.env_ids))

    def resize(self, num_games: int) -> VecObs:
        added = np.arange(len(self.env_ids), num_games * self.num_players)
        self._set_num_games(num_games)
        self.buffers.start_over()
        return self.reset_where(added)

    def save(self, game: int) -> bytes:
        size = ctypes.c_int64(0)
        while True:
            contents = ctypes.create_string_buffer(room := size.value)
            self.handle.call("save", game, contents, ctypes.byref(size))
            if size.value <= room:
                return contents.raw[: size.value]

    def load(self, states: dict[int, bytes]) -> VecObs:
        for game, contents in states.items():
            self.handle.call("load", game, contents, len(contents))
        return self.reset_where(np.zeros(0, np.int64))

    def set_filter(self, wanted: Filter, resetting: bool) -> None:
        reader = Reader(self.description, wanted.space)
        types = (ctypes.c_int64 * len(reader.order))(*reader.order)
        # Stopped halfway, the library and the reader would disagree. A reset then sets both anew.
        blocked, self._order.blocked = self._order.blocked, INTERRUPTED
        self.handle.call("order", types, len(types))
        self.reader, self._order.blocked = reader, blocked

    def reseed(self, seed: int) -> None:
        self.handle.call("seed", header_seed(seed))

    def render(self, options: Mapping[str, Any]) -> NDArray[np.uint8]:
        size = at_least(1, "size", options.get("size", 256))
        images = np.zeros((self.num_games, size, size, 3), np.uint8)
        self.handle.call("render", images.ctypes.data, size)
        return images.repeat(self.num_players, axis=0) if self.num_players > 1 else images

    def close(self) -> None:
        self.handle.close()

    def _set_num_games(self, num_games: int) -> None:
        self.handle.call("resize", num_games)
        self.num_games = num_games
        self.env_ids = slot_ids(self._first_id, num_games, self.num_players)
