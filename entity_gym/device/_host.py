"""A `DeviceEnv` as an ordinary vectorizer."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray

from entity_gym.env import VecObs
from entity_gym.env._internal import Backend, Filter, Request, Vectorizer, private_spaces, slot_ids
from entity_gym.errors import InvalidObservation, InvalidState
from entity_gym.ragged._internal import Array, Ints
from entity_gym.tensors import DenseBatch
from entity_gym.tensors._internal import ActorCells

if TYPE_CHECKING:
    from entity_gym.device._env import DeviceEnv


class HostView(Vectorizer["DeviceBackend"]):
    def __init__(self, env: "DeviceEnv") -> None:
        #: The games that this shows.
        self.device_env = env
        super().__init__(DeviceBackend(env), env.autoreset, env._strict)

    def get_state(self, game: int) -> bytes:
        self._entity_gym.require_ready("get_state")
        return self.device_env.get_state(game)

    def set_state(self, states: Mapping[int, bytes]) -> VecObs:
        control = self._entity_gym
        control.require_ready("set_state")
        return control.run(control.backend.to_host, self.device_env.set_state(states))


class DeviceBackend(Backend):
    """The device applies the reset rule. This converts actions and batches, and filters."""

    def __init__(self, env: "DeviceEnv") -> None:
        self._env, self.num_players = env, env.num_players
        self.spaces = private_spaces(env.obs_space(), env.action_space())
        self._actor_cells: dict[str, ActorCells] = {}
        self._batches_seen = env._batches
        self._count_slots()

    def to_host(self, dense: DenseBatch) -> VecObs:
        self._env.check()
        self._batches_seen = self._env._batches
        batch, self._actor_cells = self._unpadder.unpad(dense)
        for name, cells in self._actor_cells.items():
            if len(cells.renumbered):
                raise InvalidObservation(
                    f"env {self.env_ids[cells.renumbered[0]]}: the filter drops all that an actor "
                    f'of "{name}" may select, and a C game cannot skip one actor among others; '
                    "keep the type, with no features if need be"
                )
        return batch

    def step(
        self, values: dict[str, Array], requests: dict[str, Request], autoreset: bool
    ) -> VecObs:
        env, actions = self._env, {}
        for name, cells in self._actor_cells.items():
            actions[name] = torch.from_numpy(cells.dense(values[name])).to(env.device)
            if len(cells.narrowed):
                counts = np.bincount(cells.envs, minlength=len(self.env_ids))[cells.narrowed]
                env._games.keep_actors(name, *map(torch.from_numpy, (cells.narrowed, counts)))
        own_rule, env.autoreset = env.autoreset, autoreset
        try:
            return self.to_host(env.act(actions))
        finally:
            env.autoreset = own_rule

    def reset(self) -> VecObs:
        self._count_slots()  # A resize that failed may have changed the number of games.
        return self.to_host(self._env.reset())

    def reset_where(self, slots: Ints) -> VecObs:
        return self.to_host(self._env.reset_where(slots))

    def resize(self, num_games: int) -> VecObs:
        dense = self._env._resize(num_games)
        self._count_slots()
        return self.to_host(dense)

    def apply_edits(self, resetting: bool) -> bool:
        if not resetting and self._batches_seen != self._env._batches:
            raise InvalidState(
                "HostView cannot go on: its DeviceEnv has moved since the last batch; call reset"
            )
        return False

    def set_filter(self, wanted: Filter, resetting: bool) -> None:
        self._unpadder = self._env.layout._unpadder(wanted.space)

    def reseed(self, seed: int) -> None:
        self._env.reseed(seed)

    def render(self, options: Mapping[str, Any]) -> NDArray[np.uint8]:
        return self._env.render(options.get("size", 256))

    def close(self) -> None:
        self._env.close()

    def _count_slots(self) -> None:
        players = self.num_players
        self.env_ids = slot_ids(self._env._first_id, len(self._env) // players, players)
