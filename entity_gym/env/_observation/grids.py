"""Read and check the maps of observations."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from entity_gym.env._hints import category_fault
from entity_gym.env._spaces import Grid
from entity_gym.errors import InvalidObservation
from entity_gym.ragged._internal import Array, has_nan

#: The dtypes of the maps in a batch. Any other numbers become the last.
GRID_DTYPES = tuple(map(np.dtype, (np.bool_, np.uint8, np.float32)))


def require_declared_grids(given: Any, declared: Mapping[str, Grid]) -> None:
    if not isinstance(given, Mapping):
        raise InvalidObservation(f"grids must be a dict, got {type(given).__name__}")
    for name in given:
        if name not in declared:
            raise InvalidObservation(
                f'grids: "{name}" is not declared; the grids are {list(declared)}'
            )
    for name in declared:
        if given.get(name) is None:
            raise InvalidObservation(
                f'grids: "{name}" is missing; every observation needs it, the last one too'
            )


def as_cells(value: Any, name: str) -> Array:
    """`value` as an array of one of `GRID_DTYPES`. It may share memory with `value`."""
    try:
        cells = np.asarray(value)
    except (TypeError, ValueError) as error:
        raise InvalidObservation(f'grids: "{name}" must be an array: {error}') from None
    if cells.dtype.kind not in "biuf":
        raise InvalidObservation(f'grids: "{name}" must hold numbers, got {cells.dtype}')
    return cells if cells.dtype in GRID_DTYPES else cells.astype(np.float32)


def checked_grid(value: Any, name: str, grid: Grid) -> Array:
    """One observation's map."""
    cells = as_cells(value, name)
    if cells.shape != grid.shape:
        raise InvalidObservation(
            f'grids: "{name}" must have the shape {grid.shape}, which is (height, width, '
            f"channels), got {cells.shape}"
        )
    return cells


def check_cells(cells: Array, name: str, grid: Grid) -> None:
    """Refuse what can be batched but is surely a mistake. `cells` may hold many maps."""
    if cells.dtype.kind == "f" and has_nan(cells):
        raise InvalidObservation(f'grids: "{name}" holds NaN; expected numbers')
    if fault := category_fault(cells, grid.channels, grid.categories):
        raise InvalidObservation(f'grids: "{name}": channel {fault}')
