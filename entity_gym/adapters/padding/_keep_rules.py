"""Rules for which entities keep a place when a type has more than its maximum."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from entity_gym.env import ObsSpace, VecObs
from entity_gym.env._internal import GLOBAL_ENTITY
from entity_gym.errors import InvalidArgument
from entity_gym.ragged._internal import Array, lengths_of, starts_of, sum_by_sequence, values_of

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
        # Ignore hidden anchors, or the choice of entities would tell the policy where they are.
        visible = values_of(batch.visible[to])[:, 0]
        anchors, anchor_counts = anchors[:, visible], sum_by_sequence(visible, anchor_counts)
    lengths = lengths_of(batch.features[entity_type])
    starts, nearest = starts_of(anchor_counts), np.full(points.shape[1], np.inf)
    for anchor in range(anchor_counts.max()):
        # An environment with fewer anchors uses its last one again.
        each = anchors[:, starts + np.minimum(anchor, anchor_counts - 1)]
        offsets = [mine - theirs.repeat(lengths) for mine, theirs in zip(points, each, strict=True)]
        np.minimum(nearest, _squared_norms(offsets), out=nearest)
    nearest[(anchor_counts == 0).repeat(lengths)] = 0
    return nearest


def _squared_norms(coordinates: Iterable[Array]) -> Array:
    return reduce(np.add, map(np.square, coordinates))


def _positions(batch: VecObs, obs_space: ObsSpace, name: str, wanted: Sequence[str]) -> Array:
    """A type's positions, as coordinates x entities, since NumPy is slow on many short rows."""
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
    values = values_of(batch.features[name])
    columns = [features.index(feature) for feature in wanted]
    return np.array([values[:, column] for column in columns], np.float64)
