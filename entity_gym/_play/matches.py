"""Play a fixed number of episodes, and tell who won them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from entity_gym._play.running import RunningGames
from entity_gym._play.table import Table
from entity_gym.env import Metric, VecEnv
from entity_gym.env._internal import (
    ShardedVectorizer,
    Vectorizer,
    is_ours,
    merge_metrics,
    whole_games,
)
from entity_gym.ragged._internal import Array, Bools, Ints

# Returns are sums of float32 rewards, so equal ones may differ by rounding.
_TOLERANCE = 1e-6


class Episodes(NamedTuple):
    """A row for each episode, game by game."""

    #: Episodes x players.
    returns: Array
    lengths: Ints
    #: It was stopped at the limit of steps.
    unfinished: Bools
    metrics: dict[str, Metric]


def play_episodes(
    vec: VecEnv,
    table: Table,
    episodes: int,
    seed: int | None,
    max_steps: int,
) -> Episodes:
    """This resets `vec`.

    Each game plays a number of episodes that is fixed beforehand. Taking the first ones to end
    would favour short episodes.
    """
    seats = vec.num_players
    size = len(vec) // seats
    # A spare game cannot be kept from playing, so it gets a row too.
    total = max(episodes, size)
    to_play = np.bincount(np.arange(total) % size)
    rows = to_play.cumsum() - to_play
    returns, lengths = np.zeros((total, seats)), np.zeros(total, np.int64)
    unfinished = np.zeros(total, np.bool_)
    metrics: dict[str, Metric] = {}
    with _resting_when_over(vec):
        games = RunningGames(vec, seed)
        # The metrics include those of the spare games, and must not have only their short episodes.
        while (to_play if metrics else to_play[:episodes]).any():
            games.goes_on = (to_play > 1).repeat(seats)
            result, progress = games.step(table.decide(games.batch, games.starting).actions)
            merge_metrics(metrics, result.metrics)
            length = progress.lengths.reshape(-1, seats).max(axis=1)
            is_over = whole_games(result.done, seats)[::seats]
            ended = (is_over | (length >= max_steps)) & (to_play > 0)
            returns[rows[ended]] = games.returns.reshape(-1, seats)[ended]
            lengths[rows[ended]], unfinished[rows[ended]] = length[ended], ~is_over[ended]
            rows += ended
            to_play -= ended
            if (stopped := ended & ~is_over & (to_play > 0)).any():
                games.restart(stopped.repeat(seats))
    return Episodes(returns[:episodes], lengths[:episodes], unfinished[:episodes], metrics)


def outcomes(returns: Array, is_own: Bools) -> Ints:
    """1, 0 or -1 for each episode: the mean return of some seats against that of the others."""
    own, others = (np.mean(returns, axis=1, where=flags) for flags in (is_own, ~is_own))
    is_draw = np.isclose(own, others, _TOLERANCE, _TOLERANCE)
    signs: Ints = np.where(is_draw, 0, np.sign(own - others)).astype(np.int64)
    return signs


@contextmanager
def _resting_when_over(vec: VecEnv) -> Iterator[None]:
    """A batch's metrics cannot be split by game, so one that has played its share must not go on.

    Workers keep the reset rule that they were built with, and other people's code may rely on it.
    """
    if (
        not isinstance(vec, Vectorizer)
        or isinstance(vec, ShardedVectorizer)
        or not is_ours(vec.act)
    ):
        yield
        return
    autoreset, vec.autoreset = vec.autoreset, False
    try:
        yield
    finally:
        vec.autoreset = autoreset
