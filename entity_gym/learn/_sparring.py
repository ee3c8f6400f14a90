"""Games in which the learner has one seat, and opponents have the others."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from entity_gym._play import BatchPlayer, Decision, RunningGames, Table, outcomes
from entity_gym.env import VecActions, VecEnv, VecObs
from entity_gym.env._internal import Progress, whole_games
from entity_gym.errors import InvalidArgument
from entity_gym.learn._log import shares_of
from entity_gym.ragged._internal import Bools, Ints


class Rival(NamedTuple):
    name: str
    player: BatchPlayer
    #: Its share of the games is in proportion to this.
    weight: int


class _Learner(BatchPlayer):
    """The trainer has made its choice already."""

    def __init__(self, actions: VecActions) -> None:
        self._actions = actions

    def decide(self, batch: VecObs, starting: Bools, slots: Ints) -> Decision:
        return Decision(self._actions)


class Sparring:
    """Like `RunningGames`, but with one slot for each game: that of the learner's seat.

    A game keeps its opponent, and the learner moves on by a seat with each episode.
    """

    def __init__(self, vec: VecEnv, seed: int | None, rivals: Sequence[Rival]) -> None:
        self._games, self._rivals, self._players = RunningGames(vec, seed), rivals, vec.num_players
        size = len(vec) // vec.num_players
        mix = np.repeat(np.arange(len(rivals)), [rival.weight for rival in rivals])
        if size < len(mix):
            raise InvalidArgument(f"{len(mix)} opponents need as many games, and there are {size}")
        self._rival_of_game = np.resize(mix, size)
        self._seats: Ints = np.arange(size) // len(mix) % self._players
        self._results: dict[str, list[int]] = defaultdict(list)
        self._show()

    def step(self, actions: VecActions) -> tuple[VecObs, Progress]:
        games, own = self._games, self._slots
        seating = self._rival_of_game.repeat(self._players)
        seating[own] = learner = len(self._rivals)
        table = Table([*(rival.player for rival in self._rivals), _Learner(actions)], seating)
        whole, progress = games.step(table.decide(games.batch, games.starting).actions)
        result = whole[own]
        result.metrics = whole.metrics

        is_over = whole_games(whole.done, self._players)[:: self._players]
        by_game = -1, self._players
        is_own = np.reshape(seating == learner, by_game)
        results = outcomes(games.returns.reshape(by_game)[is_over], is_own[is_over])
        for rival, outcome in zip(self._rival_of_game[is_over], results.tolist(), strict=True):
            self._results[self._rivals[rival].name].append(outcome)
        self._seats = (self._seats + is_over) % self._players
        self._show()
        return result, Progress._make(each[own] for each in progress)

    def report(self) -> dict[str, float]:
        """The shares of wins and draws in the games that have ended since the last report."""
        results, self._results = self._results, defaultdict(list)
        return shares_of(results)

    def _show(self) -> None:
        self._slots: Ints = np.arange(len(self._seats)) * self._players + self._seats
        self.batch = self._games.batch[self._slots]
        self.starting: Bools = self._games.starting[self._slots]
