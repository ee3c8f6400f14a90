"""Shared memory that grows.

An arena is a mapped file that has no name, so the system frees it when its last user is gone,
however that happens.
"""

import mmap
import os
import tempfile
from multiprocessing.connection import Connection

AVAILABLE = os.name == "posix"
_MEMORY_FOLDER = "/dev/shm"
_SMALLEST = 1 << 16


def create_file() -> Connection:
    """A new arena's file. As a `Connection`, multiprocessing can hand it to a new process."""
    folder = _MEMORY_FOLDER if os.path.isdir(_MEMORY_FOLDER) else None
    with tempfile.TemporaryFile(dir=folder) as file:
        return Connection(os.dup(file.fileno()))


class Arena:
    """One process's view of an arena. The two sides take turns, and either may grow it."""

    def __init__(self, file: Connection) -> None:
        self._file = file
        self._map: mmap.mmap | None = None

    def write(self, data: bytes) -> None:
        """Put the data at the start. Raises OSError if the system has no room."""
        size, memory = len(data), self._map
        if memory is None or len(memory) < size:
            reserved = os.fstat(self._file.fileno()).st_size
            if reserved < size:
                self._reserve(reserved, max(size + size // 2, _SMALLEST))
            memory = self._remap()
        memory[:size] = data

    def for_reading(self, size: int) -> mmap.mmap:
        """At least `size` bytes, which the other side has written."""
        return self._map if self._map is not None and len(self._map) >= size else self._remap()

    def close(self) -> None:
        self._map = None
        self._file.close()

    def _reserve(self, start: int, end: int) -> None:
        # Writing takes the pages now. Touching a page that the system cannot supply is a SIGBUS.
        zeros, position = bytes(_SMALLEST), start
        try:
            while position < end:
                position += os.pwrite(self._file.fileno(), zeros, position)
        except OSError:
            os.ftruncate(self._file.fileno(), start)
            raise

    def _remap(self) -> mmap.mmap:
        self._map = mmap.mmap(self._file.fileno(), 0)
        return self._map
