"""Rules for which entities keep a place when a type has more than its maximum."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from entity_gym.env import ObsSpace, VecObs
from entity_gym.env._internal import GLOBAL_ENTITY
from entity_gym.errors import InvalidArgument
from entity_gym.ragged._internal import (
    Array,
    Bools,
    lengths_of,
    starts_of,
    sum_by_sequence,
    values_of,
)

#: Gives a score to each row of ``batch.features[entity_type]``. The lowest scores are kept.
KeepRule: TypeAlias = Callable[[VecObs, ObsSpace, str], ArrayLike]

_USUAL_COORDINATES = ("x", "y")


def keep_first(batch: VecObs, obs_space: ObsSpace, entity_type: str) -> NDArray[np.float64]:
    """The rule that keeps the entities that the environment lists first."""
    return np.zeros(batch.features[entity_type].items())


def keep_nearest(to: str | None, features: Sequence[str] | None = None) -> KeepRule:
    """A rule that keeps the entities nearest to any visible entity of the type ``to``.

    An environment with no such entity keeps its first ones.

    :param to: A type, ``"__global__"`` for a position among the global features, or ``None`` for
        the origin of the entities' own coordinates.
    :param features: The names of the coordinates. By default they are each type's ``position``,
        counted from its ``anchor``, or else ``x`` and ``y``.
    """
    if features is None:
        return partial(_squared_distances, to, None)
    if isinstance(features, str) or not len(features):
        raise InvalidArgument(f"features must list the names of the coordinates, got {features!r}")
    return partial(_squared_distances, to, tuple(features))


def _squared_distances(
    to: str | None,
    features: Sequence[str] | None,
    batch: VecObs,
    obs_space: ObsSpace,
    entity_type: str,
) -> Array:
    points = _positions(batch, obs_space, entity_type, features)
    if to is None:
        return _squared_norms(points)
    targets = _positions(batch, obs_space, to, features)
    target_counts = lengths_of(batch.features[to])
    lengths, unplaced = lengths_of(batch.features[entity_type]), np.zeros(len(batch), np.bool_)
    if features is None and _anchor_of(obs_space, entity_type) != _anchor_of(obs_space, to):
        points += _origins(batch, obs_space, entity_type, unplaced).repeat(lengths, axis=1)
        targets += _origins(batch, obs_space, to, unplaced).repeat(target_counts, axis=1)
    if to in batch.visible:
        # Ignore hidden targets, or the choice of entities would tell the policy where they are.
        visible = values_of(batch.visible[to])[:, 0]
        targets, target_counts = targets[:, visible], sum_by_sequence(visible, target_counts)
    starts, nearest = starts_of(target_counts), np.full(points.shape[1], np.inf)
    for target in range(target_counts.max()):
        # An environment with fewer targets uses its last one again.
        each = targets[:, starts + np.minimum(target, target_counts - 1)]
        offsets = [mine - theirs.repeat(lengths) for mine, theirs in zip(points, each, strict=True)]
        np.minimum(nearest, _squared_norms(offsets), out=nearest)
    nearest[(unplaced | (target_counts == 0)).repeat(lengths)] = 0
    return nearest


def _squared_norms(coordinates: Iterable[Array]) -> Array:
    return reduce(np.add, map(np.square, coordinates))


def _anchor_of(obs_space: ObsSpace, name: str) -> str | None:
    return obs_space.entities[name].anchor if name in obs_space.entities else None


def _origins(batch: VecObs, obs_space: ObsSpace, name: str, unplaced: Bools) -> Array:
    """The point that a type's positions count from, as coordinates x environments.

    It marks in `unplaced` the environments in which an anchor is missing or hidden.
    """
    origins = np.zeros((2, len(batch)))
    while (anchor := _anchor_of(obs_space, name)) is not None:
        counts = lengths_of(batch.features[anchor])
        shown, firsts = counts > 0, starts_of(counts)[counts > 0]
        origins[:, shown] += _positions(batch, obs_space, anchor, None)[:, firsts]
        if anchor in batch.visible:
            shown[counts > 0] = values_of(batch.visible[anchor])[firsts, 0]
        unplaced |= ~shown
        name = anchor
    return origins


def _positions(
    batch: VecObs, obs_space: ObsSpace, name: str, wanted: Sequence[str] | None
) -> Array:
    """A type's positions, as coordinates x entities, since NumPy is slow on many short rows."""
    if name == GLOBAL_ENTITY:
        features, hint = obs_space.global_features, None
    elif name in obs_space.entities:
        features, hint = obs_space.entities[name].features, obs_space.entities[name].position
    else:
        raise InvalidArgument(
            f'keep_nearest: unknown type "{name}"; the types are {list(obs_space.entities)}'
        )
    values, coordinates = values_of(batch.features[name]), wanted or hint or _USUAL_COORDINATES
    if not set(coordinates) <= set(features):
        if wanted is None and any(each.anchor == name for each in obs_space.entities.values()):
            return np.zeros((2, len(values)))  # The game shows everything as seen from this type.
        raise InvalidArgument(
            f'keep_nearest needs the features {list(coordinates)}, but type "{name}" has {features}'
        )
    columns = [features.index(feature) for feature in coordinates]
    return np.array([values[:, column] for column in columns], np.float64)
