"""Where entities are, according to their hints or else to the names of their features."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from entity_gym.env import Entity, ObsSpace
from entity_gym.env._internal import GLOBAL_ENTITY, entity_types, heading_of, position_of
from entity_gym.ragged._internal import Array, Ints, starts_of


class Rows(NamedTuple):
    """The entities of one type, in one frame or in many."""

    values: Array
    counts: Ints  # For each frame.
    visible: Any  # A flag for each entity, or one for all.


def shown_types(space: ObsSpace) -> dict[str, Entity]:
    """The declared types, and last the global features as a type of their own."""
    types = entity_types(space)
    if space.global_features:
        types[GLOBAL_ENTITY] = Entity(space.global_features)
    return types


def placed_types(space: ObsSpace) -> list[str]:
    """The types that go on the board. An anchor without a position is the origin."""
    types = shown_types(space)
    anchors = {entity.anchor for entity in types.values()}
    return [name for name, entity in types.items() if name in anchors or position_of(entity)]


def positions(space: ObsSpace, rows: Mapping[str, Rows]) -> dict[str, Array]:
    """For each placed type in `rows`, the x and y of each entity, or NaN if it has no place.

    A hidden entity has none. Nor has one whose anchor is hidden, since it would give that away.
    """
    types = shown_types(space)

    def locate(name: str) -> Array:
        entity, (values, counts, visible) = types[name], rows[name]
        if axes := position_of(entity):
            points = _columns(entity, values, axes)
        else:
            points = np.full((len(values), 2), np.nan)
            points[starts_of(counts)[counts > 0]] = 0
        anchor = entity.anchor
        if anchor is not None and anchor in types and position_of(types[anchor]):
            origins = np.full((len(counts), 2), np.nan)
            if anchor in rows:
                present = rows[anchor].counts > 0
                origins[present] = locate(anchor)[starts_of(rows[anchor].counts)[present]]
            points += origins.repeat(counts, axis=0)
        points[~(visible & np.isfinite(points).all(axis=1))] = np.nan
        return points

    return {name: locate(name) for name in placed_types(space) if name in rows}


def extents(entity: Entity, values: Array) -> Array:
    """Half the width and height of each entity, or NaN."""
    if not entity.extent:
        return np.full((len(values), 2), np.nan)
    halves = abs(_columns(entity, values, entity.extent))
    halves[~np.isfinite(halves).all(axis=1)] = np.nan
    return halves


def headings(entity: Entity, values: Array) -> Array:
    """The direction of each entity in radians, or NaN."""
    names = heading_of(entity)
    if not names:
        return np.full(len(values), np.nan)
    parts = _columns(entity, values, names)
    angles = parts[:, 0] if len(names) == 1 else np.arctan2(parts[:, 1], parts[:, 0])
    has_direction = np.isfinite(parts).all(axis=1) & (len(names) == 1 or parts.any(axis=1))
    return np.where(has_direction, angles, np.nan)


def outline_points(space: ObsSpace, rows: Mapping[str, Rows]) -> Array:
    """The points that a view must hold to show these entities whole."""
    types, points = shown_types(space), [np.empty((0, 2))]
    for name, centres in positions(space, rows).items():
        points.append(centres)
        if types[name].extent:
            halves = extents(types[name], rows[name].values)
            points += [centres - halves, centres + halves]
    return np.concatenate([each[~np.isnan(each[:, 0])] for each in points])


def _columns(entity: Entity, values: Array, names: list[str]) -> Array:
    return values[:, list(map(entity.features.index, names))].astype(np.float64)
