"""What goes into a page. `tests/browser` checks what a browser makes of it."""

import os
from dataclasses import replace

import numpy as np
import pytest

from entity_gym import make_vec
from entity_gym.env import Entity, EnvList, Observation, ObsSpace, batch_obs
from entity_gym.errors import InvalidArgument, TraceFormatError
from entity_gym.serialization import SampleRecorder, Trace
from entity_gym.viewer import Replay
from entity_gym.viewer._describing import describe_step
from tests.cli.test_commands import run
from tests.serialization.support import (
    DATA,
    Everything,
    counters,
    integers,
    record,
    version1_file,
    version1_records,
)
from tests.viewer.support import (
    DEER,
    HIDDEN_FOX,
    HUNTER,
    episodes_in,
    record_hunt,
    recording_in,
    steps_of,
)


@pytest.fixture
def hunt(tmp_path):
    return record_hunt(tmp_path / "hunt", 7)


def test_an_episode_has_its_steps_choices_and_values(hunt):
    (episode,) = episodes_in(Replay(hunt, 1).html).values()
    assert (episode["number"], episode["total"], episode["ending"]) == (1, 3, "over")
    assert (episode["rewards"], episode["values"]) == ([1, 1, 1], [0.75, 1, 1.25])
    *steps, final = steps_of(episode)
    assert [step["entities"][HUNTER]["position"] for step in steps] == [[0, 0], [1, 0], [2, 0]]
    assert (final["entities"][HUNTER]["position"], final["actions"]) == ([3, 0], [])
    fox = steps[0]["entities"][HIDDEN_FOX]
    assert (fox["position"], fox["hidden"]) == ([5, 3], True)
    walk, aim = steps[1]["actions"]
    assert (walk["choices"], walk["mask"]) == ([2], [[True, False, True]])
    assert walk["probabilities"] == [[0.25, 0, 0.75]]
    assert (aim["actees"], aim["choices"], aim["mask"]) == (
        [DEER, HIDDEN_FOX],
        [0],
        [[True, False]],
    )
    assert aim["probabilities"] == [[1, 0]]


def test_without_logits_only_the_chosen_probability_is_known(tmp_path):
    trace = record_hunt(tmp_path / "t", 3, with_logits=False)
    walk, aim = steps_of(episodes_in(Replay(trace).html)[0])[0]["actions"]
    assert (walk["probabilities"], aim["probabilities"]) == ([["NaN", "NaN", 0.75]], None)


def test_every_kind_of_action_keeps_its_values(tmp_path):
    trace = record(EnvList(Everything, 2, seed=0), tmp_path / "t", 12)
    shown = episodes_in(Replay(trace).html)
    for episode in trace.episodes(include_incomplete=True):
        for frame, step in enumerate(steps_of(shown[episode.number])[: episode.steps]):
            choices = {action["name"]: action["choices"] for action in step["actions"]}
            for name, rows in episode.actions.items():
                expected = rows[frame].as_array().ravel()
                assert np.ravel(choices.get(name, [])) == pytest.approx(expected, rel=1e-5)


def test_a_hidden_anchor_hides_the_positions_that_depend_on_it():
    relative = Entity(["x", "y"], ["x", "y"], anchor="Ship")
    space = ObsSpace(entities={"Ship": Entity(["x", "y"]), "Rock": relative})
    features = {"Ship": [[1e6, 0]], "Rock": [[0.25, 1]]}
    obs = Observation(features=features, visible={"Ship": [False]}, done=False, reward=0)
    rock = describe_step(space, {}, batch_obs([obs], space, {}))["entities"][1]
    assert (rock["position"], rock["hiddenPosition"]) == ([1e6 + 0.25, 1], True)
    assert "hidden" not in rock


def test_a_long_trace_gives_a_spread_of_returns_and_says_so(tmp_path):
    # The nth episode takes one step, which pays 10 (n + 1).
    replay = Replay(record(counters(1), tmp_path / "t", 300))
    numbers = sorted(episodes_in(replay.html))
    assert (len(numbers), numbers[0], numbers[-1]) == (100, 0, 299)
    assert max(np.diff(numbers)) <= 5
    assert replay.summary == "100 of 300 episodes, spread from the best return to the worst"


