import os
import re
import select
import signal
import subprocess
import sys

import pytest
from click.testing import CliRunner

from entity_gym.cli import main
from entity_gym.registry import registered_names
from tests.native.support import EVERY_GAME

GAME = """
import random
from entity_gym.examples import Xor

class Fair(Xor):
    pass

class Unseeded(Xor):
    def __init__(self):
        self.rng = random.Random()
"""


def run(*arguments, typed=""):
    return CliRunner().invoke(main, arguments, input=typed, catch_exceptions=False)


@pytest.mark.parametrize("name", EVERY_GAME)
def test_the_random_agent_finishes_an_episode_repeatably(name):
    first, again = (run("play", "--env", name, "--random", "--seed", "1") for _ in range(2))
    assert (first.exit_code, first.output) == (0, again.output)
    assert "Step 1\n" in first.output
    assert "The episode is" in first.output


def test_playing_by_hand_with_arguments():
    options = "--env", "count", "--kwargs", '{"masked_choices": 1}'
    assert "Total reward: 1" in run("play", *options, typed="0\n").output


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--env", "MineSweper"], 'did you mean "MineSweeper"'),
        (["--env", "Count", "--kwargs", "{masked 1}"], "is not JSON"),
        (["--env", "Count", "--kwargs", "[1]"], "expected a JSON object"),
        (["--env", "Count", "--kwargs", '{"mask": 1}'], "masked_choices"),
        (["--env", "Count", "--kwargs", '{"masked_choices": 0}'], "at least 1, got 0"),
    ],
)
@pytest.mark.parametrize("command", ["play", "check", "bench"])
def test_bad_options_exit_with_status_2(command, options, message):
    result = run(command, *options)
    assert (result.exit_code, message in result.output) == (2, True)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_at_a_prompt_exits_cleanly():
    with subprocess.Popen(
        [sys.executable, "-m", "entity_gym.main"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stdout.readline() == b"Environment: MoveToOrigin\n"
        next(line for line in process.stdout if line.startswith(b"Choose"))
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate(timeout=60)
    assert (process.returncode, errors) == (0, b"")


CLIMBER = """
from entity_gym.env import CategoricalAction

class Climber:
    def act(self, obs):
        print("rival steers", obs.actions["move"].actor_ids)
        return {"move": CategoricalAction(obs.actions["move"].actor_ids, [0], [])}, 0.0
"""


def test_a_duel_against_an_agent(tmp_path):
    (tmp_path / "rival.py").write_text(CLIMBER)
    options = "--env", "SnakeDuel", "--player", "1", "--opponent", f"{tmp_path}/rival.py:Climber"
    output = run("play", *options, typed="left\n").output
    assert "Choose move for SnakeHead 1" in output
    assert "rival steers [0]" in output
    assert run("play", "--env", "SnakeDuel", "--player", "2").exit_code == 2


def test_list_describes_every_environment():
    output = run("list").output
    assert re.findall(r"^\w+$", output, re.MULTILINE) == registered_names()
    assert "Count the beans" in output
    assert "Arguments: masked_choices=10" in output


def test_check_on_a_users_file(tmp_path):
    (tmp_path / "game.py").write_text(GAME)
    fair, unseeded = (
        run("check", "--env", f"{tmp_path}/game.py:{c}") for c in ("Fair", "Unseeded")
    )
    assert (fair.exit_code, "ok  determinism" in fair.output) == (0, True)
    assert (unseeded.exit_code, "Unseeded: not deterministic" in unseeded.output) == (1, True)


@pytest.mark.parametrize("command", ["play", "check"])
@pytest.mark.parametrize(
    ("fault", "error"),
    [("def reset(self): self.typo", "AttributeError"), ("def reset(self) 1", "SyntaxError")],
)
def test_a_traceback_starts_at_the_users_code(tmp_path, command, fault, error):
    (tmp_path / "game.py").write_text(f"{GAME}\nclass Broken(Xor):\n    {fault}\n")
    result = run(command, "--env", f"{tmp_path}/game.py:Broken")
    assert re.findall(r'File ".*?(\w+\.py)"', result.output) == ["game.py"]
    assert (result.exit_code, f"\n{error}: " in result.output) == (1, True)


def test_a_fault_outside_the_users_code_keeps_its_whole_traceback(monkeypatch):
    monkeypatch.setattr(sys.modules["entity_gym.cli.check"], "EnvChecks", None)
    with pytest.raises(TypeError, match="not callable"):
        run("check", "--env", "Xor")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_the_up_arrow_recalls_an_answer_in_a_terminal():
    pytest.importorskip("readline")
    keyboard, terminal = os.openpty()
    command = [sys.executable, "-m", "entity_gym.main", "--env", "MultiArmedBandit"]
    screen = b""
    with subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=terminal) as process:
        try:
            for asked, keys in enumerate([b"0\r", b"\x1b[A\r", b"q\r"]):
                while b"> " not in b"".join(screen.split(b"Choose")[asked + 1 :]):
                    assert select.select([keyboard], [], [], 60)[0], screen
                    screen += os.read(keyboard, 4096)
                os.write(keyboard, keys)
            assert process.wait(60) == 0
        finally:
            process.kill()
            os.close(keyboard)
            os.close(terminal)
    assert b"Step 2" in screen


def test_bench_splits_the_time():
    output = run("bench", "--env", "Xor", "--num-envs", "4", "--seconds", "0.05").output
    assert re.search(r"Xor, 4 environments: [\d,]+ steps/s", output)
    assert sum(map(int, re.findall(r"(\d+)%", output))) == pytest.approx(100, abs=1)


@pytest.mark.parametrize("error", ["OSError", "SystemExit"])
def test_every_check_runs_and_each_can_be_skipped(tmp_path, error):
    blind = f"class Blind(Unseeded):\n    def render(self): raise {error}('no display')\n"
    (tmp_path / "game.py").write_text(GAME + blind)

    def verdicts(*options):
        result = run("check", "--env", f"{tmp_path}/game.py:Blind", *options)
        return result.exit_code, re.findall(r"^(ok|FAILED|skipped)  (\w+)", result.output, re.M)

    passed = [("ok", "spaces"), ("ok", "observations")]
    assert verdicts() == (1, [*passed, ("FAILED", "render"), ("FAILED", "determinism")])
    assert verdicts("--skip", "render", "--skip", "determinism") == (
        0,
        [*passed, ("skipped", "render"), ("skipped", "determinism")],
    )
    assert verdicts("--skip", "observations", "--skip", "render")[1][-1] == (
        "FAILED",
        "determinism",
    )
