"""Make workers wake up on different cores. Only Linux has the means, and only Linux needs them.

Linux tends to wake a process on the core of the one that wrote to it. The workers then queue on
the parent's core, ahead of the parent, while other cores stay idle.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress


def usable_cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def let_the_waker_finish() -> None:
    """From now on, waking this process does not take the core from the one that woke it."""
    if sys.platform == "linux":
        with suppress(OSError):
            if os.sched_getscheduler(0) == os.SCHED_OTHER:
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


@contextmanager
def asleep_on_core(number: int) -> Iterator[None]:
    """Only the wait is pinned. While it works, the system may move a worker as it sees fit."""
    cores: list[int] = []
    if sys.platform == "linux":
        cores = sorted(os.sched_getaffinity(0))
        with suppress(OSError):
            os.sched_setaffinity(0, [cores[number % len(cores)]])
    try:
        yield
    finally:
        if sys.platform == "linux":
            with suppress(OSError):
                os.sched_setaffinity(0, cores)
