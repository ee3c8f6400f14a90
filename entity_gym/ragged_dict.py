"""Dicts of ragged buffers that grow together, as in a rollout buffer."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from entity_gym.env._internal import VisibleFlags, all_true
from entity_gym.env.vec_env import VecActionMask
from entity_gym.ragged._internal import AnyBuffer, Ints, empty_like, lengths_of

__all__ = ["RaggedActionDict", "RaggedBatchDict"]

ScalarType = TypeVar("ScalarType", bound=np.generic)


@dataclass
class RaggedBatchDict(Generic[ScalarType]):
    """Buffers by name that stay aligned: a name that a batch lacks gets empty sequences.

    Extended by a batch's ``visible``, it gets all-true flags instead.

    :param rb_cls: The class of the buffers.
    """

    rb_cls: type[AnyBuffer]
    buffers: dict[str, AnyBuffer] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # The entity counts so far of the types that have had no `visible` flags yet.
        self._unflagged: dict[str, list[Ints]] = {}

    def extend(self, batch: Mapping[str, AnyBuffer]) -> None:
        """Append a copy of each buffer."""
        if isinstance(batch, VisibleFlags) and hasattr(batch, "features"):
            batch = self._with_all_flags(batch)
        before = max((buffer.size0() for buffer in self.buffers.values()), default=0)
        added = max((buffer.size0() for buffer in batch.values()), default=0)
        for name, buffer in batch.items():
            if name not in self.buffers:
                self.buffers[name] = empty_like(buffer, before)
            self.buffers[name].extend(buffer)
        for name, buffer in self.buffers.items():
            if name not in batch:
                buffer.extend(empty_like(buffer, added))

    def clear(self) -> None:
        """Remove all sequences, and keep the names."""
        self._unflagged.clear()
        for buffer in self.buffers.values():
            buffer.clear()

    def __getitem__(self, index: NDArray[np.int64]) -> dict[str, AnyBuffer]:
        return {name: buffer[index] for name, buffer in self.buffers.items()}

    def _with_all_flags(self, visible: VisibleFlags) -> dict[str, AnyBuffer]:
        flags: dict[str, Any] = dict(visible)
        for name, features in visible.features.items():
            if name in flags:
                if name in self._unflagged:
                    self.buffers[name] = all_true(np.concatenate(self._unflagged.pop(name)))
            elif name in self.buffers:
                flags[name] = all_true(lengths_of(features))
            else:
                self._unflagged.setdefault(name, []).append(lengths_of(features))
        return flags


@dataclass
class RaggedActionDict:
    """Action masks by name that stay aligned: an action that a batch lacks gets no actors."""

    buffers: dict[str, VecActionMask] = field(default_factory=dict)

    def extend(self, batch: Mapping[str, VecActionMask]) -> None:
        """Append a copy of each mask."""
        before = max((mask.actors.size0() for mask in self.buffers.values()), default=0)
        added = max((mask.actors.size0() for mask in batch.values()), default=0)
        for name, mask in batch.items():
            if name not in self.buffers:
                self.buffers[name] = mask._without_actors(before)
            self.buffers[name].extend(mask)
        for name, mask in self.buffers.items():
            if name not in batch:
                mask.extend(mask._without_actors(added))

    def clear(self) -> None:
        """Remove all sequences, and keep the names."""
        for mask in self.buffers.values():
            mask.clear()

    def __getitem__(self, index: NDArray[np.int64]) -> dict[str, VecActionMask]:
        return {name: mask[index] for name, mask in self.buffers.items()}
