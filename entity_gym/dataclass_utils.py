"""Spaces and features from dataclasses."""

import struct
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from enum import EnumMeta, Flag
from functools import lru_cache
from operator import attrgetter
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from entity_gym.env._internal import ENTITY_HINTS, entity_types, float_array
from entity_gym.env.environment import Entity, Grid, ObsSpace
from entity_gym.errors import InvalidArgument, InvalidObservation

__all__ = ["extract_features", "obs_space_from_dataclasses"]

_Reader = Callable[[Any], Any]


def obs_space_from_dataclasses(
    *dss: type, grids: dict[str, Grid] | None = None, bounds: Sequence[float] | None = None
) -> ObsSpace:
    """One entity type per class, with one feature per field that does not start with ``_``.

    An ``Enum`` field ``kind`` becomes the one-hot features ``kind.MEMBER``, and a fixed-size tuple
    ``pos`` the features ``pos.0``, ``pos.1`` and so on. An ``IntEnum`` is a number, and stays one
    feature.

    A class states its hints in an attribute without an annotation, as in ``hints = {"position":
    ["x", "y"]}``. A hint may name a tuple by its field, and give an ``IntEnum`` as labels.
    """
    entities = {}
    for cls in dss:
        if not (isinstance(cls, type) and is_dataclass(cls)):
            raise InvalidArgument(f"{cls!r} is not a dataclass")
        if cls.__name__ in entities:
            raise InvalidArgument(f'two classes are named "{cls.__name__}"')
        entities[cls.__name__] = _entity_of(cls)
    return ObsSpace([], entities, grids, bounds)


def _entity_of(cls: type) -> Entity:
    features, stated = list(_readers(cls)), getattr(cls, "hints", None)
    # A class for 0.1.10 may have an attribute of this name for another purpose.
    if not (isinstance(stated, dict) and stated.keys() & set(ENTITY_HINTS)):
        return Entity(features)
    try:
        return Entity(features, **{k: _hint(k, value, features) for k, value in stated.items()})
    except InvalidArgument as error:
        raise InvalidArgument(f"{cls.__name__}: {error}") from None


def _hint(hint: str, value: Any, features: list[str]) -> Any:
    if hint not in ENTITY_HINTS:
        raise InvalidArgument(f'there is no hint "{hint}"; the hints are {list(ENTITY_HINTS)}')
    if hint == "categories" and isinstance(value, Mapping):
        return {name: _labels(labels) for name, labels in value.items()}
    if hint != "anchor" and isinstance(value, str) and f"{value}.0" in features:
        return [name for name in features if name.startswith(f"{value}.")]
    return value


def _labels(given: Any) -> Any:
    if not isinstance(given, EnumMeta):
        return given
    members: list[Any] = list(given)
    if set(members) != set(range(len(members))):
        raise InvalidArgument(f"as categories, {given.__name__} must be an IntEnum from 0 upwards")
    return [member.name for member in sorted(members)]


def extract_features(
    entities: Mapping[str, Sequence[Any]], obs_filter: ObsSpace
) -> dict[str, NDArray[np.float32]]:
    """Read the features that ``obs_filter`` lists from each type's objects, as float32 rows."""
    features = {}
    for name, entity in entity_types(obs_filter).items():
        objects, names = entities.get(name, ()), tuple(entity.features)
        try:
            values = [read(obj) for obj in objects for read in _row_readers(obj.__class__, names)]
            features[name] = float_array(values).reshape(len(objects), len(names))
        except (AttributeError, IndexError, TypeError, struct.error) as error:
            raise InvalidObservation(
                f'type "{name}" needs a number for each of {list(names)}: {error}'
            ) from error
    return features


@lru_cache(maxsize=1024)
def _row_readers(cls: type, features: tuple[str, ...]) -> list[_Reader]:
    readers = _readers(cls) if is_dataclass(cls) else {}
    return [readers.get(name) or attrgetter(name) for name in features]


def _readers(cls: type) -> dict[str, _Reader]:
    readers: dict[str, _Reader] = {}
    for field in fields(cls):
        if not field.name.startswith("_"):
            readers |= _expand(field.name, _resolve(cls, field.type), attrgetter(field.name))
    return readers


def _resolve(cls: type, annotation: Any) -> Any:
    """The type behind an annotation, which `from __future__ import annotations` leaves as text."""
    holder = type("Holder", (), {"__annotations__": {"field": annotation}})
    for owner in cls.__mro__:
        try:
            module = vars(sys.modules[owner.__module__])
            return get_type_hints(holder, dict(vars(owner)), module)["field"]
        except (KeyError, NameError, TypeError):
            continue
    return annotation  # Read as one number; anything else is refused when it is read.


def _expand(name: str, kind: Any, read: _Reader) -> dict[str, _Reader]:
    if get_origin(kind) is tuple:
        parts = get_args(kind)
        if ... in parts:
            return {name: read}  # Refused when it is read, as any other value that is no number.
        readers: dict[str, _Reader] = {}
        for index, part in enumerate(parts):
            readers |= _expand(f"{name}.{index}", part, _element(name, read, index, len(parts)))
        return readers
    is_enum = isinstance(kind, EnumMeta) and not issubclass(kind, int | float)
    if is_enum:
        return {f"{name}.{member.name}": _is_member(name, read, member) for member in kind}
    return {name: read}


def _element(name: str, read: _Reader, index: int, size: int) -> _Reader:
    def element(obj: Any) -> Any:
        values = read(obj)
        if len(values) != size:
            raise TypeError(f'"{name}" must have {size} elements, got {values!r}')
        return values[index]

    return element


def _is_member(name: str, read: _Reader, member: Any) -> _Reader:
    def is_member(obj: Any) -> bool:
        value = read(obj)
        if not isinstance(value, type(member)):
            raise TypeError(f'"{name}" must be a {type(member).__name__}, got {value!r}')
        return member in value if isinstance(value, Flag) else value is member

    return is_member
