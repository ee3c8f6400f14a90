"""Record players that answer one observation at a time with `Action` objects."""

from collections.abc import Mapping
from math import isnan
from typing import Any

import click
import numpy as np

from entity_gym._play import PlayerView
from entity_gym.env import Action, ActionSpace, Environment, EnvList, Observation, ObsSpace
from entity_gym.env._internal import encode_actions
from entity_gym.ragged import RaggedBufferF32
from entity_gym.serialization import SampleRecordingVecEnv

append_option = click.option(
    "--append",
    is_flag=True,
    help="Add to the trace. Without this, a file that holds data moves to FILE.1.",
)


class _ViewAsGame(Environment):
    """One player's view as a game. `last` is its newest observation, untouched by `EnvList`."""

    last: Observation

    def __init__(self, view: PlayerView, env: Environment) -> None:
        self._player_view, self._env = view, env

    def obs_space(self) -> ObsSpace:
        return self._env.obs_space()

    def action_space(self) -> dict[str, ActionSpace]:
        return self._env.action_space()

    def reset(self) -> Observation:
        self.last = self._player_view.reset(self.obs_space())
        return self.last

    def act(self, actions: Mapping[str, Action]) -> Observation:
        self.last = self._player_view.act(actions, self.obs_space())
        return self.last


class RecordedView(PlayerView):
    """Plays `view` through a recording vectorizer. Opponents are not recorded."""

    def __init__(self, view: PlayerView, env: Environment, path: str, **settings: Any) -> None:
        game = self._game = _ViewAsGame(view, env)
        games = EnvList(lambda: game, 1, autoreset=False)
        self._vec = SampleRecordingVecEnv(games, path, **settings)
        self.steps = 0
        self._explanation: dict[str, Any] = {}

    def explain_next_step(
        self,
        log_probs: Mapping[str, RaggedBufferF32] | None,
        logits: Mapping[str, RaggedBufferF32] | None,
        value: float,
    ) -> None:
        """Store an agent's probabilities and predicted return with the next actions."""
        values = None if isnan(value) else np.array([value], np.float32)
        self._explanation = {"probs": log_probs, "logits": logits, "values": values}

    def reset(self, obs_filter: ObsSpace) -> Observation:
        self._vec.reset()
        return self._game.last

    def act(self, actions: Mapping[str, Action], obs_filter: ObsSpace) -> Observation:
        answers = [(self._game.last, actions)]
        explanation, self._explanation = self._explanation, {}
        buffers = encode_actions(answers, self._vec.obs_space(), self._vec.action_space())
        self._vec.act(buffers, **explanation)
        self.steps += 1
        return self._game.last

    def close(self) -> None:
        self._vec.close()
