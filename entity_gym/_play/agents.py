"""Agents that play one game, and a multi-agent game as one of its players sees it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from math import nan
from typing import Any

import numpy as np

from entity_gym.env import (
    Action,
    ActionName,
    Environment,
    Observation,
    ObsSpace,
    action_index_to_actions,
    batch_obs,
)
from entity_gym.env._internal import innermost, players_of, random_actions
from entity_gym.errors import InvalidArgument


class Agent(ABC):
    """A policy that can advise the player, or play."""

    @abstractmethod
    def act(self, obs: Observation) -> tuple[dict[ActionName, Action], float]:
        """The actions that it would take, and the return that it predicts (NaN for none)."""


class RandomAgent(Agent):
    def __init__(self, env: Environment, rng: "np.random.Generator") -> None:
        self._spaces = env.obs_space(), env.action_space()
        self._rng = rng

    def act(self, obs: Observation) -> tuple[dict[ActionName, Action], float]:
        actions = random_actions(batch_obs([obs], *self._spaces), self._spaces[1], self._rng)
        return action_index_to_actions(*self._spaces, actions, obs), nan


class PlayerView:
    """Steps a game for one player. In a multi-agent game, `opponent` plays all the others."""

    def __init__(self, env: Environment, player: int, opponent: Agent | None) -> None:
        self._players = players_of(env)
        if player not in range(self._players or 1):
            raise InvalidArgument(f"player must be 0 to {(self._players or 1) - 1}, got {player}")
        if opponent is not None and self._players is None:
            raise InvalidArgument("an opponent needs a multi-agent game; this one has one player")
        self._env: Any = env
        self._player = player
        self._opponent = opponent
        self._shown: Any = None

    def reset(self, space: ObsSpace) -> Observation:
        return self._own(self._env.reset_filter(space))

    def act(self, actions: Mapping[ActionName, Action], space: ObsSpace) -> Observation:
        if self._players is None:
            return self._own(self._env.act_filter(actions, space))
        everyone = [
            actions if player == self._player else self._actions_of_other(obs)
            for player, obs in enumerate(self._shown)
        ]
        return self._own(self._env.act_filter(everyone, space))

    def _actions_of_other(self, obs: Observation) -> Mapping[ActionName, Action]:
        if obs.done:
            nobody = Observation.empty()
            return action_index_to_actions(ObsSpace(), self._env.action_space(), {}, nobody)
        if self._opponent is None:
            # The game's own stream, so that its seed covers the opponents too.
            self._opponent = RandomAgent(self._env, innermost(self._env).np_rng)
        return self._opponent.act(obs)[0]

    def _own(self, shown: Any) -> Observation:
        self._shown = shown
        own: Observation = shown if self._players is None else shown[self._player]
        return own
