"""Observation and action spaces.

enn-trainer stores these classes in checkpoints through hyperstate, which reads their runtime
annotations and understands only `List`, `Dict` and `Union`. So this module is exempt from the
linter's upgrade rules, and must not use `from __future__ import annotations`.

The fields that 0.1.10 lacks are keyword-only, so that a dataclass that extends a space can add
required fields. The constructors are written out, so that they still take them by position.
"""

from collections import abc
from copy import deepcopy
from dataclasses import dataclass, field, fields
from typing import Any, Dict, List, Mapping, Optional, Sequence, Tuple, Union

from entity_gym._util import EmptyDict, at_least, plain_name
from entity_gym.env._hints import check_anchors, checked_bounds, checked_categories, checked_names
from entity_gym.errors import InvalidArgument

GLOBAL_ENTITY = "__global__"
ENTITY_HINTS = ("position", "heading", "extent", "anchor", "categories")

_Categories = Optional[Mapping[str, Sequence[str]]]


def _repr_without_unset(space: Any) -> str:
    values = [(each, getattr(space, each.name)) for each in fields(space)]
    shown = [f"{each.name}={value!r}" for each, value in values if value or not each.kw_only]
    return f"{type(space).__qualname__}({', '.join(shown)})"


@dataclass(init=False, repr=False)
class Entity:
    """An entity type. Its hints change no batch, and ``==`` ignores them.

    :param features: The name of each feature; may be empty.
    :param position: The two features that hold the centre.
    :param heading: One feature in radians, from the x axis towards the y axis, or two that hold a
        direction.
    :param extent: The two features that hold half the width and half the height.
    :param anchor: A type. ``position`` is then an offset from that type's first entity.
    :param categories: For each feature that holds an index, the labels that it counts through.
    """

    features: List[str]
    position: Optional[List[str]] = field(default=None, compare=False, kw_only=True)
    heading: Optional[List[str]] = field(default=None, compare=False, kw_only=True)
    extent: Optional[List[str]] = field(default=None, compare=False, kw_only=True)
    anchor: Optional[str] = field(default=None, compare=False, kw_only=True)
    categories: Optional[Dict[str, List[str]]] = field(default=None, compare=False, kw_only=True)

    def __init__(
        self,
        features: List[str],
        position: Optional[Sequence[str]] = None,
        heading: Union[str, Sequence[str], None] = None,
        extent: Optional[Sequence[str]] = None,
        anchor: Optional[str] = None,
        categories: _Categories = None,
    ) -> None:
        self.features = features
        given = position, heading, extent, anchor, categories
        if any(hint is not None for hint in given):
            vars(self).update(zip(ENTITY_HINTS, given, strict=True))
            Entity.__post_init__(self)

    def __post_init__(self) -> None:
        if self.anchor is not None and not (isinstance(self.anchor, str) and self.position):
            raise InvalidArgument(
                f"anchor must name a type, and needs a position; got anchor={self.anchor!r} and "
                f"position={self.position!r}"
            )
        self.position = checked_names("position", self.position, self.features, 2)
        self.heading = checked_names("heading", self.heading, self.features, 1, 2)
        self.extent = checked_names("extent", self.extent, self.features, 2)
        self.anchor = plain_name(self.anchor) if self.position else None
        self.categories = checked_categories(self.categories, self.features)

    __repr__ = _repr_without_unset


@dataclass(init=False, repr=False)
class Grid:
    """A map of cells. An observation gives it as an array of ``(height, width, channels)``,
    in which ``array[y, x]`` is the cell whose centre is at ``x, y``.

    :param channels: The name of each value of a cell.
    :param categories: A hint: for each channel that holds an index, the labels.
    """

    channels: List[str]
    width: int
    height: int
    categories: Optional[Dict[str, List[str]]] = field(default=None, compare=False, kw_only=True)

    def __init__(
        self, channels: Sequence[str], width: int, height: int, categories: _Categories = None
    ) -> None:
        vars(self).update(channels=channels, width=width, height=height, categories=categories)
        Grid.__post_init__(self)

    def __post_init__(self) -> None:
        names = self.channels
        is_list = isinstance(names, list | tuple) and all(isinstance(n, str) for n in names)
        if not (is_list and 0 < len(names) == len(set(names))):
            raise InvalidArgument(f"channels must be a list of different names, got {names!r}")
        self.channels = list(map(plain_name, names))
        self.width = at_least(1, "width", self.width)
        self.height = at_least(1, "height", self.height)
        self.categories = checked_categories(self.categories, self.channels)

    @property
    def shape(self) -> Tuple[int, int, int]:
        """``(height, width, channels)``"""
        return self.height, self.width, len(self.channels)

    __repr__ = _repr_without_unset


