"""Rules for which entities keep a slot when a type has more than its maximum."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from entity_gym.env import ObsSpace, VecObs
from entity_gym.env._spaces import GLOBAL_ENTITY
from entity_gym.errors import InvalidArgument
from entity_gym.ragged._arrays import Array, ranges, starts_of, sum_by_sequence
from entity_gym.ragged._backend import lengths_of, values_of

#: Gives a score to each row of ``batch.features[entity_type]``. The lowest scores are kept.
KeepRule: TypeAlias = Callable[[VecObs, ObsSpace, str], ArrayLike]


def keep_first(batch: VecObs, obs_space: ObsSpace, entity_type: str) -> NDArray[np.float64]:
    """The rule that keeps the entities that the environment lists first."""
    return np.zeros(batch.features[entity_type].items())


def keep_nearest(to: str | None, features: Sequence[str] = ("x", "y")) -> KeepRule:
    """A rule that keeps the entities nearest to any visible entity of the type ``to``.

    An environment with no such entity keeps its first ones.

    :param to: A type, ``"__global__"`` for a position among the global features, or ``None`` for
        the origin.
    :param features: The names of the coordinates.
    """
    if isinstance(features, str) or not len(features):
        raise InvalidArgument(f"features must list the names of the coordinates, got {features!r}")
    return partial(_squared_distances, to, tuple(features))


def _squared_distances(
    to: str | None, features: Sequence[str], batch: VecObs, obs_space: ObsSpace, entity_type: str
) -> Array:
    points = _positions(batch, obs_space, entity_type, features)
    if to is None:
        return _squared_norms(points)
    anchors = _positions(batch, obs_space, to, features)
    anchor_counts = lengths_of(batch.features[to])
    if to in batch.visible:
        # Or the choice of entities would tell the policy where a hidden one is.
        visible = values_of(batch.visible[to])[:, 0]
        anchors, anchor_counts = anchors[visible], sum_by_sequence(visible, anchor_counts)
    lengths = lengths_of(batch.features[entity_type])
    if np.all(anchor_counts == 1):
        return _squared_norms(points - anchors.repeat(lengths, axis=0))
    pairs = anchor_counts.repeat(lengths)
    partners = ranges(starts_of(anchor_counts).repeat(lengths), pairs)
    distances = _squared_norms(points.repeat(pairs, axis=0) - anchors.take(partners, axis=0))
    nearest, anchored = np.zeros(len(points)), pairs > 0
    nearest[anchored] = np.minimum.reduceat(distances, starts_of(pairs)[anchored])
    return nearest


def _squared_norms(rows: Array) -> Array:
    norms: Array = np.einsum("ij,ij->i", rows, rows)
    return norms


def _positions(batch: VecObs, obs_space: ObsSpace, name: str, wanted: Sequence[str]) -> Array:
    if name == GLOBAL_ENTITY:
        features = obs_space.global_features
    elif name in obs_space.entities:
        features = obs_space.entities[name].features
    else:
        raise InvalidArgument(
            f'keep_nearest: unknown type "{name}"; the types are {list(obs_space.entities)}'
        )
    if not set(wanted) <= set(features):
        raise InvalidArgument(
            f'keep_nearest needs the features {list(wanted)}, but type "{name}" has {features}'
        )
    columns = [features.index(feature) for feature in wanted]
    return values_of(batch.features[name]).take(columns, axis=1).astype(np.float64)
