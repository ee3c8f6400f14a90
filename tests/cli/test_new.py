import shutil

import pytest

from tests.cli.test_commands import run

needs_compiler = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("backend", ["python", "numpy", pytest.param("c", marks=needs_compiler)])
def test_a_starter_passes_the_check_that_it_suggests_and_can_be_played(backend):
    suggested = run("new", "coin hunt", "--backend", backend).output.splitlines()[1].split()
    assert suggested[-1] == ("coin_hunt.c" if backend == "c" else "coin_hunt.py:CoinHunt")
    assert "passed all checks" in run(*suggested[1:]).output
    env = suggested[-2:]
    assert "The episode is" in run("play", *env, "--random").output
    assert "Recorded 5 steps of 3" in run("record", *env, "--steps=5", "--num-envs=3", "out").output
    assert "your code" in run("bench", *env, "--seconds=0.01").output


def test_nothing_is_overwritten(tmp_path):
    (tmp_path / "my_game.py").write_text("mine")
    result = run("new", "MyGame")
    assert (result.exit_code, (tmp_path / "my_game.py").read_text()) == (1, "mine")
    assert "cannot write my_game.py: File exists" in result.output


@pytest.mark.parametrize(
    "name", ["2048", "a/b", "", "Random", "Entity", "None", "RenderedEnv", "MOVES"]
)
def test_a_name_that_would_not_work_is_refused(name, tmp_path):
    assert (run("new", name).exit_code, list(tmp_path.iterdir())) == (2, [])
