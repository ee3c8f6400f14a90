"""Run code with little memory and time to spare."""

import subprocess
import sys

import pytest

from tests.support.cluster import ROOT

needs_memory_cap = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and RLIMIT_AS")
_SCRIPT = """
import resource, sys, time
exec(sys.argv[1])
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (200 << 20),) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + 10,) * 2)
for statement in sys.argv[2:]:
    try:
        exec(statement)
        print("no error")
    except Exception as error:
        print(f"{type(error).__name__}: {error}")
"""


def errors_under_a_cap(setup, statements):
    """After `setup`, the statements share 200 MB and 10 seconds of the processor."""
    command = [sys.executable, "-c", _SCRIPT, setup, *statements]
    return subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
