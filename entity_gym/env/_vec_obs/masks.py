"""Who acts in each environment of a batch."""

from dataclasses import dataclass, fields
from typing import Any, TypeAlias, TypeVar

import numpy as np

from entity_gym.ragged import RaggedBufferBool, RaggedBufferI64
from entity_gym.ragged._internal import Ints, empty_like, lengths_of, wrap_bool

Mask = TypeVar("Mask", bound="_VecMask")


def all_true(lengths: Ints, width: int = 1) -> RaggedBufferBool:
    return wrap_bool(np.ones((lengths.sum(), width), np.bool_), lengths)


@dataclass
class _VecMask:
    actors: RaggedBufferI64

    def __getitem__(self: Mask, i: Any) -> Mask:
        return self._map(lambda buffer: buffer[i])

    def extend(self, other: Any) -> None:
        """Append the environments of ``other``. Where only one has a mask, the other allows all."""
        if type(other) is not type(self):
            raise TypeError(f"cannot extend a {type(self).__name__} by a {type(other).__name__}")
        other = other._clone()
        mine, theirs = getattr(self, "mask", None), getattr(other, "mask", None)
        if mine is None and theirs is not None:
            self._allow_all(theirs.size2())
        elif theirs is None and mine is not None:
            other._allow_all(mine.size2())
        # Last field first: only the mask can be refused, for its width.
        for field in reversed(fields(self)):
            if (buffer := getattr(self, field.name)) is not None:
                buffer.extend(getattr(other, field.name))

    def clear(self) -> None:
        """Remove all environments."""
        for field in fields(self):
            if (buffer := getattr(self, field.name)) is not None:
                buffer.clear()

    def _allow_all(self, width: int) -> None:
        raise NotImplementedError

    def _clone(self: Mask) -> Mask:
        return self._map(lambda buffer: buffer.clone())

    def _without_actors(self: Mask, sequences: int) -> Mask:
        return self._map(lambda buffer: empty_like(buffer, sequences))

    def _map(self: Mask, function: Any) -> Mask:
        buffers = [getattr(self, field.name) for field in fields(self)]
        mapped: list[Any] = [None if buffer is None else function(buffer) for buffer in buffers]
        return type(self)(*mapped)


@dataclass
class VecCategoricalActionMask(_VecMask):
    """The actors of a categorical or global categorical action. Index it by environment.

    :param actors: Each actor's entity index within its environment; width 1.
    :param mask: One row of allowed choices per actor, or ``None`` if all are allowed.
    """

    mask: RaggedBufferBool | None

    def _allow_all(self, width: int) -> None:
        self.mask = all_true(lengths_of(self.actors), width)


@dataclass
class VecSelectEntityActionMask(_VecMask):
    """The actors and actees of a select-entity action. Index it by environment.

    :param actors: Each actor's entity index within its environment; width 1.
    :param actees: Each actee's entity index. An environment with no actors has no actees.
    :param mask: ``None``, or actors x actees rows of width 1 per environment, actor by actor.
    """

    actees: RaggedBufferI64
    mask: RaggedBufferBool | None = None

    def _allow_all(self, width: int) -> None:
        self.mask = all_true(lengths_of(self.actors) * lengths_of(self.actees), width)


@dataclass
class VecContinuousActionMask(_VecMask):
    """The actors of a continuous or global continuous action. Index it by environment.

    :param actors: Each actor's entity index within its environment; width 1.
    """


VecActionMask: TypeAlias = (
    VecCategoricalActionMask | VecSelectEntityActionMask | VecContinuousActionMask
)
