"""One game of a vectorized backend as an `Environment`, to play it or to hand it to an adapter."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from entity_gym.env._internal import encode_actions, observations_of
from entity_gym.env.environment import (
    Action,
    ActionSpace,
    Environment,
    MultiAgentEnvironment,
    Observation,
    ObsSpace,
)
from entity_gym.env.vec_env import VecEnv, VecObs


def single_game(vec: VecEnv, name: str) -> Environment:
    """Wrap `vec`, which holds one game and has `autoreset=False`, as an `Environment`."""
    # Messages call an environment by the name of its class.
    named = type(name, (_OnePlayerGame if vec.num_players == 1 else _ManyPlayerGame,), {})
    game: Environment = named(vec)
    return game


class _Game(Environment):
    def __init__(self, vec: VecEnv) -> None:
        self._vec = vec
        self._shown: list[Observation] = []
        self.num_players = vec.num_players

    def obs_space(self) -> ObsSpace:
        return self._vec.obs_space()

    def action_space(self) -> dict[str, ActionSpace]:
        return self._vec.action_space()

    def reseed(self, seed: int) -> None:
        super().reseed(seed)
        self._vec.reseed(seed)

    def render(self, **kwargs: Any) -> NDArray[np.uint8]:
        image: NDArray[np.uint8] = self._vec.render(**kwargs)[0]
        return image

    def close(self) -> None:
        self._vec.close()

    def _step(self, actions: Sequence[Mapping[str, Action]]) -> list[Observation]:
        answers = list(zip(self._shown, actions, strict=bool(self._shown)))
        buffers = encode_actions(answers, self.obs_space(), self.action_space())
        return self._show(self._vec.act(buffers))

    def _show(self, batch: VecObs) -> list[Observation]:
        self._shown = self._observations(batch)
        just_ended = []
        if batch.final is not None:
            just_ended = batch.final.env_ids.tolist()
            for slot, last in zip(just_ended, self._observations(batch.final), strict=True):
                self._shown[slot] = last
        # A batch merges all players' metrics. Give them to a player who took part in this step,
        # since a vectorizer ignores the metrics of a player who is out.
        owner = just_ended[0] if just_ended else int(batch.done.argmin())
        self._shown[owner].metrics = {name: metric.mean for name, metric in batch.metrics.items()}
        return list(self._shown)

    def _observations(self, batch: VecObs) -> list[Observation]:
        return observations_of(batch, self.obs_space(), self.action_space(), np.arange(len(batch)))


class _OnePlayerGame(_Game):
    def reset(self) -> Observation:
        return self._show(self._vec.reset())[0]

    def act(self, actions: Mapping[str, Action]) -> Observation:
        return self._step([actions])[0]


class _ManyPlayerGame(_Game, MultiAgentEnvironment):
    def reset(self) -> Sequence[Observation]:  # type: ignore[override]
        return self._show(self._vec.reset())

    def act(  # type: ignore[override]
        self, actions: Sequence[Mapping[str, Action]]
    ) -> Sequence[Observation]:
        return self._step(actions)
