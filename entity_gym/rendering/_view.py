"""The part of the plane that a board shows."""

from math import ceil, floor, isfinite
from typing import NamedTuple

import numpy as np

from entity_gym.env import ObsSpace
from entity_gym.errors import InvalidArgument
from entity_gym.ragged._internal import Array

MOST_CELLS = 40
# Beyond this, features cannot tell neighbouring cells apart.
_FARTHEST_CELL = 2**24


class Bounds(NamedTuple):
    """The part of the plane to show, edges included. Small integer bounds make a grid of cells."""

    left: float
    bottom: float
    right: float
    top: float

    def _is_grid(self) -> bool:
        whole = all(isinstance(edge, int) for edge in self)
        return whole and max(self.right - self.left, abs(self.top - self.bottom)) < MOST_CELLS


class View(NamedTuple):
    """The outer edges of a board."""

    left: float
    right: float
    low: float
    high: float
    y_down: bool
    #: The board is made of unit cells, which are centred on whole coordinates.
    cells: bool
    #: The edges are those of the world, so nothing should be beyond them.
    declared: bool = False

    @property
    def span(self) -> float:
        return max(self.right - self.left, self.high - self.low) or 1

    def holds(self, x: float, y: float) -> bool:
        return self.left <= x <= self.right and self.low <= y <= self.high

    def whole_coordinates(self) -> tuple[range, range]:
        xs = range(ceil(self.left), floor(self.right) + 1)
        return xs, range(ceil(self.low), floor(self.high) + 1)


def view_of(space: ObsSpace, bounds: Bounds | None, points: Array) -> View:
    """`bounds` if given, or else those of the space, or else what holds the map and `points`."""
    if bounds is None:
        bounds = Bounds(*space.bounds) if space.bounds else fitted_bounds(space, points)
    left, bottom, right, top = bounds = Bounds(*bounds)
    if left > right or not all(map(isfinite, bounds)):
        raise InvalidArgument(f"bounds must be (left, bottom, right, top), got {tuple(bounds)}")
    declared, fractions = list(bounds) == space.bounds, {edge % 1 for edge in bounds}
    on_centres = fractions == {0} and (bool(space.grids) or bounds._is_grid())
    on_borders = fractions == {0.5} and (bool(space.grids) or declared)
    if max(map(abs, bounds)) > _FARTHEST_CELL:
        on_centres = on_borders = False
    pad, (low, high) = 0.5 * on_centres, sorted((bottom, top))
    edges = left - pad, right + pad, low - pad, high + pad
    return View(*edges, bottom > top, on_centres or on_borders, declared)


def fitted_bounds(space: ObsSpace, points: Array) -> Bounds:
    """The smallest bounds that hold the map and these rows of x and y. Points get a margin."""
    if grid := next(iter(space.grids.values()), None):
        cells = np.concatenate([np.round(points), [(0, 0), (grid.width - 1, grid.height - 1)]])
        return Bounds(*map(int, cells.min(axis=0)), *map(int, cells.max(axis=0)))
    points = points if len(points) else np.zeros((1, 2))
    (left, bottom), (right, top) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
    if not (points % 1).any():
        return Bounds(int(left) - 1, int(bottom) - 1, int(right) + 1, int(top) + 1)
    span = max(right - left, top - bottom)
    # Things in a line would otherwise get a sliver of a board.
    across, up = (
        max(0.1 * span, (0.7 * span - side) / 2) or 1.0 for side in (right - left, top - bottom)
    )
    return Bounds(left - across, bottom - up, right + across, top + up)


def widened(earlier: Bounds | None, space: ObsSpace, points: Array) -> Bounds | None:
    """Bounds that hold the points and all they held before, so that the board stands still.

    None leaves the choice to `view_of`.
    """
    if space.bounds or not len(points):
        return earlier
    now = fitted_bounds(space, points)
    if earlier is None:
        return now
    both = Bounds(*map(min, earlier[:2], now[:2]), *map(max, earlier[2:], now[2:]))
    if not now._is_grid():
        return Bounds(*map(float, both))  # Whole edges would snap the entities to cells.
    # On a large map, follow the entities rather than merge the cells.
    return now if earlier._is_grid() and not both._is_grid() else both
