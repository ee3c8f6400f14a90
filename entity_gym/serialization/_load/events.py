"""What samples say about episodes, as one table of events."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from entity_gym.env._internal import Flat
from entity_gym.errors import TraceFormatError
from entity_gym.ragged._internal import Array, Bools, Ints
from entity_gym.serialization._format import RESULT, RESULT_FINAL, RESULT_KEYS
from entity_gym.serialization._load.frames import count_frames

# The bits of an event's kind. Without a stored result, as in version 1, a frame is BARE: the
# reward and `done` of its slot's next observation are its result.
FRAME, BARE, AFTER_DONE, PAID, DONE, TRUNCATED, ABANDONED = (1 << bit for bit in range(7))
# The order of the events within a sample.
_BEFORE, _FRAMES, _AFTER = range(3)


class Events(NamedTuple):
    """An entry for each frame, each result and each episode that a reset stopped."""

    episode: Ints
    time: Ints
    kind: Array
    #: A result's reward, or the reward in a frame's observation.
    reward: Array
    step: Ints
    #: A frame's position in the trace. For a result, its final observation's position, or -1.
    position: Ints

    def has(self, bits: int) -> Bools:
        return (self.kind & bits).astype(np.bool_)

    def take(self, rows: Array) -> "Events":
        return Events(*(column[rows] for column in self))


def join_events(parts: Sequence[Events]) -> Events:
    return Events(*map(np.concatenate, zip(*parts, strict=True)))


def _events(episode: Array, *others: Array | int) -> Events:
    """Build `Events` from its columns in order. A single number fills its whole column."""
    dtypes = np.int64, np.int64, np.uint8, np.float64, np.int64, np.int64
    columns = zip((episode, *others), dtypes, strict=True)
    with np.errstate(invalid="ignore"):
        return Events(*(np.full(len(episode), column, dtype) for column, dtype in columns))


class EventReader:
    """Turns consecutive chunks into events."""

    def __init__(self, subsample: int) -> None:
        self._keeps_slots = subsample == 1
        self._samples = self._frames = self._finals = 0
        # The episode in each slot of the last sample, if that did not store its result.
        self._slots: Array = np.empty(0, np.int64)

    def read(self, flats: Sequence[Flat], frames: Flat) -> list[Events]:
        """The events of the next chunk, whose samples are `flats`. `frames` is their join."""
        sizes = np.array(list(map(count_frames, flats)), np.int64)
        bare = np.array([RESULT + "episode" not in flat for flat in flats])
        times = 3 * np.arange(self._samples, self._samples + len(flats))
        positions = np.arange(self._frames, self._frames + count_frames(frames))
        self._samples += len(flats)
        self._frames += len(positions)
        done, shown_at = frames["done"] != 0, times.repeat(sizes)
        kinds = (FRAME + BARE * bare).repeat(sizes) + AFTER_DONE * done
        facts = frames["reward"], frames["step"], positions
        parts = [_events(frames["episode"], shown_at + _FRAMES, kinds, *facts)]
        if self._keeps_slots:
            slots = np.concatenate([self._slots, frames["episode"]])
            before = np.concatenate([[len(self._slots)], np.where(bare, sizes, -1)[:-1]])
            ended = np.flatnonzero(done & (before == sizes).repeat(sizes))
            episodes = slots[ended + len(self._slots) - sizes.repeat(sizes)[ended]]
            rewards = frames["reward"][ended]
            parts.append(_events(episodes, shown_at[ended] + _BEFORE, PAID | DONE, rewards, 0, -1))
            self._slots = flats[-1]["episode"] if bare[-1] else slots[:0]
        if not bare.all():
            parts += self._results([f for f in flats if RESULT + "episode" in f], times[~bare])
        return parts

    def _results(self, flats: list[Flat], times: Ints) -> list[Events]:
        *columns, stopped = ([flat[key] for flat in flats] for key in RESULT_KEYS)
        shapes = [[array.shape for array in column] for column in columns]
        if shapes.count(shapes[0]) != len(shapes):
            raise TraceFormatError("a result does not have one entry for each of its episodes")
        episode, reward, done, truncated = map(np.concatenate, columns)
        done, sample = done != 0, np.arange(len(flats)).repeat(list(map(len, columns[0])))
        finals = np.array([len(flat.get(RESULT_FINAL + "done", ())) for flat in flats])
        if (finals != np.bincount(sample[done], minlength=len(flats)))[finals > 0].any():
            raise TraceFormatError("a result needs a final observation for each ended episode")
        has_final = done & (finals > 0)[sample]
        positions = np.where(has_final, self._finals + has_final.cumsum() - 1, -1)
        self._finals += int(finals.sum())
        kinds = PAID + DONE * done + TRUNCATED * (done & (truncated != 0))
        stopped_at = times.repeat(list(map(len, stopped))) + _BEFORE
        return [
            _events(episode, times[sample] + _AFTER, kinds, reward, 0, positions),
            _events(np.concatenate(stopped), stopped_at, ABANDONED, 0, 0, -1),
        ]
