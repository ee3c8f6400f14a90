"""The bytes of a trace, on disk or in memory."""

import os
import stat
import threading
import weakref
from typing import Any

from entity_gym.errors import InvalidArgument


class MemorySource:
    name = "the data"

    def __init__(self, data: bytes) -> None:
        self._data = bytes(data)
        self.size = len(self._data)

    def read(self, offset: int, size: int) -> bytes:
        return self._data[offset : offset + size]


class FileSource:
    """A file that stays open, so it may be renamed. Threads and forked processes may share it."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.name = os.fspath(path)
        self._absolute = os.path.abspath(path)
        self._file = open(path, "rb")  # noqa: SIM115
        self.close = weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        status = os.fstat(self._file.fileno())
        if not stat.S_ISREG(status.st_mode):
            raise InvalidArgument(f"{self.name} is not a regular file; use Trace.deserialize")
        self.size = status.st_size

    def read(self, offset: int, size: int) -> bytes:
        if hasattr(os, "pread"):
            return os.pread(self._file.fileno(), size, offset)
        with self._lock:
            self._file.seek(offset)
            return self._file.read(size)

    def __reduce__(self) -> tuple[Any, ...]:
        return FileSource, (self._absolute,)


Source = MemorySource | FileSource
