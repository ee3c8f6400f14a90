"""Write files without losing what they held, whatever other processes do meanwhile."""

import os
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import IO, TypeVar

from entity_gym.errors import InvalidState

T = TypeVar("T")

if sys.platform == "win32":
    from entity_gym._util._windows import lock, unlock
    from entity_gym._util._windows import open_movable as open_movable
else:
    import fcntl

    def open_movable(path: str, flags: int) -> int:
        """An `opener` for a file that may be renamed while it is open."""
        return os.open(path, flags, 0o666)

    def lock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def unlock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_UN)


def try_lock(descriptor: int, until: ExitStack) -> bool:
    """Lock an open file or folder until the stack closes. False if somebody else holds the lock.

    Some network file systems have no locks. There, this locks nothing.
    """
    with suppress(OSError):
        try:
            lock(descriptor)
        except BlockingIOError:
            return False
        # Closing the file is not enough while a forked worker still has it open.
        until.callback(unlock, descriptor)
    return True


def open_locked(path: str, mode: str, until: ExitStack) -> IO[bytes]:
    """Open a file, unbuffered. Until the stack closes, nobody can lock it or set it aside."""
    while True:
        with ExitStack() as stack:
            file = stack.enter_context(open(path, mode, buffering=0, opener=open_movable))
            if os.path.isfile(path) and not try_lock(file.fileno(), stack):
                raise InvalidState(
                    f"another recorder is writing to {path}; close it, or choose another file"
                )
            # Somebody may have moved the file before we had the lock.
            with suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(file.fileno()), os.stat(path)):
                    until.push(stack.pop_all())
                    return file


def holds_data(path: str) -> bool:
    try:
        return os.path.isfile(path) and os.path.getsize(path) > 0
    except FileNotFoundError:
        return False


def set_aside(path: str) -> None:
    """Move a file that holds data to the first free name of PATH.1, PATH.2 and so on."""
    if not holds_data(path):
        return
    with suppress(FileNotFoundError), ExitStack() as stack:
        open_locked(path, "rb", stack)
        if not holds_data(path):  # Somebody has set it aside, and started a new one.
            return
        free = next(name for n in count(1) if not os.path.lexists(name := f"{path}.{n}"))
        os.rename(path, free)
        warnings.warn(f"{path} held data, which is now in {free}", RuntimeWarning, stacklevel=5)


@contextmanager
def replacing(path: Path, patience: float = 0) -> Iterator[IO[bytes]]:
    """Open a temporary file that replaces `path` once it is completely on the disk."""
    partial = path.with_name(f"{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        patiently(lambda: partial.replace(path), patience)
    finally:
        partial.unlink(missing_ok=True)


def patiently(action: Callable[[], T], seconds: float) -> T:
    """Windows refuses to replace a file that is being read, or to read one that is being replaced.
    Try again for so many seconds."""
    deadline = time.monotonic() + seconds
    while sys.platform == "win32" and time.monotonic() < deadline:
        with suppress(PermissionError):
            return action()
        time.sleep(0.02)
    return action()
