"""The episodes of one game, as one of its players steps through them."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np

from entity_gym._play import Agent, PlayerView, start_episode
from entity_gym.env import Environment, Observation, action_index_to_actions
from entity_gym.env._internal import innermost
from entity_gym.ragged import RaggedBufferF32
from entity_gym.ragged._internal import Array, values_of, wrap
from entity_gym.rendering import Bounds
from entity_gym.rendering._internal import fitted_bounds, points_of, widened
from entity_gym.viewer._describing import describe_step
from entity_gym.viewer._json import Json, json_number
from entity_gym.viewer._live.turn import Choice, Question, Turn


class Recording(Protocol):
    steps: int

    def explain_next_step(
        self,
        log_probs: Mapping[str, RaggedBufferF32] | None,
        logits: Mapping[str, RaggedBufferF32] | None,
        value: float,
    ) -> None:
        """Store this with the next actions."""


class Match:
    """:param agent: It is asked on every step, whether it plays or advises.
    :param recording: What records the steps of `view`, if anything does.
    """

    def __init__(
        self, env: Environment, view: PlayerView, agent: Agent | None, recording: Recording | None
    ) -> None:
        self.env, self.agent, self.recording = env, agent, recording
        self.obs_space, self.action_space = env.obs_space(), env.action_space()
        self._view = view
        self.episodes = self.steps = 0
        self.total_reward = 0.0
        self._seen: Bounds | None = None
        self._bounds: Bounds | None = None

    def start_episode(self) -> Turn:
        obs = self._view.reset(self.obs_space)
        if self.agent is not None:
            start_episode(self.agent)
        self.episodes += 1
        self.steps, self.total_reward, self._seen = 0, 0.0, None
        return self._turn_of(obs)

    def play(self, turn: Turn, choices: Mapping[Question, Choice]) -> Turn:
        """Take a step with a person's choices."""
        buffers = {name: _buffer(rows) for name, rows in _rows_by_action(choices).items()}
        return self._step(
            action_index_to_actions(self.obs_space, self.action_space, buffers, turn.obs)
        )

    def let_agent_play(self, turn: Turn) -> Turn:
        if self.recording is not None:
            self.recording.explain_next_step(turn.log_probs, turn.logits, turn.value)
        return self._step(turn.advice)

    def describe(self, turn: Turn, choices: Mapping[Question, Choice]) -> Json:
        logits = turn.logits or {}
        return describe_step(
            self.obs_space,
            self.action_space,
            turn.batch,
            choices=_rows_by_action(choices),
            probabilities={name: np.exp(values_of(rows)) for name, rows in logits.items()},
            value=turn.value,
            bounds=self._bounds,
        )

    def describe_result(self, turn: Turn) -> Json:
        obs = turn.obs
        return {
            "reward": json_number(float(obs.reward)),
            "total": json_number(self.total_reward),
            "done": bool(obs.done),
            "truncated": bool(obs.truncated),
            "metrics": [[name, json_number(float(value))] for name, value in obs.metrics.items()],
        }

    def _step(self, actions: Mapping[str, Any]) -> Turn:
        obs = self._view.act(actions, self.obs_space)
        self.steps += 1
        # As in a trace, the reward of an episode's first observation does not count.
        self.total_reward += float(obs.reward)
        return self._turn_of(obs)

    def _turn_of(self, obs: Observation) -> Turn:
        points = points_of(obs, self.obs_space)
        self._seen = widened(self._seen, self.obs_space, points)
        game = innermost(self.env)
        bounds = game.board_bounds() if hasattr(game, "board_bounds") else None
        self._bounds = self._seen if bounds is None else bounds
        if self._bounds is None and not self.obs_space.bounds:
            # The board would else fit itself to the hidden entities, and tell where they are.
            self._bounds = fitted_bounds(self.obs_space, points)
        return Turn(obs, self.obs_space, self.action_space, self.agent)


def _rows_by_action(choices: Mapping[Question, Choice]) -> dict[str, Array]:
    rows: dict[str, list[Array]] = {}
    for question, choice in choices.items():
        dtype = np.float32 if question.is_continuous else np.int64
        rows.setdefault(question.action, []).append(np.array(choice, dtype, ndmin=1))
    return {name: np.stack(each) for name, each in rows.items()}


def _buffer(rows: Array) -> Any:
    return wrap(rows, np.array([len(rows)], np.int64))
