"""Agents that play one game, and a multi-agent game as one of its players sees it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from math import nan
from numbers import Real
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
from entity_gym.env._internal import completed, innermost, players_of, random_actions, whole_answer
from entity_gym.errors import InvalidAction, InvalidArgument


class Agent(ABC):
    """A policy that can advise the player, or play."""

    @abstractmethod
    def act(self, obs: Observation) -> tuple[dict[ActionName, Action], float]:
        """The actions that it would take, and the return that it predicts (NaN for none)."""

    def start_episode(self) -> None:  # noqa: B027
        """Called before the first ``act`` of each episode. An agent with memory clears it here."""

    def _for_another_player(self) -> "Agent":
        """An agent that plays like this one, and shares no memory of an episode with it."""
        return self


def start_episode(agent: Agent) -> None:
    """Any object with `act` may be an agent, so it may lack the method."""
    if hasattr(agent, "start_episode"):
        agent.start_episode()


def checked_answer(answer: Any, prefix: str = "") -> tuple[Any, float]:
    """What `act` returned. A bot that predicts nothing may give anything for its return."""
    if not isinstance(answer, tuple) or len(answer) != 2:
        raise InvalidAction(f"{prefix}act must return (actions, predicted return), got {answer!r}")
    actions, predicted = answer
    return actions, float(predicted) if isinstance(predicted, Real) else nan


def hears_of_starts(agent: Agent) -> bool:
    """Whether it has a `start_episode` of its own."""
    method = getattr(agent, "start_episode", Agent.start_episode)
    return getattr(method, "__func__", method) is not Agent.start_episode


def _for_another_player(agent: Agent) -> Agent:
    # Ask the class, since a wrapper that forwards attributes would give a copy of what it wraps.
    return agent._for_another_player() if hasattr(type(agent), "_for_another_player") else agent


class RandomAgent(Agent):
    def __init__(self, env: Environment, rng: "np.random.Generator") -> None:
        self._spaces = env.obs_space(), env.action_space()
        self._rng = rng

    def act(self, obs: Observation) -> tuple[dict[ActionName, Action], float]:
        actions = random_actions(batch_obs([obs], *self._spaces), self._spaces[1], self._rng)
        return action_index_to_actions(*self._spaces, actions, obs), nan


def no_seat_for_an_opponent() -> InvalidArgument:
    return InvalidArgument("an opponent needs a multi-agent game; this one has one player")


class PlayerView:
    """Steps a game for one player. In a multi-agent game, `opponent` plays all the others."""

    #: By player, the agents that `opponent` gave. The class has the default, for old pickles.
    _others: Mapping[int, Agent] = {}

    def __init__(self, env: Environment, player: int, opponent: Agent | None) -> None:
        self._players = players_of(env)
        if player not in range(self._players or 1):
            raise InvalidArgument(f"player must be 0 to {(self._players or 1) - 1}, got {player}")
        if opponent is not None and self._players is None:
            raise no_seat_for_an_opponent()
        self._env: Any = env
        self._player = player
        self._opponent = opponent
        self._shown: Any = None

    def reset(self, space: ObsSpace) -> Observation:
        own = self._own(self._env.reset_filter(space))
        if self._players is not None:
            self._others = self._others or self._seat_opponent(self._players)
            for agent in self._others.values():
                start_episode(agent)
        return own

    def act(self, actions: Mapping[ActionName, Action], space: ObsSpace) -> Observation:
        actions = whole_answer(actions, self._own(self._shown), space, self._env.action_space())
        if self._players is None:
            return self._own(self._env.act_filter(actions, space))
        everyone = [
            actions if player == self._player else self._actions_of_other(player, obs, space)
            for player, obs in enumerate(self._shown)
        ]
        return self._own(self._env.act_filter(everyone, space))

    def _seat_opponent(self, players: int) -> dict[int, Agent]:
        opponent = self._opponent
        if opponent is None:
            # The game's own stream, so that its seed covers the opponents too.
            opponent = RandomAgent(self._env, innermost(self._env).np_rng)
        others = (player for player in range(players) if player != self._player)
        return {player: _for_another_player(opponent) for player in others}

    def _actions_of_other(
        self, player: int, obs: Observation, space: ObsSpace
    ) -> Mapping[ActionName, Action]:
        spaces = space, self._env.action_space()
        if obs.done:
            return whole_answer({}, Observation.empty(), *spaces)
        actions, _ = self._others[player].act(completed(obs, *spaces))
        return whole_answer(actions, obs, *spaces)

    def _own(self, shown: Any) -> Observation:
        self._shown = shown
        own: Observation = shown if self._players is None else shown[self._player]
        return own
