"""Read one episode to show it, within limits.

Each entity becomes a line of text or a shape, however few bytes the trace spends on it.
"""

from collections.abc import Iterable

import numpy as np

from entity_gym.env._internal import Flat
from entity_gym.errors import InvalidArgument, TraceFormatError
from entity_gym.ragged._internal import Ints
from entity_gym.serialization._format import is_grid, lengths_key
from entity_gym.serialization._load.episodes import Builder, Episode
from entity_gym.serialization._load.frames import count_frames, join_and_clear, take_frames
from entity_gym.serialization._load.ledger import Section

_MOST_STEPS = 1_000_000
_MOST_ENTITIES_IN_A_STEP = 100_000
_MOST_ENTITIES = 50_000_000
_MOST_MAP_BYTES = 1 << 30
# A flag for each pair of an actor and an actee would dwarf the rest, and none is shown.
_LEFT_OUT = ("select.mask/", "select.mask.lengths/")


def episode_to_show(sections: Iterable[Section], number: int) -> Episode:
    """The first episode of this number to end. The frames of others are never expanded."""
    budget = _Budget(number)
    numbers: list[int] = []
    kept: list[Flat] = []
    positions: list[Ints] = []
    frames_seen = finals_seen = 0
    for added, finals, over in sections:
        for frames in added:
            rows = np.flatnonzero(frames["episode"] == number)
            if len(rows) or not kept:
                kept.append(budget.take(frames, rows))
                positions.append(rows + frames_seen)
            frames_seen += count_frames(frames)
        if number in over.number:
            ledger, final = over[np.flatnonzero(over.number == number)[:1]], None
            if ledger.final[0] >= 0:
                final = budget.take(join_and_clear(finals), ledger.final - finals_seen)
                ledger.final[0] = 0
            rows = np.concatenate(positions).searchsorted(ledger.positions)
            frames = take_frames(join_and_clear(kept), rows)
            return Builder(frames, final, ledger, copy=False).episodes(np.arange(1))[0]
        finals_seen += sum(map(count_frames, finals))
        if len(over.number):
            numbers = [min([*numbers, over.number.min()]), max([*numbers, over.number.max()])]
    held = "its numbers go from {} to {}".format(*numbers) if numbers else "it has none"
    raise InvalidArgument(f"the trace has no episode {number}; {held}")


class _Budget:
    """Counts what frames claim to hold before it copies them."""

    def __init__(self, episode: int) -> None:
        self._episode = episode
        self._steps = self._entities = self._map_bytes = 0

    def take(self, frames: Flat, rows: Ints) -> Flat:
        frames = {key: array for key, array in frames.items() if not key.startswith(_LEFT_OUT)}
        counts = {key: frames[key][rows] for key in filter(None, map(lengths_key, frames))}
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
        ):
            if amount > limit:
                raise TraceFormatError(
                    f"episode {self._episode} has at least {amount:,} {what}; the limit for "
                    f"showing it is {limit:,}"
                )
        return take_frames(frames, rows)