def test_a_page_keeps_to_its_size(tmp_path):
    trace = record(counters(5), tmp_path / "t", 50)
    whole = len(Replay(trace).html)
    smaller = Replay(trace, megabytes=(whole - 1500) / 1e6)
    assert len(smaller.html) <= whole - 1500
    assert {0, 9} < episodes_in(smaller.html).keys() < set(range(10))
    with pytest.raises(InvalidArgument, match="episode 3 fit in a page of 0.01 MB; allow more"):
        Replay(trace, 3, megabytes=0.01)


def test_an_episode_comes_with_the_other_players_of_its_game(tmp_path):
    trace = record(make_vec("SnakeDuel", 2, seed=0), tmp_path / "t", 3)
    recording = recording_in(Replay(trace, 3).html)
    assert [[(e["number"], e["player"]) for e in game] for game in recording["games"]] == [
        [(2, 0), (3, 1)]
    ]
    assert (recording["first"], recording["summary"]) == (3, "episodes 2, 3")
    tight = (len(Replay(trace, 3).html) + 100) / 1e6
    assert Replay(trace, 3, megabytes=tight).summary == "episode 3"


def test_a_subsampled_episode_keeps_its_step_numbers_and_whole_return(tmp_path):
    trace = record(counters(20), tmp_path / "t", 20, subsample=3, seed=0)
    episode = episodes_in(Replay(trace).html)[0]
    clocks = [step["entities"][0]["features"][0] for step in steps_of(episode)]
    assert clocks == [*episode["stepNumbers"], 20]
    assert (len(clocks) < 15, episode["total"]) == (True, 2100)


@pytest.mark.parametrize("path", sorted(DATA.glob("*.trace")), ids=lambda path: path.stem)
def test_stored_traces_show(path):
    trace = Trace.load(path)
    episode = trace.episodes(include_incomplete=True)[1]
    shown = episodes_in(Replay(trace, episode.number).html)[episode.number]
    counts = [
        sum(rows.size1(n) for rows in episode.entities.values()) for n in range(episode.steps)
    ]
    assert [len(step["entities"]) for step in steps_of(shown)][: episode.steps] == counts


def test_version_0_shows(tmp_path):
    record(counters(2), tmp_path / "t", 5, version=1)
    data = version1_file(*version1_records((tmp_path / "t").read_bytes()), version=0)
    shown = episodes_in(Replay(Trace.deserialize(data)).html)
    assert {n: each["total"] for n, each in shown.items()} == {0: 30, 1: 70, 2: 0}


@pytest.mark.parametrize("choice", [-1, 3])
def test_a_choice_that_does_not_exist_is_refused(hunt, choice):
    wrong = replace(hunt.samples[0], actions={"walk": integers([[choice]], [1])})
    with pytest.raises(TraceFormatError, match="episode 0 does not fit"):
        Replay(replace(hunt, samples=[wrong]))


def test_the_command_writes_a_page_and_keeps_the_old_one(hunt, tmp_path):
    page = tmp_path / "out.html"
    page.write_text("mine")
    result = run("replay", str(tmp_path / "hunt"), "--html", str(page))
    assert "out.html.1" in result.output
    assert result.output.endswith(" MB: all 3 episodes\n")
    assert (tmp_path / "out.html.1").read_text() == "mine"
    assert episodes_in(page.read_text()).keys() == {0, 1, 2}


def test_the_command_explains_what_it_refuses(hunt, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.link("hunt", "alias")
    SampleRecorder("empty", hunt.action_space, hunt.obs_space).close()
    SampleRecorder("bare", None, None).close()
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for arguments, message in {
        "hunt --html hunt": "hunt is the trace itself",
        "hunt --html alias": "alias is the trace itself",
        "hunt --html out --episode 9": "no episode 9; its numbers go from 0 to 2",
        "hunt --html out --gif film": "either --html or --gif",
        "hunt --html out --megabytes nan": "megabytes must be more than 0",
        "hunt --html nowhere/out": "nowhere/out: ",
        "empty --html out": "no frame to show",
        "bare --html out": "bare was recorded without its spaces",
    }.items():
        result = run("replay", *arguments.split())
        assert result.exit_code != 0
        assert message in result.output
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
