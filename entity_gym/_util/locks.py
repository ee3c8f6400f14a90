"""Keep two processes from writing to the same file or folder.

Windows and some network file systems have no such locks. There, these functions lock nothing.
"""

import sys
from contextlib import ExitStack, suppress

if sys.platform != "win32":
    import fcntl


def try_lock(descriptor: int, until: ExitStack) -> bool:
    """Lock an open file or folder until the stack closes. False if somebody else holds the lock."""
    if sys.platform != "win32":
        with suppress(OSError):
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
            # Closing the file is not enough while a forked worker still has it open.
            until.callback(fcntl.flock, descriptor, fcntl.LOCK_UN)
    return True
