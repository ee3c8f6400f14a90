"""From dense or ragged entities to the rows of a batch."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from typing import Any, NamedTuple

import numpy as np

from entity_gym.env.batch_env._arrays import (
    FLAGS,
    INTEGERS,
    NUMBERS,
    Shape,
    fit,
    read,
    read_flags,
    rows_at,
)
from entity_gym.env.batch_env._types import DenseEntities, RaggedEntities
from entity_gym.errors import InvalidObservation
from entity_gym.ragged._internal import Array, Bools, Floats, Ints, ranges, starts_of

# NumPy sums short rows slowly; up to this many places, it is faster to add whole columns.
_FEW_PLACES = 16


class Rows(NamedTuple):
    """One type's part of a batch. Nobody writes to these arrays."""

    values: Floats
    lengths: Ints
    visible: Bools | None


@dataclass(slots=True)
class Layout:
    """Where the rows of one type lie in the game's own arrays."""

    shape: Shape
    #: The flat index into `shape` of each row; None if every cell is a row.
    cells: Ints | None
    lengths: Ints
    #: The number of places in a slot; None for a ragged type.
    places: int | None

    def slot_of_rows(self) -> Ints:
        if self.cells is not None and self.places:
            return self.cells // self.places
        slots = np.arange(len(self.lengths), dtype=np.int64)
        return slots if self.places == 1 else slots.repeat(self.lengths)


def read_entities(
    given: Any, name: str, features: list[str], slot_shape: Shape
) -> tuple[Rows, Layout]:
    """Check and pack one type's entities. `slot_shape` is `(games,)` or `(games, players)`."""
    field = f'entities["{name}"]'
    if given is None:
        lengths = np.zeros(prod(slot_shape), np.int64)
        rows = Rows(np.empty((0, len(features)), np.float32), lengths, None)
        return rows, Layout((0,), None, lengths, None)
    if not isinstance(given, DenseEntities | RaggedEntities):
        raise InvalidObservation(
            f"{field} must be DenseEntities or RaggedEntities, got {type(given).__name__}"
        )
    table = _read_table(given.features, f"{field}.features", features)
    if isinstance(given, DenseEntities):
        layout = _dense_layout(given.alive, field, table, slot_shape)
    else:
        layout = _ragged_layout(given.lengths, field, table, slot_shape)
    visible = given.visible
    if visible is not None:
        visible = rows_at(read_flags(visible, f"{field}.visible", layout.shape), layout.cells)
    values = _gather(table, f"{field}.features", len(features), layout)
    return Rows(values, layout.lengths, visible), layout


def read_globals(given: Any, features: list[str], slot_shape: Shape) -> tuple[Rows, Layout]:
    if given is None and features:
        raise InvalidObservation(f"global_features is missing; expected {features}")
    table = _read_table({} if given is None else given, "global_features", features)
    layout = Layout(slot_shape, None, np.ones(prod(slot_shape), np.int64), 1)
    values = _gather(table, "global_features", len(features), layout)
    return Rows(values, layout.lengths, None), layout


def with_held_rows(fresh: Rows, before: Rows, held: Ints) -> Rows:
    """The rows of `fresh`, except that the slots in `held` keep their rows from `before`."""
    lengths, starts = fresh.lengths.copy(), starts_of(fresh.lengths)
    lengths[held] = before.lengths[held]
    starts[held] = starts_of(before.lengths)[held] + len(fresh.values)
    order = ranges(starts, lengths)
    visible = None
    if fresh.visible is not None or before.visible is not None:
        flags = [
            np.ones(len(rows.values), np.bool_) if rows.visible is None else rows.visible
            for rows in (fresh, before)
        ]
        visible = np.concatenate(flags).take(order)
    return Rows(np.concatenate([fresh.values, before.values]).take(order, 0), lengths, visible)


def _read_table(given: Any, field: str, features: list[str]) -> Array | dict[str, Array]:
    """One array with the features on its last axis, or a column for each in declared order."""
    if type(given) is np.ndarray or not isinstance(given, Mapping):
        return read(given, field, NUMBERS)
    if given.keys() != set(features) or len(given) != len(features):
        raise InvalidObservation(f"{field} must have the names {features}, got {list(given)}")
    return {name: read(given[name], f'{field}["{name}"]', NUMBERS) for name in features}


def _dense_layout(
    alive: Any, field: str, table: Array | dict[str, Array], slot_shape: Shape
) -> Layout:
    rank, count = len(slot_shape), prod(slot_shape)
    arrays = list(table.values()) if isinstance(table, dict) else [table]
    if alive is not None:
        alive = read(alive, f"{field}.alive", FLAGS)
        arrays.append(alive)
    if not arrays:
        raise InvalidObservation(f"{field} has no features, so it needs alive to show its places")
    if not isinstance(table, dict) and table.ndim != rank + 2:
        expected = ", ".join(map(str, [*slot_shape, "places", "features"]))
        raise InvalidObservation(
            f"{field}.features must have the shape ({expected}), got {table.shape}"
        )
    sizes = [array.shape[rank] for array in arrays if array.ndim > rank]
    places = next((size for size in sizes if size != 1), 1)
    shape = (*slot_shape, places)
    if alive is None:
        return Layout(shape, None, np.full(count, places, np.int64), places)
    flags = read_flags(alive, f"{field}.alive", shape)
    cells = flags.nonzero()[0]
    if len(cells) == len(flags):
        return Layout(shape, None, np.full(count, places, np.int64), places)
    if places > _FEW_PLACES:
        return Layout(shape, cells, np.bincount(cells // places, minlength=count), places)
    by_slot = alive if alive.shape == (count, places) else flags.reshape(count, places)
    lengths = np.asfortranarray(by_slot).sum(axis=1, dtype=np.uint8).astype(np.int64)
    return Layout(shape, cells, lengths, places)


def _ragged_layout(
    given: Any, field: str, table: Array | dict[str, Array], slot_shape: Shape
) -> Layout:
    name = f"{field}.lengths"
    lengths = fit(read(given, name, INTEGERS), name, slot_shape).astype(np.int64)
    if lengths.min() < 0:
        raise InvalidObservation(f"{name} must not be negative, got {lengths.min()}")
    total = int(lengths.sum())
    first = next(iter(table.values()), None) if isinstance(table, dict) else table
    if first is not None and first.ndim and len(first) != total:
        raise InvalidObservation(f"{name} add up to {total}, but features has {len(first)} rows")
    return Layout((total,), None, lengths, None)


def _gather(table: Array | dict[str, Array], field: str, width: int, layout: Layout) -> Floats:
    cells = layout.cells
    if not isinstance(table, dict):
        rows = fit(table, field, layout.shape, (width,))
        if cells is None:
            return rows.astype(np.float32, order="C")
        return rows_at(rows, cells).astype(np.float32, copy=False)
    values = np.empty((prod(layout.shape) if cells is None else len(cells), width), np.float32)
    for index, (name, array) in enumerate(table.items()):
        column = fit(array, f'{field}["{name}"]', layout.shape)
        values[:, index] = column if cells is None else rows_at(column, cells)
    return values
