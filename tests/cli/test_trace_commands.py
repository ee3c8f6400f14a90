"""record, play --record, inspect, replay and convert."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from entity_gym import random_actions
from entity_gym.cli import main
from entity_gym.env import CategoricalAction, EnvList, action_index_to_actions
from entity_gym.env._convert.encoding import encode_actions
from entity_gym.errors import InvalidAction
from entity_gym.serialization import SampleRecorder, Trace
from tests.serialization.support import DATA, Everything, outline, records_of, rows

COUNTER = "tests.serialization.support:Counter"
EVERYTHING = "tests.serialization.support:Everything"
AGENTS = """
from entity_gym.env import GlobalCategoricalAction
from entity_gym.runner import Agent

class Solver(Agent):
    def act(self, obs):
        answer = int(sum(row[0] for row in obs.features["Input"]) + obs.global_features[0]) % 2
        return {"output": GlobalCategoricalAction(answer, str(answer))}, 1.0

class Picky(Solver):
    def __init__(self, level): ...

class Idle(Agent): ...

class Terse(Agent):
    def act(self, obs):
        return {}
"""


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


def run(command, *more, typed="", status=0):
    result = CliRunner().invoke(main, [*command.split(), *more], typed, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def start(*arguments):
    command = [sys.executable, "-m", "entity_gym", *arguments]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen(
        command,
        cwd=DATA.parents[2],
        text=True,
        # A shell makes its background jobs, and so their children, ignore Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **pipes,
    )


def test_record_is_repeatable_and_fills_the_header():
    for file in "ab":
        output = run(
            f"record --env MineSweeper --steps 9 --num-envs 2 --seed 4 {file} --kwargs",
            '{"width": 8}',
        )
        assert output == f"Recorded 9 steps of 2 environments to {file}\n"
    trace = Trace.load("a")
    assert (trace.env_name, trace.env_kwargs, trace.seed) == ("MineSweeper", {"width": 8}, 4)
    assert [len(sample.obs) for sample in trace.samples] == [2] * 9
    assert trace == Trace.load("b")
    assert "Warning: a held data, which is now in a.1" in run("record --env Xor --steps 1 a")


def test_record_keeps_every_player_of_a_game():
    run("record --env SnakeDuel --steps 30 --num-envs 2 --seed 0 out")
    trace = Trace.load("out")
    assert trace.samples[0].episode == [0, 1, 2, 3]
    assert all(episode.final is not None for episode in trace.episodes())
    assert len(trace.episodes()) >= 4


def test_record_plays_an_agent():
    Path("agents.py").write_text(AGENTS)
    run("record --env Xor --steps 10 --num-envs 3 --agent agents.py:Solver out")
    assert [e.total_reward for e in Trace.load("out").episodes()] == [1] * 30


NO_FOLDER = "" if os.name == "nt" else "No such file"  # Windows and Wine each have their words.


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("--agent Solver out", 2, "package.module:Class"),
        ("--agent agents.py:Solvr out", 2, 'did you mean "Solver"'),
        ("--agent agents.py:Picky out", 2, "no arguments"),
        ("--agent agents.py:Terse out", 1, "must return (actions, predicted return)"),
        ("nowhere/out", 1, "nowhere/out: " + NO_FOLDER),
    ],
)
def test_record_explains_what_is_wrong(arguments, status, message):
    Path("agents.py").write_text(AGENTS)
    assert message in run(f"record --env Xor --steps 1 {arguments}", status=status)


def test_actions_are_encoded_as_a_vectorizer_decodes_them():
    vec = EnvList(Everything, 30, seed=0)
    spaces = vec.obs_space(), vec.action_space()
    buffers = random_actions(vec.reset(), spaces[1], np.random.default_rng(0))
    answers = [
        (obs, action_index_to_actions(*spaces, buffers, obs, slot))
        for slot, obs in enumerate(vec.last_obs)
    ]
    for _, actions in answers:
        move = actions["move"]
        move.actors, move.indices = move.actors[::-1], move.indices[::-1]
    assert encode_actions(answers, *spaces) == buffers
    obs = next(obs for obs in vec.last_obs if obs.num_entities("A") == 1)
    with pytest.raises(InvalidAction, match="does not fit its mask"):
        encode_actions([(obs, {"move": CategoricalAction(["nobody"], [0], [])})], *spaces)


def test_play_records_a_person_and_can_append():
    output = run(f"play --env {COUNTER} --record demo", typed="b\nwrong\na\nb\n")
    assert "Total reward: 60" in output
    assert output.endswith("Recorded 3 steps to demo\n")
    run(f"play --env {COUNTER} --record demo --append", typed="a\nq\n")
    first, second = Trace.load("demo").episodes(include_incomplete=True)
    assert outline([first, second]) == [(0, 3, 60, True), (1, 1, 10, False)]
    assert rows(first.actions["tick"]) == [[[1]], [[0]], [[1]]]
    assert rows(first.final.features["Clock"]) == [[[3, 3]]]
    assert "--append needs --record" in run("play --append", status=2)


@pytest.mark.parametrize(
    "game", ["MineSweeper", "CherryPick", "ReachTarget", "SnakeDuel", EVERYTHING]
)
def test_recording_does_not_change_the_game(game):
    plain = run(f"play --env {game} --random --seed 1")
    assert run(f"play --env {game} --random --seed 1 --record demo").startswith(plain)
    [episode] = Trace.load("demo").episodes()
    assert episode.total_reward == pytest.approx(float(plain.split()[-1]), abs=1e-4)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_ctrl_c_keeps_a_demonstration(tmp_path):
    with start("play", "--env", COUNTER, "--record", tmp_path / "demo") as player:
        print("b\na", file=player.stdin, flush=True)
        assert "Step 2\n" in iter(player.stdout.readline, "")
        time.sleep(0.5)  # Python misses a signal that comes just as it is about to read.
        player.send_signal(signal.SIGINT)
        assert (player.wait(30), player.stderr.read()) == (0, "")
    assert outline(Trace.load("demo").episodes(True)) == [(0, 2, 30, False)]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_ctrl_c_keeps_what_an_agent_played(tmp_path):
    out = tmp_path / "out"
    with start("record", "--env", COUNTER, "--steps", "100000000", out) as recorder:
        while recorder.poll() is None and not (out.exists() and out.stat().st_size > 1000):
            time.sleep(0.02)
        recorder.send_signal(signal.SIGINT)
        output, errors = recorder.communicate(timeout=30)
    assert (recorder.returncode, errors) == (0, "")
    episodes = Trace.load(out).episodes()
    assert abs(len(episodes) - int(output.split()[1]) // 3) <= 1
    assert [e.total_reward for e in episodes] == [60 + 90 * n for n in range(len(episodes))]


def test_inspect_counts_what_the_file_holds():
    run(f"record --env {COUNTER} --steps 7 --seed 0 out")
    ones = sum(sample.actions["tick"].as_array().item() for sample in Trace.load("out").samples)
    summary = json.loads(run("inspect --json out"))
    assert summary == {
        "version": 2,
        "bytes": os.path.getsize("out"),
        "obs_space": {
            "global_features": [],
            "entities": [{"name": "Clock", "features": ["step", "taken"]}],
        },
        "action_space": [{"name": "tick", "kind": "categorical", "labels": ["a", "b"]}],
        "subsample": 1,
        "env_name": COUNTER,
        "env_kwargs": {},
        "seed": 0,
        "appended_runs": [],
        "samples": 7,
        "frames": 7,
        "episodes": {"complete": 2, "truncated": 0, "incomplete": 1},
        "returns": {"mean": 105, "min": 60, "max": 150},
        "lengths": {"mean": 3, "min": 3, "max": 3},
        "entity_counts": {"Clock": {"mean": 1, "min": 1, "max": 1}},
        "action_frequencies": {"tick": {"a": 7 - ones, "b": ones}},
        "continuous_actions": {},
        "damage": None,
    }
    text = " ".join(run("inspect out").split())
    for fact in ("Clock: step, taken", "Return 105 60 150", f"b {ones} ", "Damage: none"):
        assert fact in text


def test_inspect_reads_every_kind_of_action_and_version_1():
    summary = json.loads(run("inspect --json", str(DATA / "version2.trace")))
    aims = sum(s.actions["aim"].items() for s in Trace.load(DATA / "version2.trace").samples)
    assert summary["action_frequencies"]["aim"] == {"B/b": aims}
    assert -1 <= summary["continuous_actions"]["push"]["dx"]["min"] < 0
    assert summary["action_space"][-1]["high"] == [None]
    assert "Episodes: 6 complete" in run("inspect", str(DATA / "cherry_pick.trace"))


def test_commands_report_damage():
    data = (DATA / "version2.trace").read_bytes()
    _, (_, offset, _, before, _), *_ = records_of(data)
    for kind, damaged in [
        ("unclosed", data[:offset]),
        ("torn", data[: offset + 40]),
        ("corrupt", data[:offset] + b"?" + data[offset + 1 :]),
    ]:
        Path("bad").write_bytes(damaged)
        summary = json.loads(run("inspect --json bad"))
        assert (summary["damage"]["kind"], summary["damage"]["offset"]) == (kind, offset)
        assert summary["samples"] == before
        assert f"offset {offset}" in run("inspect bad").splitlines()[-1]
    assert f"offset {offset}" in run("convert bad good --version 2", status=1)
    for command in ("convert bad good", "replay bad"):
        assert "; --recover loads" in run(command, status=1)
    run("convert bad good --version 2 --recover")
    assert len(Trace.load("good").samples) == before
    Path("bad").write_text("some notes\n")
    assert "is a text file" in run("inspect bad", status=1)


def test_replay_steps_through_an_episode():
    run(f"play --env {COUNTER} --record demo", typed="a\na\na\n")
    run(f"play --env {COUNTER} --record demo --append", typed="b\na\nb\n")
    lines = run("replay demo --episode 1", typed="\n\n\n").splitlines()
    assert [line[-1] for line in lines if line.startswith("tick for Clock 0: ")] == list("bab")
    assert [line for line in lines if line.startswith(("Step", "Reward", "Final", "The"))] == [
        *("Step 0", "Reward: 10", "Step 1", "Reward: 20", "Step 2", "Reward: 30"),
        *("Final observation", "The episode is over. Total reward: 60"),
    ]
    assert "Step 1" not in run("replay demo", typed="q\n")
    assert "from 0 to 1" in run("replay demo --episode 2", status=2)


def test_replay_names_every_kind_of_action():
    output = run("replay", str(DATA / "version2.trace"), typed="\n" * 9)
    for line in ("\nmode: o", "\ngain: level=", "\npush for B/b 0: dx=", "\naim for A 0: B/b "):
        assert line in output
    assert "not recorded" in run("replay --episode 7", str(DATA / "cherry_pick.trace"))
    SampleRecorder("bare", None, None).close()
    assert "without its spaces" in run("replay bare", status=2)


def test_replay_writes_a_gif():
    image = pytest.importorskip("PIL.Image")
    run(f"record --env {COUNTER} --steps 3 out")
    run("replay out --gif out.gif --size 96 --fps 5")
    with image.open("out.gif") as gif:
        assert (gif.format, gif.size, gif.n_frames, gif.info["duration"]) == (
            "GIF",
            (96, 96),
            4,
            200,
        )


def test_replay_numbers_the_actors_and_explains_its_gif():
    run("record --env MineSweeper --seed 0 --steps 1 out")
    board = run("replay out", typed="q\n").split()
    assert [board.count(symbol) for symbol in ("R0", "R1", "M0")] == [1, 1, 0]
    pytest.importorskip("PIL.Image")
    assert run("replay out --gif out.gif").splitlines()[1:] == [
        "  Mine: red disc",
        "  Robot: blue square",
        "  Orbital Cannon: yellow tile with bars for cooldown",
    ]


def test_a_gif_needs_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "PIL", None)
    assert "entity-gym[gif]" in run("replay --gif a.gif", str(DATA / "version2.trace"), status=1)


def test_convert_keeps_totals_both_ways_and_says_what_it_leaves_out():
    for _ in range(3):
        run(f"play --env {COUNTER} --record demo --append", typed="a\na\na\n")
    assert "3 final observations, 1 episode ending" in run("convert demo old")
    assert Path("old").read_bytes()[0] == 1
    run("convert old new --version 2")
    assert Trace.load("new") == Trace.load("old")
    assert outline(Trace.load("new").episodes()) == [(0, 3, 60, True), (1, 3, 60, True)]


def test_convert_leaves_no_file_when_it_refuses():
    run("record --env ReachTarget --steps 2 new")
    assert "cannot hold the continuous action" in run("convert new old", status=2)
    run(f"record --env {COUNTER} --steps 2 uneven")
    run(f"record --env {COUNTER} --steps 2 --num-envs 2 --append uneven")
    assert "slots change" in run("convert uneven old", status=2)
    assert sorted(os.listdir()) == ["new", "uneven"]


def test_convert_keeps_the_name_and_seed_of_every_run():
    for seed in (1, 2, 3):
        run(f"record --env Xor --steps {seed} --num-envs {seed} --seed {seed} --append runs")
    run("convert runs copy --version 2")
    before, after = (json.loads(run("inspect --json", file)) for file in ("runs", "copy"))
    assert [each["seed"] for each in after["appended_runs"]] == [2, 3]
    assert after | {"bytes": 0} == before | {"bytes": 0}
    assert Trace.load("copy").samples == Trace.load("runs").samples
    assert "appended runs of different sizes" in run("convert runs old", status=2)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_convert_does_not_replace_a_pipe():
    run("record --env Xor --steps 1 new")
    os.mkfifo("pipe")
    assert "pipe is not a regular file" in run("convert new pipe", status=2)
    assert Path("pipe").is_fifo()


def test_an_agent_that_cannot_act_is_named():
    Path("idle.py").write_text(AGENTS)
    assert "must define act" in run("record --env Xor --steps 1 --agent idle.py:Idle a", status=2)


def test_a_gif_that_cannot_be_written_is_explained():
    pytest.importorskip("PIL")
    run("record --env Xor --steps 1 new")
    assert "--fps must be a number" in run("replay new --gif a.gif --fps nan", status=2)
    if sys.platform == "linux":
        assert "/dev/full: No space left" in run("replay new --gif /dev/full", status=1)
