"""Move what `setup` left for the games to a device: the shared memory, and each text and data."""

import ctypes
from itertools import accumulate

import numpy as np
import torch

from entity_gym.errors import NativeError
from entity_gym.native._internal import Handle
from entity_gym.ragged._internal import Array

_ALIGNMENT = 64


class SharedImage:
    """All regions in one block. The shared memory may hold pointers into any of them.

    C does not say which words are pointers. So `setup` runs twice, in two copies of the library
    and thus at other addresses, and a pointer is a word that moves along with a region.
    """

    def __init__(self, handle: Handle, twin: Handle, name: str) -> None:
        (shared, regions), (twin_shared, twin_regions) = handle.regions(), twin.regions()
        sizes = [size for _, size in regions]
        if sizes != [size for _, size in twin_regions]:
            raise NativeError(f'the setup of "{name}" asks for other memory each time it runs')
        *offsets, total = accumulate((size + -size % _ALIGNMENT for size in sizes), initial=0)
        self._block = np.zeros(total, np.uint8)
        for (start, size), offset in zip(regions, offsets, strict=True):
            ctypes.memmove(self._block.ctypes.data + offset, start, size)
        #: Where the shared memory lies in the block, if there is any.
        self._shared: int | None = None
        #: The words of the block that are pointers. Until a copy is made, they hold offsets in it.
        self._pointers = np.zeros(0, np.int64)
        if not shared:
            return

        own = [start for start, _ in regions].index(shared)
        self._shared = offsets[own]
        words, twin_words = _words(shared, sizes[own]), _words(twin_shared, sizes[own])
        moved = np.zeros(len(words), np.bool_)
        in_block = self._block.view(np.int64)[offsets[own] // 8 :][: len(words)]
        for (start, size), (twin_start, _), offset in zip(
            regions, twin_regions, offsets, strict=True
        ):
            inside = (start <= words) & (words <= start + size)  # A pointer may mark the end.
            inside &= twin_words - twin_start == words - start
            in_block[inside] = words[inside] - start + offset
            moved |= inside
        self._pointers = moved.nonzero()[0] + offsets[own] // 8
        if (stray := ~moved & (words != twin_words)).any():
            raise NativeError(
                f'"{name}" cannot run on a GPU: the 8 bytes from {8 * stray.argmax()} of its '
                "shared memory differ each time setup runs. They are random or uninitialized, or "
                "they hold a pointer that cannot be moved there. Only aligned pointers into "
                "eg_shared, eg_data and eg_text can be; copy other tables into the shared memory"
            )

    @property
    def size(self) -> int:
        return len(self._block)

    def copy_to(self, memory: torch.Tensor) -> int:
        """Fill `size` bytes on a device, and return the address for `game->shared` there."""
        block = self._block.copy()
        block.view(np.int64)[self._pointers] += memory.data_ptr()
        memory.copy_(torch.from_numpy(block))
        return 0 if self._shared is None else memory.data_ptr() + self._shared


def _words(address: int, size: int) -> Array:
    return np.frombuffer(ctypes.string_at(address, size) + bytes(-size % 8), np.int64)
