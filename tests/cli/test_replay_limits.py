"""`replay` refuses what a small trace claims, before it expands it."""

import numpy as np

from entity_gym.env import Entity, ObsSpace, VecObs
from entity_gym.ragged._internal import wrap
from entity_gym.serialization import Sample, SampleRecorder
from tests.cli.test_commands import run
from tests.support.caps import errors_under_a_cap, needs_memory_cap


def dust(path, counts, episodes=None):
    """A trace with so many entities without features in each frame."""
    size, counts = len(counts), np.array(counts, np.int64)
    features = {"Dust": wrap(np.empty((counts.sum(), 0), np.float32), counts)}
    batch = VecObs(features, {}, {}, np.zeros(size, np.float32), np.zeros(size, bool), {})
    with SampleRecorder(path, {}, ObsSpace(entities={"Dust": Entity([])})) as recorder:
        recorder.record(Sample(batch, range(size), episodes or [0] * size, {}, {}, None))
    return str(path)


@needs_memory_cap
def test_claims_past_the_limits_are_refused_under_a_cap(tmp_path):
    mixed = dust(tmp_path / "mixed", [60_000_000, 2], episodes=[0, 1])
    gif = ["--gif", str(tmp_path / "a.gif"), "--size", "2048"]
    commands = {
        "60,000,000 entities in one step; the limit for showing it is 100,000": [mixed],
        "60,000,000 entities over all its steps": [dust(tmp_path / "wide", [60_000] * 1000)],
        "give --size 1414 or less": [dust(tmp_path / "film", [1] * 1000), *gif],
        "no error": [mixed, "--episode", "1"],
    }
    setup = """
import io
from contextlib import redirect_stdout
from entity_gym.cli import main

def replay(arguments):
    with redirect_stdout(io.StringIO()):
        main(["replay", *arguments], standalone_mode=False)
"""
    errors = errors_under_a_cap(setup, [f"replay({each})" for each in commands.values()])
    assert [m for error, m in zip(errors, commands, strict=True) if m not in error] == []


def test_the_limits_themselves(tmp_path):
    result = run("replay", dust(tmp_path / "crowd", [100_000]))
    assert (result.exit_code, "\n99999\n" in result.output) == (0, True)
    result = run("replay", dust(tmp_path / "long", [0] * 1_000_001))
    assert "1,000,001 steps; the limit for showing it is 1,000,000" in result.output
