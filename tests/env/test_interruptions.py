"""Ctrl-C may come between any two lines."""

import sys
from itertools import count
from pathlib import Path

import pytest

import entity_gym
from entity_gym import make_vec
from entity_gym.env import AddMetricsWrapper
from entity_gym.serialization import SampleRecordingVecEnv
from tests.native.support import needs_compiler
from tests.support.batches import rollout

PACKAGE = str(Path(entity_gym.__file__).parent)


def is_interrupted(call, at):
    """Raise KeyboardInterrupt before the line of this number, among those that resizing runs."""
    lines = count()

    def trace(frame, event, _):
        name = frame.f_code.co_name
        if not (
            frame.f_code.co_filename.startswith(PACKAGE) and ("resize" in name or "after_" in name)
        ):
            return None
        if event == "line" and next(lines) == at:
            raise KeyboardInterrupt
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        call()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(before)
    return False


@pytest.mark.parametrize("size", [2, 5])
@pytest.mark.parametrize("backend", ["python", "numpy", pytest.param("c", marks=needs_compiler)])
def test_reset_works_after_an_interrupted_resize(backend, size, tmp_path):
    for line in count():
        games = AddMetricsWrapper(make_vec("MineSweeper", 3, backend=backend, seed=0))
        with SampleRecordingVecEnv(games, tmp_path / str(line)) as vec:
            vec.reset()
            if not is_interrupted(lambda: vec.resize(size), line):
                break
            vec.reseed(1)
            batches = rollout(vec, 2)
            assert len(vec) in (3, size)
            fresh = make_vec("MineSweeper", len(vec), backend=backend, seed=1)
            assert batches == rollout(AddMetricsWrapper(fresh), 2)
    assert line > 20
