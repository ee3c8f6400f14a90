"""Observation and action spaces.

enn-trainer stores these classes in checkpoints through hyperstate, which reads their runtime
annotations and understands only `List`, `Dict` and `Union`. So this module is exempt from the
linter's upgrade rules, and must not use `from __future__ import annotations`.
"""

from copy import deepcopy
from dataclasses import dataclass, field
from typing import Dict, List, Mapping, Union

from entity_gym._util import plain_name
from entity_gym.errors import InvalidArgument

GLOBAL_ENTITY = "__global__"


@dataclass
class Entity:
    """An entity type.

    :param features: The name of each feature; may be empty.
    """

    features: List[str]


@dataclass
class ObsSpace:
    """What an environment's observations hold.

    :param global_features: The names of the features that belong to no entity.
    :param entities: The entity types. Entities are indexed in this order.
    """

    global_features: List[str] = field(default_factory=list)
    entities: Dict[str, Entity] = field(default_factory=dict)


@dataclass
class CategoricalActionSpace:
    """Each actor picks one of these labels."""

    index_to_label: List[str]

    def __len__(self) -> int:
        return len(self.index_to_label)


@dataclass
class GlobalCategoricalActionSpace:
    """The environment as a whole picks one of these labels."""

    index_to_label: List[str]

    def __len__(self) -> int:
        return len(self.index_to_label)


@dataclass
class SelectEntityActionSpace:
    """Each actor picks an entity, its actee."""


@dataclass
class _BoundedDimensions:
    labels: List[str]
    low: List[float]
    high: List[float]

    def __post_init__(self) -> None:
        if not 0 < len(self.labels) == len(self.low) == len(self.high):
            raise InvalidArgument(
                "labels, low and high need one entry per dimension, and at least one; got "
                f"{len(self.labels)}, {len(self.low)} and {len(self.high)}"
            )
        self.labels = list(self.labels)
        self.low = [float(bound) for bound in self.low]
        self.high = [float(bound) for bound in self.high]
        for label, low, high in zip(self.labels, self.low, self.high, strict=True):
            if not low <= high:
                raise InvalidArgument(f'dimension "{label}" needs low <= high, got {low}, {high}')

    def __len__(self) -> int:
        return len(self.labels)


@dataclass
class ContinuousActionSpace(_BoundedDimensions):
    """Each actor gives one number per label. Values are clipped to ``low`` and ``high``."""

    # Declared again because hyperstate reads only a class's own annotations.
    labels: List[str]
    low: List[float]
    high: List[float]


@dataclass
class GlobalContinuousActionSpace(_BoundedDimensions):
    """The environment as a whole gives one number per label, clipped to ``low`` and ``high``."""

    labels: List[str]
    low: List[float]
    high: List[float]


ActionSpace = Union[
    CategoricalActionSpace,
    SelectEntityActionSpace,
    GlobalCategoricalActionSpace,
    ContinuousActionSpace,
    GlobalContinuousActionSpace,
]

CATEGORICAL_SPACES = (CategoricalActionSpace, GlobalCategoricalActionSpace)
CONTINUOUS_SPACES = (ContinuousActionSpace, GlobalContinuousActionSpace)
GLOBAL_SPACES = (GlobalCategoricalActionSpace, GlobalContinuousActionSpace)


def has_global_entity(obs_space: ObsSpace, action_space: Mapping[str, ActionSpace]) -> bool:
    """Whether batches end with a `__global__` type of one row per environment."""
    return len(obs_space.global_features) > 0 or any(
        isinstance(space, GLOBAL_SPACES) for space in action_space.values()
    )


def entity_types(obs_space: ObsSpace) -> Dict[str, Entity]:
    """The declared types, without the `__global__` that rogue-net adds to spaces it is given."""
    return {name: entity for name, entity in obs_space.entities.items() if name != GLOBAL_ENTITY}


def plain_obs_space(obs_space: ObsSpace) -> ObsSpace:
    """A deep copy whose types and features are named by plain strings."""
    space = deepcopy(obs_space)
    space.entities = {plain_name(name): entity for name, entity in space.entities.items()}
    space.global_features = list(map(plain_name, space.global_features))
    for entity in space.entities.values():
        entity.features = list(map(plain_name, entity.features))
    return space


def plain_action_space(action_space: Mapping[str, ActionSpace]) -> Dict[str, ActionSpace]:
    """A deep copy whose actions are named by plain strings."""
    return {plain_name(name): deepcopy(space) for name, space in action_space.items()}


def layout_of(obs_space: ObsSpace) -> List[List[str]]:
    """A snapshot of a space that, unlike `==` on spaces, also compares the order of the types."""
    layout = []
    for name, entity in obs_space.entities.items():
        layout.append([name, *entity.features])
    layout.append([*obs_space.global_features])
    return layout
