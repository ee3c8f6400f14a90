import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from click.testing import CliRunner

torch = pytest.importorskip("torch")
pytest.importorskip("matplotlib")

from entity_gym import make_vec
from entity_gym.cli import main
from entity_gym.learn import Config, load_policy, train
from entity_gym.learn._checkpoint import Checkpoint
from entity_gym.serialization import Trace
from tests.learn.support import TINY, metrics_of
from tests.native.support import HAS_COMPILER

SMALL = " ".join(f"--set {name}={value}" for name, value in TINY.items())
FILES = ["checkpoint.npz", "config.toml", "curve.png", "metrics.csv"]
GAME = """
import random

from entity_gym.examples import CherryPick

class Orchard(CherryPick):
    pass

def orchard():
    return Orchard(4)

class Noisy(CherryPick):
    def act(self, actions):
        obs = super().act(actions)
        obs.reward, obs.done = random.random(), True
        return obs
"""


def run(command, status=0, typed=""):
    result = CliRunner().invoke(main, shlex.split(command), typed, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def files_of(folder):
    return sorted(name for name in os.listdir(folder) if not name.startswith("events.out."))


def evaluation(arguments):
    return json.loads(run(f"eval {arguments} --json").splitlines()[-1])


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    output = run(f"""train --env RockPaperScissors --kwargs '{{"cheat": true}}' --out {folder}""")
    assert "mean_return" in output
    return folder


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_run(trained, tmp_path, monkeypatch):
    shutil.copytree(trained, tmp_path / "rps")
    monkeypatch.chdir(tmp_path)


def test_eval_uses_the_environment_of_the_run_unless_told_otherwise():
    assert files_of("rps") == FILES
    result = evaluation("rps --episodes 300 --seed 0")
    assert result["mean_return"] > 1.9
    assert result["episodes"] == 300
    assert run("eval rps --greedy --episodes 9").startswith("mean_return 2 +/- 0 over 9 episodes")
    assert evaluation("rps --greedy --env rockpaperscissors")["mean_return"] == 2
    assert evaluation("rps --kwargs {} --seed 0")["mean_return"] < 1.2


def test_the_agent_plays_or_advises():
    output = run("play --agent rps --seed 0")
    assert "Predicted return" in output
    assert "Total reward: 2" in output
    assert "Total reward" not in run("play --agent rps --advise")
    output = run("play --agent rps --advise --seed 0 --record demo", typed="\n")
    assert "%" in output
    assert "Total reward: 2" in output
    assert Trace.load("demo").env_kwargs == {"cheat": True}


def test_record_then_clone_then_eval():
    run("record --agent rps --steps 20 --num-envs 20 --seed 0 trace")
    sample = Trace.load("trace").samples[0]
    assert sample.logits["throw"].as_array().shape == (20, 3)
    output = run("clone trace --out copy --epochs 10 --set minibatch_size=64")
    assert float(re.search(r"on 40 held-out episodes\n  accuracy: (.*)%", output)[1]) > 90
    assert evaluation("copy --seed 0")["mean_return"] > 1.8
    assert "Not tested" in run("clone trace --out whole --epochs 1 --held-out 0")
    assert "already holds a run" in run("clone trace --out rps", 2)


@pytest.mark.parametrize(
    "source", ["game.py:Orchard --kwargs '{\"num_cherries\": 4}'", "game.py:orchard"]
)
def test_a_game_in_a_file_is_found_from_another_directory(source, monkeypatch):
    Path("game.py").write_text(GAME)
    run(f"train --env {source} --out run --steps 32 {SMALL}")
    monkeypatch.chdir("rps")
    assert "has its 32 steps" in run("train --out ../run --resume")
    run("train --out ../run --resume --steps 64")
    assert [row["steps"] for row in metrics_of("../run")] == [32, 64]
    assert evaluation("../run --episodes 5")["mean_length"] == 2
    assert evaluation("""../run --episodes 5 --env CherryPick""")["mean_length"] == 16


def test_a_run_from_python_keeps_the_place_and_the_arguments_of_its_game(monkeypatch):
    Path("game.py").write_text(GAME)
    name, kwargs = "game.py:Orchard", {"num_cherries": 4}
    vec = make_vec(name, 2, **kwargs)
    train(vec, Config(**TINY, steps=1), "run", env_name=name, env_kwargs=kwargs)
    assert evaluation("run --episodes 5")["mean_length"] == 2
    assert "Warning" not in run(f"eval run --episodes 5 --env ./{name}")
    monkeypatch.chdir("rps")
    assert evaluation("../run --episodes 5")["mean_length"] == 2

    Path("../game.py").rename("moved.py")
    moved = "eval ../run --episodes 5 --env moved.py:Orchard"
    assert """--kwargs '{"num_cherries": 4}'""" in run(moved)
    assert "Warning" not in run(moved + " --kwargs {}")


def test_the_seed_covers_a_game_that_draws_from_the_global_generator():
    def returns(folder, arguments):
        run(f"train --env game.py:Noisy --out {folder} {arguments} {SMALL}")
        return [row["mean_return"] for row in metrics_of(folder)]

    Path("game.py").write_text(GAME)
    assert returns("a", "--steps 32") == returns("b", "--steps 32")
    first, second, third = returns("a", "--steps 96 --resume --seed 0")
    assert len({first, second, third}) == 3


def test_the_backend_is_the_fastest_unless_one_is_chosen():
    fastest = "c" if HAS_COMPILER else "numpy"
    assert f"on the {fastest} backend" in run(f"train --env MineSweeper --out a --steps 1 {SMALL}")
    output = run(f"train --env MineSweeper --out b --steps 1 --backend python {SMALL}")
    assert "on the python backend" in output
    assert "had not ended after --max-steps 1" in run("eval a --max-steps 1 --seed 0")


def test_a_resumed_run_keeps_its_backend_and_workers_unless_told_otherwise():
    def first_line(arguments):
        return run(f"train --out a {arguments}").splitlines()[0]

    first_line(f"--env MineSweeper --backend python --processes 1 --steps 32 {SMALL}")
    assert first_line("--resume --steps 64").endswith("on the python backend, in 1 worker")
    assert first_line("--resume --steps 96 --processes 0").endswith("on the python backend")
    assert first_line("--resume --steps 128 --backend numpy").endswith("on the numpy backend")
    assert first_line("--resume --steps 160").endswith("on the numpy backend")


@pytest.mark.skipif(not HAS_COMPILER, reason="needs a C compiler")
def test_a_run_resumes_on_a_machine_that_cannot_build_its_backend(monkeypatch):
    run(f"train --env MineSweeper --backend c --out a --steps 32 {SMALL}")
    monkeypatch.setenv("CC", "false")
    first, second, *_ = run("train --out a --resume --steps 64").splitlines()
    assert first.startswith("Not using the c backend")
    assert second.endswith("on the numpy backend")


def test_a_multi_agent_run_plays_any_seat():
    run(f"train --env SnakeDuel --out duel --steps 64 {SMALL}")
    for opponent in ("random", "duel"):
        result = evaluation(f"duel --episodes 8 --opponent {opponent}")
        assert result["mean_return"] == pytest.approx(result["player_returns"][0])
    assert "The episode is" in run("play --agent duel --opponent duel --player 1")
    assert "Environment: SnakeDuel" in run("play --opponent duel")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train --out new", "Missing option '--env'"),
        ("train --env Xor --out rps", "already holds a run"),
        ("train --env Xor --out rps/curve.png", "cannot make"),
        ("train --env Xor --out new --resume", 'there is no run in "new"'),
        ("train --env Xor --out rps --resume --steps 999999", "other spaces"),
        ("train --env Xor --out new --set gamma", "expected NAME=VALUE"),
        ("train --env Xor --out new --set gama=1", 'did you mean "gamma"'),
        ("train --env Xor --out new --set relative_to=Input", "must be a type with"),
        ("train --env Xor --out new --device cuda:99", 'cannot use the device "cuda:99"'),
        ("eval new", 'there is no run in "new"'),
        ("eval rps --device abacus", 'cannot use the device "abacus"'),
        ("eval rps --env Xor", "type \"Input\": absent in the policy, ['is_set'] here"),
        ("play --agent rps --env Xor", "other spaces"),
        ("play --agent new", "the folder of a run"),
        ("play --agent rps --random", "either --random or --agent"),
        ("play --advise", "--advise needs --agent"),
        ("record --agent rps --env Xor --steps 1 new", "other spaces"),
        ("record --steps 1 new", "Missing option '--env'"),
    ],
)
def test_a_mistake_is_explained_and_writes_nothing(command, message):
    before = Path("rps/checkpoint.npz").read_bytes()
    assert message in run(command, 2)
    assert os.listdir() == ["rps"]
    assert Path("rps/checkpoint.npz").read_bytes() == before