@dataclass(init=False, repr=False)
class ObsSpace:
    """What an environment's observations hold.

    :param global_features: The names of the features that belong to no entity.
    :param entities: The entity types. Entities are indexed in this order.
    :param grids: The maps, by name.
    :param bounds: A hint: the edges of the world, as ``[left, bottom, right, top]``. If ``bottom``
        is the larger, y grows downwards in pictures.
    """

    global_features: List[str] = field(default_factory=list)
    entities: Dict[str, Entity] = field(default_factory=dict)
    grids: Dict[str, Grid] = field(default_factory=dict, kw_only=True)
    bounds: Optional[List[float]] = field(default=None, compare=False, kw_only=True)

    def __init__(
        self,
        global_features: Optional[List[str]] = None,
        entities: Optional[Dict[str, Entity]] = None,
        grids: Optional[Dict[str, Grid]] = None,
        bounds: Optional[Sequence[float]] = None,
    ) -> None:
        self.global_features = [] if global_features is None else global_features
        self.entities = {} if entities is None else entities
        self.grids = {} if grids is None else grids
        self.bounds = bounds  # type: ignore[assignment]
        self.__post_init__()

    def __post_init__(self) -> None:
        grids = self.grids
        if not (
            isinstance(grids, abc.Mapping) and all(isinstance(g, Grid) for g in grids.values())
        ):
            raise InvalidArgument(f"grids must map names to Grid objects, got {grids!r}")
        self.bounds = checked_bounds(self.bounds)
        if isinstance(self.entities, abc.Mapping):  # If not, a vectorizer will explain.
            if Grid in map(type, self.entities.values()):
                raise InvalidArgument("entities holds a Grid, which belongs in grids")
            check_anchors(self.entities)

    __repr__ = _repr_without_unset


ObsSpace.grids = EmptyDict("grids")  # type: ignore[assignment]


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


def plain_obs_space(obs_space: ObsSpace, hints_from: Optional[ObsSpace] = None) -> ObsSpace:
    """A deep copy whose names are plain strings, without the hints that edits have outdated.

    :param hints_from: The space that `obs_space` narrows. A filter need not repeat its hints.
    """
    space = deepcopy(obs_space)
    space.global_features = list(map(plain_name, space.global_features))
    space.entities = {plain_name(name): entity for name, entity in space.entities.items()}
    space.grids = {plain_name(name): grid for name, grid in space.grids.items()}
    if hints_from is not None:
        _take_hints(space, plain_obs_space(hints_from))
    for entity in space.entities.values():
        entity.features = list(map(plain_name, entity.features))
        Entity.__post_init__(entity)
    for grid in space.grids.values():
        Grid.__post_init__(grid)
    ObsSpace.__post_init__(space)
    for entity in space.entities.values():
        if entity.anchor is not None and entity.anchor not in space.entities:
            entity.position = entity.anchor = None
    return space


def _take_hints(space: ObsSpace, source: ObsSpace) -> None:
    space.bounds = source.bounds
    # New objects, since one may stand for several types.
    for name, entity in space.entities.items():
        hints = [getattr(source.entities.get(name), hint, None) for hint in ENTITY_HINTS]
        space.entities[name] = Entity(entity.features, *hints)
    for name, grid in space.grids.items():
        categories = source.grids[name].categories if name in source.grids else None
        space.grids[name] = Grid(grid.channels, grid.width, grid.height, categories)


def plain_action_space(action_space: Mapping[str, ActionSpace]) -> Dict[str, ActionSpace]:
    """A deep copy whose actions are named by plain strings."""
    return {plain_name(name): deepcopy(space) for name, space in action_space.items()}


def layout_of(obs_space: ObsSpace) -> List[List[Any]]:
    """A snapshot of a space that, unlike `==` on spaces, also compares the order of the types."""
    layout: List[List[Any]] = []
    for name, entity in obs_space.entities.items():
        layout.append([name, *entity.features])
    layout.append([*obs_space.global_features])
    for name, grid in obs_space.grids.items():
        layout.append([name, grid.width, grid.height, *grid.channels])
    return layout
