"""Cut frames into runs, such as episodes. Each field is cut for all runs at once."""

from collections.abc import Iterable, Iterator
from itertools import repeat
from typing import Any

import numpy as np

from entity_gym.env import VecObs
from entity_gym.env._internal import (
    BY_NAME,
    MASK_FIELDS,
    MASK_KINDS,
    PER_SLOT,
    PER_SLOT_BY_NAME,
    Flat,
    visible_flags,
)
from entity_gym.ragged._internal import WRAP_BY_DTYPE, Array, Ints
from entity_gym.serialization._format import lengths_key


def _edges_of(sizes: Ints) -> Ints:
    return np.concatenate([[0], sizes.cumsum()])


class Splitter:
    """Cuts frames into runs. Each method takes the numbers of some runs, and gives a value each.

    :param sizes: The number of frames in each run.
    :param copy: Give each run rows of its own, so that keeping one does not keep all.
    """

    def __init__(self, frames: Flat, sizes: Ints, copy: bool) -> None:
        self._frames, self._copy = frames, copy
        self._frame_edges = _edges_of(sizes)
        self._row_edges = {
            key: _edges_of(frames[lengths])[self._frame_edges]
            for key in frames
            if (lengths := lengths_key(key))
        }

    def cut(self, array: Array, runs: Ints, edges: Ints | None = None) -> Iterable[Array]:
        """The slice of `array` for each run, between `edges`. The default edges count frames."""
        edges = self._frame_edges if edges is None else edges
        spans = zip(edges[runs].tolist(), edges[runs + 1].tolist(), strict=True)
        pieces = [array[start:stop] for start, stop in spans]
        return map(np.ndarray.copy, pieces) if self._copy else pieces

    def buffers(self, field: str, runs: Ints, into: list[Any] | None = None) -> list[Any]:
        """For each run, the buffers of `field` by name. `into` may supply the dicts to fill."""
        names = [key.partition("/")[2] for key in self._row_edges if key.startswith(f"{field}/")]
        columns = {name: self._buffer(field, name, runs) for name in names}
        return _fill(into or [{} for _ in range(len(runs))], columns)

    def observed(self, runs: Ints) -> dict[str, list[Any]]:
        """For each attribute of `VecObs` that is a dict, a list of its value in each run."""
        found: dict[str, list[Any]] = {}
        for field in BY_NAME:
            into = list(map(visible_flags, found["features"])) if field == "visible" else None
            found[field] = self.buffers(field, runs, into)
        for field in PER_SLOT_BY_NAME:
            keys = [key for key in self._frames if key.startswith(f"{field}/")]
            arrays = {key.partition("/")[2]: self.cut(self._frames[key], runs) for key in keys}
            found[field] = _fill([{} for _ in range(len(runs))], arrays)
        masks: dict[str, Iterable[Any]] = {}
        for key in self._row_edges:
            field, _, name = key.partition("/")
            kind, _, attribute = field.partition(".")
            if attribute == "actors":
                parts = [self._buffer(f"{kind}.{each}", name, runs) for each in MASK_FIELDS[kind]]
                masks[name] = map(MASK_KINDS[kind], *parts)
        return found | {"action_masks": _fill([{} for _ in range(len(runs))], masks)}

    def batches(self, runs: Ints) -> Iterator[VecObs]:
        columns = self.observed(runs) | {key: self.cut(self._frames[key], runs) for key in PER_SLOT}
        for values in zip(*columns.values(), strict=True):
            yield VecObs(**dict(zip(columns, values, strict=True)), metrics={})

    def _buffer(self, field: str, name: str, runs: Ints) -> Iterable[Any]:
        key = f"{field}/{name}"
        if key not in self._frames:
            return repeat(None)
        rows = self.cut(self._frames[key], runs, self._row_edges[key])
        lengths = self.cut(self._frames[f"{field}.lengths/{name}"], runs)
        return map(WRAP_BY_DTYPE[self._frames[key].dtype], rows, lengths)


def _fill(dicts: list[Any], columns: dict[str, Iterable[Any]]) -> list[Any]:
    for name, column in columns.items():
        for each, value in zip(dicts, column, strict=True):
            each[name] = value
    return dicts
