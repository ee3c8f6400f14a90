"""Split a trace by episode, and stream each side as minibatches for cloning."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from entity_gym._util import at_least
from entity_gym.env import VecObs
from entity_gym.env._internal import Flat
from entity_gym.errors import InvalidArgument
from entity_gym.ragged._internal import Bools, Ints, lengths_of, position_of_rows, ranges, starts_of
from entity_gym.serialization import Sample, Trace
from entity_gym.serialization._internal import (
    count_frames,
    flatten_sample,
    join_frames,
    take_frames,
    unflatten_sample,
)

_FRAMES_PER_READ = 4096
# A trace is in order of time, so pieces of episodes can be shuffled only among this many frames.
_FRAMES_TO_MIX = 32768


@dataclass
class Lesson:
    """Frames laid out as steps x lanes, like each table of flags. Without memory, it has one step.

    A lane holds pieces of episodes one after another, and then padding.
    """

    frames: Flat
    #: False for padding.
    counted: Bools
    #: The frame is the first of its episode.
    starting: Bools
    #: The episode has a later frame.
    goes_on: Bools

    @cached_property
    def sample(self) -> Sample:
        return unflatten_sample(self.frames)

    @property
    def choices(self) -> int:
        return int(_actors(self.sample.obs)[self.counted.ravel()].sum())

    def part(self, table: Ints) -> Lesson:
        """Some lanes, given by the positions of their frames."""
        flags = (each.take(table) for each in (self.counted, self.starting, self.goes_on))
        return Lesson(take_frames(self.frames, table.ravel()), *flags)


@dataclass
class Part:
    """One side of the split. Without memory, it leaves out the frames in which nobody acts."""

    trace: Trace
    min_return: float | None
    #: The most steps in a piece of an episode, or 0 without memory.
    span: int
    #: The sorted numbers of the episodes, and the frames that each has.
    episodes: Ints
    lengths: Ints

    @property
    def frames(self) -> int:
        return int(self.lengths.sum())

    def read(
        self, size: int = _FRAMES_PER_READ, rng: np.random.Generator | None = None
    ) -> Iterator[Flat]:
        """Yield the frames, up to `size` at a time, and shuffled if `rng` is given."""
        if not len(self.episodes):
            return
        seed = None if rng is None else int(rng.integers(2**62))
        for sample in self.trace.batches(size, rng is not None, seed, min_return=self.min_return):
            frames = flatten_sample(sample)
            found = self.episodes.searchsorted(frames["episode"])
            wanted = self.episodes.take(found, mode="clip") == frames["episode"]
            if not self.span:
                wanted &= _actors(sample.obs) > 0
            if wanted.any():
                yield take_frames(frames, np.flatnonzero(wanted))

    def observations(self) -> Iterator[VecObs]:
        return (unflatten_sample(frames).obs for frames in self.read())

    def minibatches(
        self, size: int = _FRAMES_PER_READ, rng: np.random.Generator | None = None
    ) -> Iterator[list[Lesson]]:
        """Yield about `size` frames at a time. A lesson may continue the ones before it."""
        if self.span:
            for frames, starting, goes_on in self._whole_pieces():
                yield from _in_order(frames, starting, goes_on, self.span, size, rng)
            return
        for frames in self.read(max(size, _FRAMES_PER_READ), rng):
            count = count_frames(frames)
            for rows in np.array_split(np.arange(count), -(-count // size)):
                every = np.ones((1, len(rows)), np.bool_)
                yield [Lesson(take_frames(frames, rows), every, every, ~every)]

    def _whole_pieces(self) -> Iterator[tuple[Flat, Bools, Bools]]:
        """Yield frames sorted by episode, with the flags `starting` and `goes_on` of a lesson.

        An episode's frames wait until they fill a span or end it, so that a piece is never cut
        short by where a read happens to stop.
        """
        left, last_steps = self.lengths.copy(), np.full_like(self.lengths, np.iinfo(np.int64).max)
        waiting: list[Flat] = []
        for new in self.read(_FRAMES_TO_MIX):
            pool = join_frames([*waiting, new])
            order = pool["episode"].argsort(kind="stable")
            numbers, counts = np.unique(pool["episode"], return_counts=True)
            episodes = self.episodes.searchsorted(numbers)
            ready = np.where(counts == left[episodes], counts, counts - counts % self.span)
            is_ready = position_of_rows(counts) < ready.repeat(counts)
            waiting = [take_frames(pool, order[~is_ready])]
            if not is_ready.any():
                continue
            frames = take_frames(pool, order[is_ready])
            episodes, ready = episodes[ready > 0], ready[ready > 0]
            steps, lasts = frames["step"], ready.cumsum() - 1
            before = np.roll(steps, 1)
            before[starts_of(ready)], last_steps[episodes] = last_steps[episodes], steps[lasts]
            left[episodes] -= ready
            goes_on = np.ones(len(steps), np.bool_)
            goes_on[lasts] = left[episodes] > 0
            # 0.1.10 keeps an episode's number through a reset, but its count of steps starts again.
            yield frames, steps <= before, goes_on


def split(
    trace: Trace,
    held_out: float,
    min_return: float | None,
    span: int,
    rng: np.random.Generator,
    player: int | None = None,
) -> tuple[Part, Part]:
    """Split the episodes into `(training, testing)`. Each side gets at least one if possible."""
    if player is not None:
        _require_player(trace, player)
    episodes, lengths = _episodes_with_actions(trace, min_return, bool(span))
    if player is not None:
        own = episodes % trace.num_players == player
        episodes, lengths = episodes[own], lengths[own]
    if not len(episodes):
        among = "" if min_return is None else f" of episodes with a return of {min_return} or more"
        whose = "" if player is None else f" for player {player}"
        raise InvalidArgument(f"the trace has no actions{among} to learn from{whose}")
    tested = min(max(round(held_out * len(episodes)), held_out > 0), len(episodes) - 1)
    is_tested = np.zeros(len(episodes), np.bool_)
    is_tested[rng.permutation(len(episodes))[:tested]] = True
    training, testing = (
        Part(trace, min_return, span, episodes[side], lengths[side])
        for side in (~is_tested, is_tested)
    )
    return training, testing


def _require_player(trace: Trace, player: int) -> None:
    if trace.num_players == 1:
        raise InvalidArgument(
            f"cannot pick player {player}: the trace does not tell players apart. Its game has one "
            "player, or it holds one player's view, or it is from an older version or from runs "
            "that differ in their players. Leave the player out, or make a new trace with record"
        )
    if at_least(0, "player", player) >= trace.num_players:
        raise InvalidArgument(f"player must be 0 to {trace.num_players - 1}, got {player}")


def _episodes_with_actions(
    trace: Trace, min_return: float | None, with_idle_frames: bool
) -> tuple[Ints, Ints]:
    """Their sorted numbers, and the frames that each has."""
    tallies = [np.empty((3, 0), np.int64)]
    for sample in trace.batches(_FRAMES_TO_MIX, shuffle=False, min_return=min_return):
        acts = _actors(sample.obs) > 0
        tallies.append(_tally(np.stack([np.array(sample.episode), acts, acts | with_idle_frames])))
    numbers, actions, frames = _tally(np.hstack(tallies))
    return numbers[actions > 0], frames[actions > 0]


def _tally(table: Ints) -> Ints:
    """Sum the columns that have the same number in their first row."""
    numbers, groups = np.unique(table[0], return_inverse=True)
    return np.stack([numbers, *(np.bincount(groups, row).astype(np.int64) for row in table[1:])])


def _in_order(
    frames: Flat,
    starting: Bools,
    goes_on: Bools,
    span: int,
    size: int,
    rng: np.random.Generator | None,
) -> Iterator[list[Lesson]]:
    """Cut frames that are sorted by episode into pieces, and mix them. Episodes stay in order."""
    counts = np.unique(frames["episode"], return_counts=True)[1]
    starts = np.flatnonzero(position_of_rows(counts) % span == 0)
    lengths, episodes = np.diff(starts, append=len(starting)), frames["episode"][starts]
    pieces = -(-counts // span)
    shifts = 0.5 if rng is None else rng.random(len(starts))
    order = ((position_of_rows(pieces) + shifts) / pieces.repeat(pieces)).argsort(kind="stable")
    entities = sum(map(lengths_of, unflatten_sample(frames).obs.features.values()))
    cheapest = np.argmin(entities)

    cuts = np.flatnonzero(np.diff(starts_of(lengths[order]) // size)) + 1
    for chosen in map(np.sort, np.split(order, cuts)):
        # A piece needs the memory that the one before it leaves, so they cannot run side by side.
        turns = position_of_rows(np.unique(episodes[chosen], return_counts=True)[1])
        lessons = []
        for turn in range(turns.max() + 1):
            now = chosen[turns == turn]
            table = _packed(starts[now], lengths[now], starting[starts[now]])
            counted = table >= 0
            taken = take_frames(frames, np.where(counted, table, cheapest).ravel())
            lessons.append(Lesson(taken, counted, starting[table], goes_on[table] & counted))
        yield lessons


def _packed(starts: Ints, lengths: Ints, is_first: Bools) -> Ints:
    """The positions of some pieces' frames as steps x lanes, padded with -1.

    A piece that continues an episode begins a lane, since only there can it be given its memory.
    """
    steps, places, end = int(lengths.max()), np.empty_like(lengths), 0
    for piece in (-lengths).argsort(kind="stable").tolist():
        length = int(lengths[piece])
        if not is_first[piece] or end % steps + length > steps:
            end += -end % steps
        places[piece], end = end, end + length
    table = np.full(end + -end % steps, -1, np.int64)
    table[ranges(places, lengths)] = ranges(starts, lengths)
    return np.ascontiguousarray(table.reshape(-1, steps).T)


def _actors(batch: VecObs) -> Ints:
    """How many choices are made in each frame."""
    counts = (lengths_of(mask.actors) for mask in batch.action_masks.values())
    return sum(counts, np.zeros(len(batch), np.int64))
