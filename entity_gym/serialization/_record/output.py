"""The file that a recorder writes to. It never loses older data, and ends with a whole record."""

import os
from contextlib import ExitStack, suppress

from entity_gym._util import open_locked, set_aside


class Output:
    """A locked file, open for unbuffered appends. Once a write fails, all later writes raise.

    :param append: Go on after what the file holds, instead of setting that aside.
    """

    def __init__(self, path: str, append: bool) -> None:
        self.path = path
        self.failure: OSError | None = None
        while True:
            if not append:
                set_aside(path)
            with ExitStack() as stack:
                self._file = open_locked(path, "ab", stack)
                self._regular = os.path.isfile(path)
                self.size = os.fstat(self._file.fileno()).st_size if self._regular else 0
                if append or not self.size:  # Or another recorder has come and gone meanwhile.
                    self._cleanup = stack.pop_all()
                    return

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
