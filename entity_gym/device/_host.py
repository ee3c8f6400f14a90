"""A `DeviceEnv` as an ordinary vectorizer."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray

from entity_gym.env import ObsSpace, VecObs
from entity_gym.env._internal import LockStepVectorizer
from entity_gym.ragged._internal import Array, Ints
from entity_gym.tensors import DenseBatch
from entity_gym.tensors._internal import Places

if TYPE_CHECKING:
    from entity_gym.device._env import DeviceEnv


class HostView(LockStepVectorizer):
    """The device applies the reset rule. This checks the actions, and converts and filters."""

    def __init__(self, env: "DeviceEnv") -> None:
        games, spaces = len(env) // env.num_players, (env.obs_space(), env.action_space())
        super().__init__(*spaces, games, env.autoreset, env._strict, env._first_id, env.num_players)
        #: The games that this shows.
        self.device_env = env
        self._places: dict[str, Places] = {}
        self._batches_seen = env._batches

    def get_state(self, game: int) -> bytes:
        self._require_ready("get_state")
        return self.device_env.get_state(game)

    def set_state(self, states: Mapping[int, bytes]) -> VecObs:
        self._require_ready("set_state")
        return self._run(self._to_host, self.device_env.set_state(states))

    def _catch_up(self, resetting: bool) -> None:
        self.device_env.autoreset = self.autoreset
        if not resetting and self._batches_seen != self.device_env._batches:
            raise self._cannot("go on", "its DeviceEnv has moved since the last batch; call reset")

    def _to_host(self, dense: DenseBatch) -> VecObs:
        self.device_env.check()
        self._batches_seen = self.device_env._batches
        batch, self._places = self._unpadder.unpad(dense)
        return batch

    def _step_all(self, values: dict[str, Array]) -> VecObs:
        env, actions = self.device_env, {}
        for name, places in self._places.items():
            actions[name] = torch.from_numpy(places.dense(values[name])).to(env.device)
            if len(places.withdrawn):
                env._games.withdraw_actors(name, torch.from_numpy(places.withdrawn))
        return self._to_host(env.act(actions))

    def _set_filter(self, wanted: ObsSpace | None, resetting: bool) -> None:
        self._unpadder = self.device_env.layout._unpadder(wanted or self._full_space)

    def _reset_all(self) -> VecObs:
        # A resize that failed may have changed the number of games.
        self._set_length(len(self.device_env) // self.num_players)
        return self._to_host(self.device_env.reset())

    def _reset_where(self, slots: Ints) -> VecObs:
        return self._to_host(self.device_env.reset_where(slots))

    def _resize(self, num_envs: int) -> VecObs:
        dense = self.device_env._resize(num_envs)
        self._set_length(num_envs)
        return self._to_host(dense)

    def _reseed(self, seed: int) -> None:
        self.device_env.reseed(seed)

    def _render(self, options: Mapping[str, Any]) -> NDArray[np.uint8]:
        return self.device_env.render(options.get("size", 256))

    def _close(self) -> None:
        self.device_env.close()
