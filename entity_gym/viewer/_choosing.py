"""Choose the games of a trace that one page shows."""

from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from entity_gym.ragged._internal import Ints
from entity_gym.serialization import Trace
from entity_gym.serialization._internal import Chunks, follow_episodes

_MOST_GAMES = 100
_MOST_FRAMES = 5_000
_MOST_PLAYERS = 16


class Choice(NamedTuple):
    #: The episode numbers of each game, the games that matter most first.
    games: list[list[int]]
    episodes_in_trace: int


def game_of(episode: int, num_players: int) -> list[int]:
    """This episode's number, and then those of the other players of its game."""
    first = episode - episode % num_players
    others = (number for number in range(first, first + num_players) if number != episode)
    return [episode, *islice(others, _MOST_PLAYERS - 1)]


def choose_games(trace: Trace, chunks: Chunks) -> Choice:
    """All games if they are few. Otherwise they are spread from the best return to the worst.

    A game ranks by its first player's return. Incomplete games come last, since theirs is partial.
    """
    sections = follow_episodes(chunks, trace.subsample, "Listing episodes")
    columns = [
        (over.number, over.total, over.complete, over.frame_count + (over.final >= 0))
        for _, _, over in sections
    ]
    if not columns:
        return Choice([], 0)
    numbers, returns, complete, frames = map(np.concatenate, zip(*columns, strict=True))
    # Of episodes that share a number, only the first to end can be read by that number.
    rows = np.unique(numbers, return_index=True)[1]
    rows = rows[frames[rows] > 0]
    games = numbers[rows] // trace.num_players
    first_players = rows[np.unique(games, return_index=True)[1]]
    ranked = first_players[np.argsort(-returns[first_players], kind="stable")]
    chosen: list[list[int]] = []
    frames_so_far = 0
    for group in (ranked[complete[ranked]], ranked[~complete[ranked]]):
        for row in _spread(group):
            players = rows[games == numbers[row] // trace.num_players][:_MOST_PLAYERS]
            frames_so_far += frames[players].sum()
            if chosen and (frames_so_far > _MOST_FRAMES or len(chosen) == _MOST_GAMES):
                return Choice(chosen, len(numbers))
            chosen.append(numbers[players].tolist())
    return Choice(chosen, len(numbers))


def _spread(ranked: Ints) -> Iterator[int]:
    """The first, the last, the middle, the quarters and so on: any start of it covers the range."""
    yield from ranked[:1]
    yield from ranked[1:][-1:]
    gaps = deque([ranked[1:-1]])
    while gaps:
        if len(gap := gaps.popleft()):
            middle = len(gap) // 2
            yield gap[middle]
            gaps += gap[:middle], gap[middle + 1 :]
