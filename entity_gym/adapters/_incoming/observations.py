"""Observations of a Gymnasium space as global features, entities and grids."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import iterate

from entity_gym.adapters._incoming.meanings import Meanings, Rows
from entity_gym.adapters._incoming.parts import (
    DISCRETE,
    Part,
    choices_of,
    element_names,
    parts_of,
    require_distinct,
    without_dots,
)
from entity_gym.env import Entity, Grid, Observation, ObsSpace
from entity_gym.errors import InvalidArgument, InvalidObservation
from entity_gym.ragged._internal import Array

_FIXED_SIZE = spaces.Box, spaces.MultiBinary, *DISCRETE
_FLOAT32 = np.dtype(np.float32)


class ObservationTranslator:
    """Its observations share no memory with the environment, which may reuse its arrays.

    :param skipped: A key of a `Dict` that is not to be shown.
    :param owner: Starts every name, to tell these from those of another agent.
    """

    def __init__(
        self,
        space: spaces.Space[Any],
        structured: bool,
        meanings: Meanings,
        skipped: str | None = None,
        owner: str = "",
    ) -> None:
        numbers = []
        self._entities: list[_Table | _Sequence] = []
        self._grids: list[_Cells] = []
        for part in parts_of(f"{owner}obs", space):
            axes = len(part.space.shape) if isinstance(part.space, spaces.Box) else None
            if part.keys[:1] == (skipped,):
                continue
            if structured and axes == 2:
                name = _name_of(part, owner)
                plain = Rows(name, Entity(element_names(name, part.space.shape[1:])))
                self._entities += [_Table(part, each) for each in meanings.types(part) or [plain]]
            elif structured and axes == 3:
                self._grids.append(_Cells(_name_of(part, owner), part, meanings))
            elif structured and isinstance(part.space, spaces.Sequence):
                self._entities.append(_Sequence(_name_of(part, owner), part))
            else:
                numbers.append(part)
        self._globals = _Numbers(numbers, structured)
        for named in (self._entities, self._grids):
            require_distinct([each.name for each in named], space)

    def obs_space(self) -> ObsSpace:
        sizes = {(each.grid.width, each.grid.height) for each in self._grids}
        bounds = None
        if len(sizes) == 1 and not self._entities:
            [(width, height)] = sizes
            bounds = [-0.5, height - 0.5, width - 0.5, -0.5]  # As in an image, row 0 is on top.
        entities = {each.name: each.entity for each in self._entities}
        grids = {each.name: each.grid for each in self._grids}
        return ObsSpace(list(self._globals.names), entities, grids, bounds)

    def blank_grids(self) -> dict[str, Array]:
        return {each.name: np.zeros(each.grid.shape, each.dtype) for each in self._grids}

    def translate(self, value: Any, reward: Any, terminated: Any, truncated: Any) -> Observation:
        """An observation that asks for no action yet."""
        grids = {}
        for cells in self._grids:
            grids[cells.name] = cells.read(value)
        obs = Observation(done=False, reward=float(reward), grids=grids)
        if terminated or truncated:
            obs.done, obs.truncated = True, not terminated
        if self._globals.parts:
            obs.global_features = self._globals.read(value)
        if self._entities:
            obs.features = {each.name: each.read(value) for each in self._entities}
        return obs

    def stack(self, values: list[Any]) -> tuple[Array, dict[str, Array], dict[str, Array]]:
        """The global features, entities and grids of many observations, each as one array.

        A `ValueError` says that they do not all have their space's shape, or that it has none.
        """
        entities = {each.name: each.stack(values) for each in self._entities}
        grids = {each.name: each.stack(values) for each in self._grids}
        return self._globals.stack(values), entities, grids


class _Numbers:
    """Parts of a fixed size as one row, with discrete ones one-hot."""

    def __init__(self, parts: Iterable[Part], structured: bool) -> None:
        self.parts: list[tuple[Part, int]] = []
        self.names: list[str] = []
        for part in parts:
            if not isinstance(part.space, _FIXED_SIZE):
                _leave_out(part, structured)
                continue
            names = element_names(part.path, part.space.shape or ())
            if isinstance(part.space, DISCRETE):
                choices = choices_of(part.path, part.space)
                names = [f"{name}={value}" for name, values in choices for value in values]
            self.parts.append((part, len(names)))
            self.names += names

    def read(self, whole: Any) -> Array:
        pieces = [_flattened(part, size, part.within(whole)) for part, size in self.parts]
        return np.concatenate(pieces or [()], dtype=_FLOAT32)

    def stack(self, wholes: list[Any]) -> Array:
        if not self.parts:
            return np.empty((len(wholes), 0), _FLOAT32)
        pieces = [
            np.array([_flattened(part, size, part.within(whole)) for whole in wholes])
            if isinstance(part.space, DISCRETE)
            else _stacked(part, wholes, part.space.dtype).reshape(len(wholes), size)
            for part, size in self.parts
        ]
        return np.concatenate(pieces, axis=1, dtype=_FLOAT32)


class _Table:
    """A 2-D `Box`, whose rows are entities."""

    def __init__(self, part: Part, known: Rows) -> None:
        self._part = part
        self.name, self.entity, self._rows, self._presence = known

    def read(self, whole: Any) -> Array:
        rows = np.array(self._part.within(whole), _FLOAT32)
        if rows.shape != self._part.space.shape:
            raise _wrong_shape(self._part, rows)
        rows = rows[self._rows]
        return rows if self._presence is None else rows[rows[:, self._presence] != 0]

    def stack(self, wholes: list[Any]) -> Array:
        if self._presence is not None:
            raise ValueError("the lengths vary")
        return np.ascontiguousarray(_stacked(self._part, wholes, _FLOAT32)[:, self._rows])


class _Sequence:
    """A `Sequence`, whose items are entities."""

    def __init__(self, name: str, part: Part) -> None:
        self.name, self._part = name, part
        item = part.space.feature_space
        self._numbers = _Numbers(parts_of(part.path, item), structured=True)
        # The keys of a `Dict` are names enough, and `x` and `y` then mean a position.
        start = "" if isinstance(item, spaces.Dict) else name
        own = len(part.path) + (not start)
        self.entity = Entity([start + each[own:] for each in self._numbers.names])

    def read(self, whole: Any) -> Array:
        items, space = self._part.within(whole), self._part.space
        if space.stack:
            items = iterate(space.stacked_feature_space, items)
        rows = [*map(self._numbers.read, items)]
        return np.array(rows, _FLOAT32).reshape(len(rows), len(self._numbers.names))

    def stack(self, wholes: list[Any]) -> Array:
        raise ValueError("the lengths vary")


class _Cells:
    """A 3-D `Box`, which is a grid."""

    def __init__(self, name: str, part: Part, meanings: Meanings) -> None:
        self.name, self._part, self._shape = name, part, part.space.shape
        self.dtype = part.space.dtype if part.space.dtype in (np.bool_, np.uint8) else _FLOAT32
        known = meanings.cells(part)
        self._axes = known.axes
        height, width, depth = (self._shape[axis] for axis in known.axes or range(3))
        channels = known.channels or element_names(name, (depth,))
        self.grid = Grid(channels, width, height, known.categories)

    def read(self, whole: Any) -> Array:
        cells = np.array(self._part.within(whole), self.dtype)
        if cells.shape != self._shape:
            raise _wrong_shape(self._part, cells)
        return cells if self._axes is None else cells.transpose(self._axes).copy()

    def stack(self, wholes: list[Any]) -> Array:
        cells = _stacked(self._part, wholes, self.dtype)
        if self._axes is None:
            return cells
        return cells.transpose(0, *(axis + 1 for axis in self._axes)).copy()


def _name_of(part: Part, owner: str) -> str:
    """For a type or a grid: its key, or its whole path if it has no key that is a word."""
    if part.keys and isinstance(part.keys[0], str):
        return without_dots(owner + ".".join(map(str, part.keys)))
    return without_dots(part.path)


def _leave_out(part: Part, structured: bool) -> None:
    what = f"{part.path}, a {type(part.space).__name__}"
    if not structured:
        raise InvalidArgument(
            f"cannot convert {what}; without structured=True, observations may be Box, Discrete, "
            "MultiDiscrete or MultiBinary, or a Dict or Tuple of those"
        )
    if isinstance(part.space, spaces.Graph | spaces.OneOf | spaces.Sequence):
        raise InvalidArgument(
            f"cannot convert {what}; a Graph, a OneOf or a Sequence within a Sequence needs a "
            "wrapper that turns it into a Box or a Sequence"
        )
    warnings.warn(f"{what}, has no numbers and is left out", RuntimeWarning, stacklevel=1)


def _flattened(part: Part, size: int, value: Any) -> Any:
    space = part.space
    if isinstance(space, DISCRETE):
        # `spaces.flatten` would set the wrong feature for a value out of range.
        sizes = space.n if isinstance(space, spaces.Discrete) else space.nvec
        offsets = np.asarray(value, np.int64) - space.start
        if np.count_nonzero((offsets < 0) | (offsets >= sizes)):
            raise InvalidObservation(f"{part.path} is {value!r}, which is outside {space}")
    numbers: Any = spaces.flatten(space, value)
    if len(numbers) != size:
        raise _wrong_shape(part, value)
    return numbers


def _stacked(part: Part, wholes: list[Any], dtype: Any) -> Array:
    array = np.array([*map(part.within, wholes)] if part.keys else wholes, dtype)
    if array.shape[1:] != part.space.shape:
        raise ValueError("the shape is not that of the space")
    return array


def _wrong_shape(part: Part, value: Any) -> InvalidObservation:
    return InvalidObservation(
        f"{part.path} has the shape {np.shape(value)}, which does not fit its space's "
        f"{part.space.shape}"
    )
