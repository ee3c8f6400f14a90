"""The file that a recorder writes to. It never loses older data, and ends with a whole record."""

import os
import warnings
from contextlib import ExitStack, suppress
from itertools import count

from entity_gym._util import try_lock
from entity_gym.errors import InvalidState


def holds_data(path: str) -> bool:
    return os.path.isfile(path) and os.path.getsize(path) > 0


def set_aside(path: str) -> None:
    """Move a file that holds data to the first free name of PATH.1, PATH.2 and so on."""
    if holds_data(path):
        free = next(name for n in count(1) if not os.path.lexists(name := f"{path}.{n}"))
        os.rename(path, free)
        message = f"{path} held data, which is now in {free}"
        warnings.warn(message, RuntimeWarning, stacklevel=5)


class Output:
    """A locked file, open for unbuffered appends. Once a write fails, all later writes raise."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.failure: OSError | None = None
        with ExitStack() as stack:
            self._file = stack.enter_context(open(path, "ab", buffering=0))
            self._regular = os.path.isfile(path)
            if self._regular and not try_lock(self._file.fileno(), stack):
                raise InvalidState(f"another recorder is writing to {path}")
            self.size = os.fstat(self._file.fileno()).st_size
            self._cleanup = stack.pop_all()

    def write(self, record: bytes) -> None:
        if self.failure is None:
            try:
                rest = memoryview(record)
                while rest:
                    rest = rest[self._file.write(rest) :]
                self.size += len(record)
                return
            except BaseException as error:
                with suppress(OSError):
                    self.cut_to(self.size)
                if not isinstance(error, OSError):
                    raise
                reason = f"{error.strerror}; the trace is readable up to offset {self.size}"
                self.failure = OSError(error.errno, reason, self.path)
        raise self.failure

    def cut_to(self, size: int) -> None:
        if self._regular:
            self._file.truncate(size)
            self.size = size

    def close(self) -> None:
        self._cleanup.close()
