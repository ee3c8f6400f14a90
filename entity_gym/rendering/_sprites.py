"""What a picture or a text board shows of an observation: the visible entities, and where."""

from collections.abc import Sequence
from math import isfinite
from typing import NamedTuple

import numpy as np

from entity_gym.env import Observation, ObsSpace
from entity_gym.env._internal import GLOBAL_ENTITY, entity_types, single_row, single_value
from entity_gym.ragged._internal import Array

_POSITION_FEATURES = (("x", "y"), ("x_pos", "y_pos"), ("pos.0", "pos.1"), ("pos_x", "pos_y"))
_LARGEST_GRID = 40


class Bounds(NamedTuple):
    """The part of the plane to show, edges included. Small integer bounds make a grid of cells."""

    left: float
    bottom: float
    right: float
    top: float

    def _is_grid(self) -> bool:
        whole = all(isinstance(edge, int) for edge in self)
        return whole and max(self.right - self.left, self.top - self.bottom) < _LARGEST_GRID

    def _holds(self, x: float, y: float) -> bool:
        return self.left <= x <= self.right and self.bottom <= y <= self.top


class Sprite(NamedTuple):
    type: str
    row: int
    features: dict[str, float]
    position: tuple[float, float] | None


def features_by_type(space: ObsSpace) -> dict[str, list[str]]:
    """The declared types, and last the global features as a type of their own."""
    types = {name: entity.features for name, entity in entity_types(space).items()}
    return types | {GLOBAL_ENTITY: space.global_features} if space.global_features else types


def position_features(features: Sequence[str]) -> tuple[str, str] | None:
    return next(((x, y) for x, y in _POSITION_FEATURES if x in features and y in features), None)


def is_visible(obs: Observation, entity: str, row: int) -> bool:
    flags = obs.visible.get(entity)
    return flags is None or bool(single_value(flags[row]))


def visible_sprites(obs: Observation, space: ObsSpace) -> list[Sprite]:
    sprites = []
    for name, features in features_by_type(space).items():
        if name == GLOBAL_ENTITY:
            rows = [single_row(obs.global_features)] if len(obs.global_features) else []
        else:
            rows = list(obs.features[name]) if obs.num_entities(name) else []
        axes = position_features(features)
        for row, values in enumerate(rows):
            if is_visible(obs, name, row):
                named = dict(zip(features, map(float, values), strict=True))
                position = (named[axes[0]], named[axes[1]]) if axes else None
                placed = position is not None and all(map(isfinite, position))
                sprites.append(Sprite(name, row, named, position if placed else None))
    return sprites


def widened(earlier: Bounds | None, sprites: Sequence[Sprite]) -> Bounds | None:
    """A view that holds the sprites and all it held before, so that the board stands still."""
    if not any(sprite.position for sprite in sprites):
        return earlier
    now = bounds_around(sprites)
    if earlier is None:
        return now
    both = Bounds(*map(min, earlier[:2], now[:2]), *map(max, earlier[2:], now[2:]))
    if not now._is_grid():
        return Bounds(*map(float, both))  # Whole edges would snap the entities to cells.
    # On a large map, follow the entities rather than merge the cells.
    return now if earlier._is_grid() and not both._is_grid() else both


def bounds_around(sprites: Sequence[Sprite]) -> Bounds:
    return bounds_of_points(np.array([sprite.position for sprite in sprites if sprite.position]))


def bounds_of_points(points: Array) -> Bounds:
    """The smallest bounds that hold these rows of x and y, with a margin."""
    points = points if len(points) else np.zeros((1, 2))
    (left, bottom), (right, top) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
    if not (points % 1).any():
        return Bounds(int(left) - 1, int(bottom) - 1, int(right) + 1, int(top) + 1)
    margin = 0.1 * max(right - left, top - bottom) or 1.0
    return Bounds(left - margin, bottom - margin, right + margin, top + margin)