def test_a_checkpoint_cannot_name_just_any_function():
    config = Config(**TINY, steps=1)
    train(make_vec("Xor", 1), config, "odd", env_name="os:mkdir", env_kwargs={"path": "made"})
    assert "not the class of an environment" in run("eval odd", 2)
    assert not Path("made").exists()
    train(make_vec("Xor", 1), config, "unnamed")
    assert "give --env" in run("eval unnamed", 2)
    assert evaluation("unnamed --env Xor")["episodes"] == 1000


@contextmanager
def training(arguments):
    """A real process, once it has made three more updates."""
    before = len(metrics_of("run")) if Path("run").exists() else 0
    root = str(Path(__file__).parents[2])
    with subprocess.Popen(
        [sys.executable, "-m", "entity_gym", "train", "--out", "run", *arguments.split()],
        env={**os.environ, "PYTHONPATH": root},
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A test run in the background inherits an ignored Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            deadline, path = time.monotonic() + 120, Path("run/metrics.csv")
            while not path.exists() or path.read_text().count("\n") < before + 4:
                assert process.poll() is None, process.stderr.read()
                assert time.monotonic() < deadline
                time.sleep(0.02)
            yield process
        finally:
            process.kill()


def test_a_run_survives_ctrl_c_and_a_kill():
    with training(f"--env Xor --steps 999999999 --processes 2 {SMALL}") as process:
        os.killpg(process.pid, signal.SIGINT)  # As a terminal does: the workers get it too.
        _, errors = process.communicate(timeout=60)
    assert process.returncode == 130
    assert "--resume" in errors
    assert "Traceback" not in errors
    interrupted = Checkpoint.load("run").steps
    assert interrupted >= max(64, metrics_of("run")[-1]["steps"] - 32)
    assert Path("run/curve.png").exists()

    # Saving after every update makes it likely that the kill hits a write.
    with training("--resume --set checkpoint_seconds=0") as process:
        assert "another process is training" in run("train --out run --resume", 2)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    killed = Checkpoint.load("run").steps
    assert killed > interrupted

    run(f"train --out run --resume --steps {killed + 64}")
    assert [row["steps"] for row in metrics_of("run")] == list(range(32, killed + 65, 32))
    assert load_policy("run").config.width == 8
    assert files_of("run") == FILES


@pytest.mark.parametrize(
    ("variable", "value", "reason"),
    [("CC", "false", "could not compile"), ("ENTITY_GYM_CACHE", "rps/curve.png/x", "cannot write")],
)
def test_a_backend_that_cannot_be_built_gives_way_with_a_line(monkeypatch, variable, value, reason):
    monkeypatch.setenv(variable, value)
    first, second, *_ = run(f"train --env MineSweeper --out a --steps 1 {SMALL}").splitlines()
    assert re.match(f"Not using the c backend: .*{reason}", first)
    assert second.endswith("on the numpy backend")


def test_arguments_that_are_not_given_again_are_kept():
    start = """--env MineSweeper --kwargs '{"nmines": 2, "width": 4}' --backend python"""
    run(f"train {start} --out a --steps 32 {SMALL}")
    in_force = '{"nmines": 3, "width": 4}'
    assert in_force in run("train --out a --resume --steps 64 --kwargs {nmines:3} --backend python")
    assert Checkpoint.load("a").env_kwargs == {"nmines": 3, "width": 4}
    assert '{"nmines": 3, "width": 5}' in run(
        "eval a --episodes 1 --max-steps 1 --kwargs {width:5}"
    )
    run("record --agent a --steps 1 --kwargs {nmines:1} a.trace")
    assert Trace.load("a.trace").env_kwargs == {"nmines": 1, "width": 4}


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("gamma=.9", 0.9),
        ("gamma=1.", 1),
        ("gamma = 0.5", 0.5),
        ("seed=1e3", 1000),
        ("seed=1_000", 1000),
        ("relative_to=None", None),
        ("relative_to=null", None),
        ("relative_to=Robot", "Robot"),
        ("position_features=['y','x']", ("y", "x")),
        ("position_features=[y,x]", ("y", "x")),
        ("position_features=y,x", ("y", "x")),
    ],
)
def test_settings_as_people_type_them(typed, value):
    run(f"train --env MineSweeper --backend python --out a --steps 1 {SMALL} --set {typed!r}")
    assert getattr(load_policy("a").config, typed.partition("=")[0].strip()) == value


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("gamma=true", "gamma must be a number, got True"),
        ("epochs=True", "epochs must be a number, got True"),
        ("epochs=1.5", "epochs must be an integer"),
        ("gamma=0,9", "got '0,9'"),
        ("hidden=100000", "the limit is 500,000,000"),
        ("width=10000000", "the limit is 500,000,000"),
        ("memory=100000", "the limit is 500,000,000"),
        ("width=100000 --set encoder=attention", "the limit is 500,000,000"),
    ],
)
def test_settings_that_are_refused(typed, message):
    assert message in run(f"train --env Xor --out a --set {typed}", status=2)


def test_another_librarys_vectorizer_trains_and_is_measured():
    env = "--env tests.support.foreign:eight"
    assert "8 games" in run(f"train {env} --out a --steps 64 {SMALL} --set num_envs=3")
    assert evaluation(f"a {env} --episodes 20")["mean_length"] == 1


def test_names_from_a_string_enum_are_their_values():
    run(f"train --env tests.support.names:ByEnum --out a --steps 64 {SMALL}")
    assert metrics_of("a")[0]["env/score"] == 1
    assert evaluation("a --episodes 2")["mean_length"] == 2
    run("record --agent a --steps 4 a.trace")
    assert 'accuracy of "move"' in run("clone a.trace --out b --epochs 1")


def test_a_name_with_control_characters_trains_resumes_and_is_escaped():
    output = run(f"train --env tests.support.names:Unruly --out a --steps 32 {SMALL}")
    output += run("train --out a --resume --steps 64") + run("record --agent a --steps 4 a.trace")
    output += run("clone a.trace --out b --epochs 1")
    assert [row["env/level1\\r"] for row in metrics_of("a")] == [1, 1]
    assert 'accuracy of "go\\x1b]0;x\\x07"' in output
