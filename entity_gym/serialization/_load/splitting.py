"""Cut frames into many dicts of buffers, a column at a time."""

from collections.abc import Iterable
from itertools import repeat
from typing import Any

import numpy as np

from entity_gym.env import VecObs
from entity_gym.env._internal import MASK_FIELDS, MASK_KINDS, PER_SLOT, Flat, visible_flags
from entity_gym.ragged._internal import WRAP_BY_DTYPE, Array, Ints
from entity_gym.serialization._format import lengths_key


def edges_of(sizes: Ints) -> Ints:
    return np.concatenate([[0], sizes.cumsum()])


class Splitter:
    """Each method gives a value for each of the chosen runs.

    :param sizes: The number of frames in each run.
    :param copy: Give each run rows of its own, so that keeping one does not keep all.
    """

    def __init__(self, frames: Flat, sizes: Ints, copy: bool) -> None:
        self._frames, self._copy = frames, copy
        self._edges = edges_of(sizes)
        self._row_edges = {
            key: edges_of(frames[lengths])[self._edges]
            for key in frames
            if (lengths := lengths_key(key))
        }

    def cut(self, array: Array, runs: Ints, edges: Ints | None = None) -> list[Array]:
        edges = self._edges if edges is None else edges
        spans = zip(edges[runs].tolist(), edges[runs + 1].tolist(), strict=True)
        if self._copy:
            return [array[start:stop].copy() for start, stop in spans]
        return [array[start:stop] for start, stop in spans]

    def _buffers(self, field: str, name: str, runs: Ints) -> Iterable[Any]:
        key = f"{field}/{name}"
        if key not in self._frames:
            return repeat(None)
        rows = self.cut(self._frames[key], runs, self._row_edges[key])
        lengths = self.cut(self._frames[f"{field}.lengths/{name}"], runs)
        return map(WRAP_BY_DTYPE[self._frames[key].dtype], rows, lengths)

    def field(self, field: str, runs: Ints, into: list[Any] | None = None) -> list[Any]:
        names = [key.partition("/")[2] for key in self._row_edges if key.startswith(f"{field}/")]
        columns = {name: self._buffers(field, name, runs) for name in names}
        return _fill(into or [{} for _ in range(len(runs))], columns)

    def scenes(self, runs: Ints) -> tuple[list[Any], list[Any], list[Any]]:
        """The features, the `visible` flags and the action masks."""
        features = self.field("features", runs)
        visible = self.field("visible", runs, list(map(visible_flags, features)))
        masks: dict[str, Iterable[Any]] = {}
        for key in self._row_edges:
            field, _, name = key.partition("/")
            kind, _, role = field.partition(".")
            if role == "actors":
                parts = [self._buffers(f"{kind}.{part}", name, runs) for part in MASK_FIELDS[kind]]
                masks[name] = map(MASK_KINDS[kind], *parts)
        return features, visible, _fill([{} for _ in features], masks)

    def batches(self, runs: Ints) -> Iterable[VecObs]:
        reward, done, truncated, ids = (self.cut(self._frames[key], runs) for key in PER_SLOT)
        metrics: list[Any] = [{} for _ in reward]
        return map(VecObs, *self.scenes(runs), reward, done, metrics, truncated, repeat(None), ids)


def _fill(dicts: list[Any], columns: dict[str, Iterable[Any]]) -> list[Any]:
    for name, column in columns.items():
        for each, value in zip(dicts, column, strict=True):
            each[name] = value
    return dicts
