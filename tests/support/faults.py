"""A game that fails on demand, and ways to watch processes."""

import os
import time
from pathlib import Path

import pytest

from tests.support.batches import choices
from tests.support.games import Counter

CARRY_ON, RAISE, STALL = range(3)
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals, limits or fork")


class Fragile(Counter):
    """Its choice says what to do. A stall lasts until the file `gate` exists. B shows its pid."""

    def __init__(self, gate="never"):
        super().__init__(length=10**6)
        self.gate = Path(gate)

    def act(self, actions):
        [choice] = actions["Move"].indices
        if choice == RAISE:
            raise ZeroDivisionError("the game broke")
        while choice == STALL and not self.gate.exists():
            time.sleep(0.005)
        return super().act(actions)

    def observe(self):
        shown = super().observe()
        shown.features["B"] = [[os.getpid()]]
        return shown


def orders(*each):
    return {"Move": choices(*[[order] for order in each])}


def pids(batch):
    return batch.features["B"].as_array().astype(int).ravel().tolist()


def steps(batch):
    return batch.features["A"].as_array()[:, 0].tolist()


def is_running(pid):
    if os.name == "nt":  # There, `os.kill` cannot merely ask.
        import _winapi

        try:
            handle = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, pid)
        except OSError:
            return False
        state = _winapi.WaitForSingleObject(handle, 0)
        _winapi.CloseHandle(handle)
        return state == _winapi.WAIT_TIMEOUT
    try:
        os.kill(pid, 0)
        return ") Z" not in Path(f"/proc/{pid}/stat").read_text()
    except ProcessLookupError:
        return False
    except FileNotFoundError:
        return not Path("/proc/self").exists()


def all_exit(processes, seconds=30):
    deadline = time.monotonic() + seconds
    while any(map(is_running, processes)) and time.monotonic() < deadline:
        time.sleep(0.02)
    return not any(map(is_running, processes))
