"""What one environment shows on one step."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from entity_gym._util import EmptyDict, counted
from entity_gym.env._observation.hiding import visible_part
from entity_gym.env._spaces import ObsSpace
from entity_gym.env.action import ActionMask
from entity_gym.env.common import ActionName, EntityID, EntityName, Features
from entity_gym.errors import InvalidObservation

_Ids = Sequence[EntityID] | NDArray[Any]


class _TwoEmptyTuples(tuple[Any, ...]):
    """Stands for `((), ())`: no rows and no ids or, if the type has no features, maybe two rows."""


TWO_EMPTY_TUPLES = _TwoEmptyTuples()


class Observation:
    """The entities, who may act, and the result of the last step.

    Every argument but ``entities`` is also an attribute. Those not given are empty, never ``None``.

    :param done: The episode has ended.
    :param reward: What the last step paid.
    :param visible: A flag per entity, by type. False hides the entity from the policy, but not
        from the value function.
    :param entities: The short form of ``features`` and ``ids``: each type maps to rows, to
        ``(rows, ids)`` or to ``None``.
    :param features: One row per entity, by type. A type may be left out.
    :param ids: One hashable id per entity, by type.
    :param global_features: One number per global feature.
    :param actions: A mask for each action that is to be taken next.
    :param metrics: Numbers to aggregate over the batch.
    :param truncated: With ``done=True``: a limit cut the episode off.
    :param grids: Each declared map, as an array of the shape ``(height, width, channels)``.
    """

    truncated: bool = False
    # Made on first use, so that games without maps do not pay for it on every step.
    grids: Mapping[str, Any] = EmptyDict("grids")  # type: ignore[assignment]

    def __init__(
        self,
        *,
        done: bool,
        reward: float,
        visible: Mapping[EntityName, Sequence[bool] | NDArray[Any]] | None = None,
        entities: Mapping[EntityName, Features | tuple[Features, _Ids] | None] | None = None,
        features: Mapping[EntityName, Features] | None = None,
        ids: Mapping[EntityName, _Ids] | None = None,
        global_features: Sequence[float] | NDArray[Any] | None = None,
        actions: Mapping[ActionName, ActionMask] | None = None,
        metrics: dict[str, float] | None = None,
        truncated: bool = False,
        grids: Mapping[str, Any] | None = None,
    ) -> None:
        if entities is not None:
            if features is not None:
                raise InvalidObservation("an observation has both entities and features; give one")
            features, ids = _split_entities(entities, ids)
        self.features = {} if features is None else features
        self.ids = {} if ids is None else ids
        self.global_features = [] if global_features is None else global_features
        self.actions = {} if actions is None else actions
        self.visible = {} if visible is None else visible
        self.metrics = {} if metrics is None else metrics
        self.reward = reward
        self.done = done
        self.truncated = truncated
        if grids is not None:
            self.grids = grids

    @classmethod
    def empty(cls) -> "Observation":
        """An observation with no entities, no actions and no reward."""
        return cls(done=False, reward=0.0)

    def num_entities(self, entity: EntityName) -> int:
        """The number of entities of one type; 0 if it is absent."""
        rows = self.features.get(entity)
        return 0 if rows is None else len(rows)

    def id_to_index(self, obs_space: ObsSpace) -> dict[EntityID, int]:
        """The entity index of each id: its entity's position, counting all types in space order."""
        ids = self.index_to_id(obs_space)
        return {entity_id: index for index, entity_id in enumerate(ids) if entity_id is not None}

    def index_to_id(self, obs_space: ObsSpace) -> list[EntityID]:
        """The id of each entity in space order, or ``None`` where it has none."""
        ids: list[EntityID] = []
        for name in obs_space.entities:
            given = given_ids(self, name)
            ids.extend([None] * self.num_entities(name) if given is None else given)
        return ids

    def without_hidden(self) -> "Observation":
        """A copy without the entities that are not ``visible``, in its masks too.

        The others keep their ids, so actions for the copy name the right entities. The row in an id
        ``(type, row)`` is therefore that of the original: find an entity's row through ``ids``.
        An actor that may select only hidden entities is no actor in the copy.
        """
        return replaced(self, **visible_part(self))

    def __repr__(self) -> str:
        counts = ", ".join(f"{name}: {self.num_entities(name)}" for name in self.features)
        parts = [f"reward={self.reward}", f"done={self.done}"]
        if self.truncated:
            parts.append("truncated=True")
        parts += [f"entities={{{counts}}}", f"actions={list(self.actions)}"]
        if len(self.global_features):
            parts.append(f"global_features={np.asarray(self.global_features).tolist()}")
        if self.grids:
            parts.append(f"grids={list(self.grids)}")
        if self.metrics:
            parts.append(f"metrics={self.metrics}")
        return f"Observation({', '.join(parts)})"


def given_ids(obs: Observation, entity: EntityName) -> _Ids | None:
    """The ids of a type, one per row, or None if it has no ids or no rows."""
    ids, rows = obs.ids.get(entity), obs.num_entities(entity)
    if ids is None or len(ids) == 0 or rows == 0:
        return None
    if len(ids) != rows:
        raise ids_do_not_match(entity, len(ids), rows)
    return ids


def ids_do_not_match(entity: EntityName, ids: int, rows: int) -> InvalidObservation:
    return InvalidObservation(
        f'ids: type "{entity}" has {counted(rows, "row")} but {counted(ids, "id")}; '
        "give one id per row"
    )


def replaced(obs: Observation, **changes: Any) -> Observation:
    """A shallow copy with some attributes changed; the environment may still hold the original."""
    copy = object.__new__(type(obs))
    copy.__dict__ = {**obs.__dict__, **changes}
    return copy


def for_each_player(function: Callable[[Observation], Any], shown: Any) -> Any:
    """Apply a function to what a game returned: an observation, or one for each player."""
    return list(map(function, shown)) if isinstance(shown, list | tuple) else function(shown)


def _split_entities(
    entities: Mapping[EntityName, Any], ids: Mapping[EntityName, _Ids] | None
) -> tuple[dict[EntityName, Features], dict[EntityName, _Ids]]:
    features = {}
    all_ids = {} if ids is None else dict(ids)
    for name, value in entities.items():
        if isinstance(value, tuple) and len(value) == 2 and _is_rows(value[0]):
            features[name] = TWO_EMPTY_TUPLES if _is_ambiguous(value) else value[0]
            if value[1] is not None:
                all_ids.setdefault(name, value[1])
        elif value is not None:
            features[name] = value
    return features, all_ids


def _is_rows(first: Any) -> bool:
    """Whether a pair that starts with `first` is `(rows, ids)`, and not two rows of numbers."""
    try:
        return hasattr(first[0], "__len__")
    except IndexError:
        return True
    except TypeError:
        return False


def _is_ambiguous(pair: tuple[Any, Any]) -> bool:
    return type(pair[0]) is type(pair[1]) is tuple and not pair[0] and not pair[1]
