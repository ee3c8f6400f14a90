"""The bytes of a trace, on disk or in memory."""

import os
import stat
import threading
import weakref
from typing import Any

from entity_gym._util import open_movable
from entity_gym.errors import InvalidArgument, InvalidState


class MemorySource:
    name = "the data"
    status = None

    def __init__(self, data: bytes) -> None:
        self._data = bytes(data)
        self.size = len(self._data)

    def read(self, offset: int, size: int) -> bytes:
        return self._data[offset : offset + size]

    def close(self) -> None:
        """There is nothing to release."""


class FileSource:
    """A file that stays open, so it may be renamed. Threads and forked processes may share it."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.name = os.fspath(path)
        self._absolute = os.path.abspath(path)
        if not stat.S_ISREG(os.stat(path).st_mode):  # First, since opening a pipe would wait.
            raise InvalidArgument(f"{self.name} is not a regular file; use Trace.deserialize")
        self._file = open(self.name, "rb", opener=open_movable)  # noqa: SIM115
        self.close = weakref.finalize(self, self._file.close)
        self._lock = threading.RLock()  # Reentrant, since Ctrl-C can leave it held.
        self.status = os.fstat(self._file.fileno())
        self.size = self.status.st_size

    def read(self, offset: int, size: int) -> bytes:
        if self._file.closed:
            raise InvalidState(f"the trace {self.name} is closed; load it again")
        if hasattr(os, "pread"):
            return os.pread(self._file.fileno(), size, offset)
        with self._lock:
            self._file.seek(offset)
            return self._file.read(size)

    def __reduce__(self) -> tuple[Any, ...]:
        return FileSource, (self._absolute,)


Source = MemorySource | FileSource
