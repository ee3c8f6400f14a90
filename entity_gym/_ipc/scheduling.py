"""What the system's scheduler needs to know about workers. Only Linux has the means."""

import os
import sys
from contextlib import suppress


def usable_cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def let_the_waker_finish() -> None:
    """From now on, waking this process does not take the core from the one that woke it.

    Linux tends to wake a process on the core of the one that wrote to it. The first worker would
    then hold up the parent, which has not yet written to the others.
    """
    if sys.platform == "linux":
        with suppress(OSError):
            if os.sched_getscheduler(0) == os.SCHED_OTHER:
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
