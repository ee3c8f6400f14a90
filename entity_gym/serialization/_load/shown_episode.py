"""Read a few episodes to show them, within limits.

Each entity becomes a line of text or a shape, however few bytes the trace spends on it.
"""

from collections.abc import Collection

import numpy as np

from entity_gym.env._internal import Flat
from entity_gym.errors import InvalidArgument, TraceFormatError
from entity_gym.ragged._internal import Ints
from entity_gym.serialization._format import is_grid, lengths_key
from entity_gym.serialization._load.chunks import Chunks
from entity_gym.serialization._load.episodes import Builder, Episode
from entity_gym.serialization._load.frames import count_frames, join_and_clear, take_frames
from entity_gym.serialization._load.ledger import Ledger, follow_episodes

_MOST_STEPS = 1_000_000
_MOST_ENTITIES_IN_A_STEP = 100_000
_MOST_ENTITIES = 50_000_000
_MOST_MAP_BYTES = 1 << 30
_MOST_PAIRS = 50_000_000
# With a flag for each pair of an actor and an actee, these can dwarf the rest.
_SELECT_MASKS = ("select.mask/", "select.mask.lengths/")


def episodes_to_show(
    chunks: Chunks, subsample: int, numbers: Collection[int], with_select_masks: bool = False
) -> dict[int, Episode]:
    """For each number, the first such episode to end. The frames of others are never expanded."""
    found: dict[int, Episode] = {}
    # If the index leads nowhere, the whole trace is read, to say which episodes it has.
    for first_chunk in dict.fromkeys([chunks.first_chunk_with(min(numbers)), 0]):
        running = {n: _Frames(_Budget(n, with_select_masks)) for n in numbers if n not in found}
        known: list[int] = []
        frames_seen = finals_seen = 0
        sections = follow_episodes(chunks, subsample, "Reading", first_chunk=first_chunk)
        for added, finals, over in sections:
            for frames in added:
                for number, collected in running.items():
                    collected.add(frames, np.flatnonzero(frames["episode"] == number), frames_seen)
                frames_seen += count_frames(frames)
            over.final[over.final >= 0] -= finals_seen
            finals_seen += sum(map(count_frames, finals))
            if ended := [number for number in running if number in over.number]:
                joined = join_and_clear(finals) if finals else {}
                for number in ended:
                    ledger = over[np.flatnonzero(over.number == number)[:1]]
                    found[number] = running.pop(number).episode(ledger, joined)
            if not running:
                return found
            if len(over.number):
                known = [min([*known, over.number.min()]), max([*known, over.number.max()])]
    held = "its numbers go from {} to {}".format(*known) if known else "it has none"
    raise InvalidArgument(f"the trace has no episode {next(iter(running))}; {held}")


class _Frames:
    """Collects the frames of one episode number."""

    def __init__(self, budget: "_Budget") -> None:
        self._budget = budget
        self._kept: list[Flat] = []
        self._positions: list[Ints] = []

    def add(self, frames: Flat, rows: Ints, frames_before: int) -> None:
        # Even an episode without frames needs one part, for the names of its buffers.
        if len(rows) or not self._kept:
            self._kept.append(self._budget.take(frames, rows))
            self._positions.append(rows + frames_before)

    def episode(self, ledger: Ledger, finals: Flat) -> Episode:
        """`ledger` has one row, whose `final` is a position in `finals`."""
        final = None
        if ledger.final[0] >= 0:
            final = self._budget.take(finals, ledger.final)
            ledger.final[0] = 0
        rows = np.concatenate(self._positions).searchsorted(ledger.positions)
        frames = take_frames(join_and_clear(self._kept), rows)
        return Builder(frames, final, ledger, copy=False).episodes(np.arange(1))[0]


class _Budget:
    """Counts what frames claim to hold before it copies them."""

    def __init__(self, episode: int, with_select_masks: bool) -> None:
        self._episode = episode
        self._left_out = () if with_select_masks else _SELECT_MASKS
        self._steps = self._entities = self._map_bytes = self._pairs = 0

    def take(self, frames: Flat, rows: Ints) -> Flat:
        frames = {key: array for key, array in frames.items() if not key.startswith(self._left_out)}
        counts = {key: frames[key][rows] for key in filter(None, map(lengths_key, frames))}
        for key in [key for key in counts if key.startswith(_SELECT_MASKS)]:
            self._pairs += int(counts.pop(key).sum())
        types = [each for key, each in counts.items() if key.startswith("features.")]
        # No other buffer has more rows than there are entities, unless the file is forged.
        entities = np.max([sum(types, np.zeros_like(rows)), *counts.values()], axis=0)
        self._steps += len(rows)
        self._entities += int(entities.sum())
        self._map_bytes += len(rows) * sum(
            frames[key][:1].nbytes for key in filter(is_grid, frames)
        )
        for amount, limit, what in (
            (int(entities.max(initial=0)), _MOST_ENTITIES_IN_A_STEP, "entities in one step"),
            (self._entities, _MOST_ENTITIES, "entities over all its steps"),
            (self._steps, _MOST_STEPS, "steps"),
            (self._map_bytes, _MOST_MAP_BYTES, "bytes of maps"),
            (self._pairs, _MOST_PAIRS, "masked pairs of an actor and an actee"),
        ):
            if amount > limit:
                raise TraceFormatError(
                    f"episode {self._episode} has at least {amount:,} {what}; the limit for "
                    f"showing it is {limit:,}"
                )
        return take_frames(frames, rows)
