"""Let every pair of players meet on the same seeds, and rate them."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import combinations
from math import log

import numpy as np

from entity_gym._play.matches import outcomes, play_episodes
from entity_gym._play.sources import Player
from entity_gym._play.table import Table
from entity_gym.env import VecEnv
from entity_gym.env._internal import derive_seed, seed_global_generators
from entity_gym.ragged._internal import Array, Ints

# On Elo's scale, a lead of 400 means odds of 10 to 1.
_POINTS = 400 / log(10)
_NEWTON_STEPS = 100


@dataclass(frozen=True)
class Standings:
    players: list[str]
    #: Row against column.
    wins: list[list[int]]
    draws: list[list[int]]
    #: Elo ratings with a mean of 0, and their standard errors.
    ratings: list[float]
    rating_errors: list[float]
    #: The episodes that were stopped at the limit of steps.
    unfinished: int


class Tournament:
    """:param on_played: Gets the number of episodes of each round, once it is over."""

    def __init__(
        self,
        vec: VecEnv,
        seed: int,
        max_steps: int,
        on_played: Callable[[int], object] = lambda _: None,
    ) -> None:
        self._vec, self._seed, self._max_steps, self._on_played = vec, seed, max_steps, on_played
        self._unfinished = 0

    def standings(self, players: Sequence[Player], games: int) -> Standings:
        """Each pair plays `games`. Where a game has one seat, each player plays them alone."""
        for player in players:  # A player for another game must not cost the games before its own.
            player.for_batch(self._vec, self._seed)
        is_solo = self._vec.num_players == 1
        alone = [self._play([each], np.zeros(1, int), games) for each in players if is_solo]
        wins, draws = np.zeros((2, len(players), len(players)), np.int64)
        for a, b in combinations(range(len(players)), 2):
            if is_solo:
                results = outcomes(np.hstack([alone[a], alone[b]]), np.array([True, False]))
            else:
                results = self.match(players[a], players[b], games)
            wins[a, b], wins[b, a] = (results > 0).sum(), (results < 0).sum()
            draws[a, b] = draws[b, a] = (results == 0).sum()
        elo, errors = (each.tolist() for each in ratings(wins, draws))
        names = [each.name for each in players]
        return Standings(names, wins.tolist(), draws.tolist(), elo, errors, self._unfinished)

    def match(self, first: Player, second: Player, games: int) -> Ints:
        """1, 0 or -1 for each game. The two take every other seat, and swap for the second half."""
        seating = np.arange(self._vec.num_players) % 2
        halves = (seating, games - games // 2), (1 - seating, games // 2)
        return np.concatenate(
            [outcomes(self._play([first, second], seats, n), seats == 0) for seats, n in halves]
        )

    def _play(self, players: Sequence[Player], seating: Ints, episodes: int) -> Array:
        """The returns of each seat. A game plays one episode for each seed, since what it draws in
        a second one depends on how the first was played."""
        vec, returns = self._vec, [np.zeros((0, len(seating)))]
        size = len(vec) // len(seating)
        for first in range(0, episodes, size):
            seed, count = derive_seed(self._seed, f"round {first}"), min(size, episodes - first)
            with _globals_seeded(derive_seed(seed, "global")):
                seated = [p.for_batch(vec, derive_seed(seed, n)) for n, p in enumerate(players)]
                table = Table(seated, np.tile(seating, size))
                played = play_episodes(vec, table, count, seed, self._max_steps)
            returns.append(played.returns)
            self._unfinished += int(played.unfinished.sum())
            self._on_played(count)
        return np.concatenate(returns)


@contextmanager
def _globals_seeded(seed: int) -> Iterator[None]:
    """For games that draw from `random` or `np.random`. Other games then go on as they would."""
    in_python, in_numpy = random.getstate(), np.random.get_state()
    seed_global_generators(seed)
    try:
        yield
    finally:
        random.setstate(in_python)
        np.random.set_state(in_numpy)


def ratings(wins: Ints, draws: Ints) -> tuple[Array, Array]:
    """The likeliest ratings in the model of Bradley and Terry, and their standard errors.

    A draw is half a win. Each pair gets one more draw, or a player who always won had no rating.
    """
    scores = wins + (draws + 1 - np.eye(len(wins))) / 2
    games, strengths = scores + scores.T, np.zeros(len(wins))
    for _ in range(_NEWTON_STEPS):
        chances = 1 / (1 + np.exp(strengths[None] - strengths[:, None]))
        weights = games * chances * chances.T
        # Only differences are known, and the pseudo-inverse holds the mean at 0.
        covariance = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights, 1e-12, hermitian=True)
        step = covariance @ (scores - games * chances).sum(axis=1)
        strengths += step / max(1, abs(step).max())
    return _POINTS * strengths, _POINTS * np.sqrt(covariance.diagonal())
