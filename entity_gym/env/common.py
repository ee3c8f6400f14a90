"""Aliases shared by the whole API."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from numpy.typing import NDArray

__all__ = ["ActionName", "EntityID", "EntityName", "Features"]

#: One row of numbers per entity.
Features: TypeAlias = NDArray[Any] | Sequence[Sequence[float]]
#: Any hashable value.
EntityID: TypeAlias = Any
#: The name of an entity type.
EntityName: TypeAlias = str
#: The name of an action.
ActionName: TypeAlias = str
