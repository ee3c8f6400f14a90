"""Players of a whole batch. An `Agent` answers one observation; a player answers all slots."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from entity_gym._play.agents import Agent, start_episode
from entity_gym.env import ActionSpace, EnvList, VecActions, VecObs
from entity_gym.env._internal import encode_actions, random_actions
from entity_gym.errors import InvalidAction
from entity_gym.ragged import RaggedBufferF32
from entity_gym.ragged._internal import Bools, lengths_of, values_of, wrap


class Decision(NamedTuple):
    """The actions for a batch and, if the player has them, what a trace records about them."""

    actions: VecActions
    log_probs: Mapping[str, RaggedBufferF32] | None = None
    logits: Mapping[str, RaggedBufferF32] | None = None


class BatchPlayer(ABC):
    """It gets every batch of one vectorizer in order, so it can keep state for each slot."""

    @abstractmethod
    def decide(self, batch: VecObs, starting: Bools) -> Decision:
        """`starting` flags the slots that show the first observation of an episode."""


class RandomPlayer(BatchPlayer):
    def __init__(self, action_space: Mapping[str, ActionSpace], rng: np.random.Generator) -> None:
        self._action_space, self._rng = action_space, rng

    def decide(self, batch: VecObs, starting: Bools) -> Decision:
        return Decision(random_actions(batch, self._action_space, self._rng))


class FunctionPlayer(BatchPlayer):
    def __init__(self, function: Callable[[VecObs], VecActions]) -> None:
        self._function = function

    def decide(self, batch: VecObs, starting: Bools) -> Decision:
        return Decision(self._function(batch))


class AgentsPlayer(BatchPlayer):
    """An agent for each slot of `games`. Each gets the observation that its game returned."""

    def __init__(self, agents: Sequence[Agent], games: EnvList) -> None:
        self._agents, self._games = agents, games

    def decide(self, batch: VecObs, starting: Bools) -> Decision:
        games, answers = self._games, []
        for agent, obs, starts in zip(self._agents, games.last_obs, starting, strict=True):
            if starts:
                start_episode(agent)
            answer = agent.act(obs)
            if not isinstance(answer, tuple) or len(answer) != 2:
                raise InvalidAction(f"act must return (actions, predicted return), got {answer!r}")
            answers.append((obs, answer[0]))
        return Decision(encode_actions(answers, games.obs_space(), games.action_space()))


class Versus(BatchPlayer):
    """In each game of `num_players`, `first` acts for player 0 and `others` for the rest."""

    def __init__(self, first: BatchPlayer, others: BatchPlayer, num_players: int) -> None:
        self._first, self._others, self._num_players = first, others, num_players

    def decide(self, batch: VecObs, starting: Bools) -> Decision:
        first = self._first.decide(batch, starting).actions
        others = self._others.decide(batch, starting).actions
        is_first, mixed = np.arange(len(batch)) % self._num_players == 0, {}
        for name, buffer in first.items():
            lengths = lengths_of(buffer)
            rows = is_first.repeat(lengths)[:, None]
            mixed[name] = wrap(np.where(rows, values_of(buffer), values_of(others[name])), lengths)
        return Decision(mixed)
