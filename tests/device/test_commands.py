import json
from importlib.util import find_spec

import pytest

pytest.importorskip("torch")

from tests.cli.test_commands import run


def test_every_command_takes_the_backend(device, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    suggested = run("new", "Coins", "--backend", "cuda").output.splitlines()[1].split()
    assert suggested == ["entity-gym", "check", "--env", "coins.c", "--backend", "cuda"]
    options = *suggested[2:], "--kwargs", json.dumps({"device": device, "max_entities": 3})
    assert "passed all checks" in run("check", *options).output
    played = run("play", *options, "--random", "--seed=1").output
    assert played == run("play", "--env", "coins.c", "--random", "--seed=1").output
    assert "The episode is" in played
    assert (
        "Recorded 5 steps of 3" in run("record", *options, "--steps=5", "--num-envs=3", "t").output
    )
    assert "65536 environments" in run("bench", *options, "--seconds=0.01").output
    if find_spec("matplotlib"):
        assert "on the cuda backend" in run("train", *options, "--out=run", "--steps=500").output
        scores = run("eval", "run", *options, "--episodes=20", "--seed=0").output
        assert "mean_return" in scores
        # The run does not depend on the device.
        note = f"Arguments: {options[-1]}\n"
        assert scores == note + run("eval", "run", "--episodes=20", "--seed=0").output


def test_a_game_without_c_is_told_so():
    result = run("bench", "--env", "Xor", "--backend", "cuda")
    assert result.exit_code == 2
    assert 'has no backend "c", which a GPU needs' in result.output
