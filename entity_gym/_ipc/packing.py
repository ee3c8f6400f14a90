"""Lay named arrays out in one run of bytes."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Arrays: TypeAlias = Mapping[str, NDArray[Any]]
#: The name, dtype, shape and offset of each array.
Layout: TypeAlias = list[tuple[str, str, tuple[int, ...], int]]

_ALIGNMENT = 8


def plan(arrays: Arrays) -> tuple[Layout, int]:
    """Where each array goes, and the size of it all."""
    layout, size = [], 0
    for name, array in arrays.items():
        layout.append((name, array.dtype.str, array.shape, size))
        size += array.nbytes + -array.nbytes % _ALIGNMENT
    return layout, size


def write(arrays: Arrays, layout: Layout, memory: Any) -> None:
    for array, (_, _, _, offset) in zip(arrays.values(), layout, strict=True):
        if array.size:
            memory[offset : offset + array.nbytes] = array.tobytes()


def unpack(layout: Layout, memory: bytearray) -> dict[str, NDArray[Any]]:
    """Views of `memory`, which the caller gives up."""
    return {name: np.ndarray(shape, dtype, memory, at) for name, dtype, shape, at in layout}


def pack(arrays: Arrays) -> tuple[Layout, bytearray]:
    layout, size = plan(arrays)
    memory = bytearray(size)
    write(arrays, layout, memory)
    return layout, memory
