"""The memory that a library writes a batch to, which the batch then keeps without a copy."""

from ctypes import addressof, c_int64, c_void_p
from itertools import accumulate
from math import prod
from operator import le
from sys import getrefcount
from typing import Any

import numpy as np

from entity_gym.errors import NativeError
from entity_gym.native._description import Description
from entity_gym.native._library import NEEDS_ROOM, Handle
from entity_gym.native._positions import OutcomeBuffers, Positions
from entity_gym.ragged._internal import Array

_ALIGNMENT = 64
# A caller usually holds two batches, and the library reads one of them.
_KEPT_ARENAS = 4


class _Block:
    """Memory for some of the buffers. `forms` has the shape and dtype of each, by its number."""

    __slots__ = ("_idle_references", "_memory")

    def __init__(self, forms: dict[int, Any], views: list[Array], pointers: Any) -> None:
        sizes = [prod(shape) * dtype.itemsize for shape, dtype in forms.values()]
        *offsets, total = accumulate((size + -size % _ALIGNMENT for size in sizes), initial=0)
        self._memory = np.empty(total + _ALIGNMENT, np.uint8)
        address = self._memory.ctypes.data
        start = -address % _ALIGNMENT
        for (number, (shape, dtype)), offset in zip(forms.items(), offsets, strict=True):
            views[number] = np.ndarray(shape, dtype, self._memory, start + offset)
            pointers[number] = address + start + offset
        self._idle_references = getrefcount(self._memory)

    def is_idle(self) -> bool:
        """Whether every slice of its views is gone."""
        return getrefcount(self._memory) == self._idle_references


class Arena:
    """The buffers of one batch. Trainers keep rewards and flags for long, so those lie apart, where
    they do not keep the entities' memory from being used again."""

    def __init__(self, forms: list[Any], capacities: list[int], sizes: Array, metrics: Array):
        shapes = [
            ((rows, *row), np.dtype(t)) for (t, row), rows in zip(forms, capacities, strict=True)
        ]
        entity_forms = dict(enumerate(shapes))
        self._outcome_forms = {
            number: entity_forms.pop(number)
            for first in (0, len(forms) // 2)  # The batch, and its `final`.
            for number in range(first, first + len(OutcomeBuffers._fields))
        }
        #: Each buffer at its full capacity. Hand out only slices, which count as references.
        self.views: list[Any] = [None] * len(forms)
        self._pointers = (c_void_p * len(forms))()
        self._capacities = (c_int64 * len(forms))(*capacities)
        self.entities = _Block(entity_forms, self.views, self._pointers)
        self.renew_outcomes()
        tables = addressof(self._pointers), addressof(self._capacities)
        self._output = (c_void_p * 4)(*tables, sizes.ctypes.data, metrics.ctypes.data)
        #: That of its `eg_abi_output`.
        self.address = addressof(self._output)

    def renew_outcomes(self) -> None:
        self.outcomes = _Block(self._outcome_forms, self.views, self._pointers)


class Buffers:
    """Runs the calls that give a batch. Fresh memory costs a page fault per 4 KiB, which takes
    longer than stepping the games that fill it, so idle arenas are used again."""

    def __init__(self, handle: Handle, game: Description) -> None:
        self._handle = handle
        self._forms = Positions(game).row_forms * 2  # The batch, then `final`.
        self._sizes = np.zeros(len(self._forms), np.int64)
        #: Count, sum, min and max of each metric, for the batch and for `final`.
        self.metrics = np.zeros((2, len(game.metrics), 4))
        self.start_over()
        #: The last batch, which the library reads in the next step, and its rows per buffer.
        self.shown = self._new_arena()
        self.sizes: list[int] = []

    def start_over(self) -> None:
        """Forget how much room earlier batches needed."""
        self._lay_out([0] * len(self._forms))

    def fill(self, function: str, *arguments: Any, allow: int = NEEDS_ROOM) -> bool:
        """Call the library with an arena. False means that it refused the actions."""
        for arena in self._arenas:
            if arena is not self.shown and arena.entities.is_idle():
                if not arena.outcomes.is_idle():
                    arena.renew_outcomes()
                break
        else:
            arena = self._new_arena()
        status = self._handle.call(function, *arguments, arena.address, allow=allow)
        if status > NEEDS_ROOM:
            return False
        sizes = self._sizes.tolist()
        if status == NEEDS_ROOM:
            arena = self._move_to_larger(sizes)
            sizes = self._sizes.tolist()
        if not all(map(le, sizes, self._capacities)) or min(sizes) < -1:
            raise self._overrun(sizes)
        self.shown, self.sizes = arena, sizes
        return True

    def _move_to_larger(self, sizes: list[int]) -> Arena:
        """The caller still holds the arena that the library copies from."""
        pairs = zip(sizes, self._capacities, strict=True)
        # All that are nearly full grow, so that they do not each take a turn.
        self._lay_out(
            [room if rows * 1.1 <= room else rows + rows // 4 + 8 for rows, room in pairs]
        )
        arena = self._new_arena()
        self._handle.call("collect", arena.address)
        return arena

    def _lay_out(self, capacities: list[int]) -> None:
        self._capacities = capacities
        self._arenas: list[Arena] = []

    def _new_arena(self) -> Arena:
        arena = Arena(self._forms, self._capacities, self._sizes, self.metrics)
        self._arenas = [*self._arenas[1 - _KEPT_ARENAS :], arena]
        return arena

    def _overrun(self, sizes: list[int]) -> NativeError:
        rooms = self._capacities
        buffer = next(i for i, rows in enumerate(sizes) if not -1 <= rows <= rooms[i])
        return NativeError(
            f'"{self._handle.path}" reports {sizes[buffer]} rows in buffer {buffer}, which has '
            f"room for {rooms[buffer]}"
        )
