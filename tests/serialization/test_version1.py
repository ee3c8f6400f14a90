"""Files of entity-gym 0.1.10, and files for it.

The tests against the real release need its interpreter in ENTITY_GYM_PEER_PYTHON.
"""

import json
import os
import subprocess

import msgpack
import msgpack_numpy
import numpy as np
import pytest
from click.testing import CliRunner

from entity_gym import make_vec
from entity_gym.cli import main
from entity_gym.env import (
    AddMetricsWrapper,
    CategoricalAction,
    Entity,
    EnvList,
    GlobalCategoricalAction,
    ObsSpace,
)
from entity_gym.errors import InvalidArgument, TraceFormatError
from entity_gym.serialization import SampleRecorder, SampleRecordingVecEnv, Trace
from entity_gym.serialization.msgpack_ragged import ragged_buffer_decode, ragged_buffer_encode
from tests.serialization.support import (
    DATA,
    Everything,
    counters,
    outline,
    play,
    record,
    rows,
    version1_file,
    version1_records,
)

EXPECTED = json.loads((DATA / "expected.json").read_text())
PEER = os.environ.get("ENTITY_GYM_PEER_PYTHON")
needs_peer = pytest.mark.skipif(not PEER, reason="ENTITY_GYM_PEER_PYTHON is not set")


def run_peer(script, *paths):
    """Isolated, so that it cannot import this checkout instead."""
    check = "import importlib.metadata as m; assert m.version('entity-gym') == '0.1.10'\n"
    result = subprocess.run([PEER, "-I", "-c", check + script, *paths], capture_output=True)
    assert result.returncode == 0, result.stderr.decode()
    return json.loads(result.stdout.splitlines()[-1])


def as_version_0(data):
    header, *samples = version1_records(data)
    fields = msgpack.unpackb(header)
    del fields["subsample"]
    return version1_file(msgpack.packb(fields), *samples, version=0)


@pytest.mark.parametrize("name", EXPECTED)
def test_the_sample_files_have_their_samples_and_frames(name):
    trace = Trace.load(DATA / name)
    assert len(trace.samples) == EXPECTED[name]["samples"]
    assert sum(e.steps for e in trace.episodes(True)) == EXPECTED[name]["frames"]
    assert sum(side.frames for side in trace.train_test_split()) == EXPECTED[name]["frames"]


@pytest.mark.parametrize("name", ["cherry_pick.trace", "rock_paper_scissors.trace"])
@pytest.mark.parametrize("form", [bytes, as_version_0])
@pytest.mark.parametrize("method", ["episodes", "iter_episodes"])
def test_the_sample_files_have_the_right_totals(name, form, method):
    episodes = getattr(Trace.deserialize(form((DATA / name).read_bytes())), method)()
    found = {str(e.number): [e.steps, round(e.total_reward, 5)] for e in episodes}
    assert found == EXPECTED[name]["episodes"]


def test_a_subsampled_file_says_that_it_shows_no_endings():
    trace = Trace.load(DATA / "minesweeper_subsampled.trace")
    assert trace.subsample == 3
    with pytest.warns(RuntimeWarning, match="end of no episode"):
        assert trace.episodes() == []


def test_the_last_result_is_unknown(path):
    episodes = record(counters(1), path, 4, version=1).episodes(include_incomplete=True)
    assert [e[2:] for e in outline(episodes)] == [(10, True), (20, True), (30, True), (0, False)]
    assert np.isnan(episodes[-1].rewards).all()


def test_an_ending_survives_a_reset_right_after_it(path):
    with SampleRecordingVecEnv(counters(2), path, version=1) as vec:
        play(vec, vec.reset(), 2)
        play(vec, vec.reset(), 1)
    assert outline(Trace.load(path).episodes()) == [(0, 2, 30, True)]


@pytest.mark.parametrize("name", EXPECTED)
def test_the_sample_files_are_written_back_unchanged(path, name):
    trace = Trace.load(DATA / name)
    with SampleRecorder(path, trace.action_space, trace.obs_space, trace.subsample, 1) as recorder:
        for sample in trace.samples:
            recorder.record(sample)
    assert path.read_bytes() == (DATA / name).read_bytes()
    assert trace.samples[0].serialize() == list(version1_records(path.read_bytes()))[1]


def test_what_version_1_cannot_hold_is_refused(path, tmp_path):
    with pytest.raises(InvalidArgument, match='cannot hold the continuous action "velocity"'):
        SampleRecordingVecEnv(make_vec("ReachTarget", 1), path, version=1)
    with pytest.raises(InvalidArgument, match="cannot hold .* autoreset"):
        SampleRecordingVecEnv(counters(1, autoreset=False), path, version=1)
    assert not path.exists()
    [sample] = record(EnvList(Everything, 50, seed=0), tmp_path / "new", 1).samples
    with SampleRecorder(path, None, None, version=1) as recorder:
        with pytest.raises(InvalidArgument, match='cannot hold the mask of .* "aim"'):
            recorder.record(sample)
        sample.obs.action_masks["aim"].mask = None
        with pytest.raises(InvalidArgument, match='cannot hold the continuous action "push"'):
            recorder.record(sample)
    assert Trace.load(path).samples == []


def test_slots_that_change_are_refused(path):
    with SampleRecordingVecEnv(counters(9, 9), path, version=1) as vec:
        play(vec, vec.reset(), 2)
        with pytest.raises(InvalidArgument, match="slots change"):
            play(vec, vec.resize(1), 1)
    assert len(Trace.load(path).samples) == 2


@pytest.mark.parametrize("module", [msgpack, msgpack_numpy])
def test_the_hooks_carry_batches_spaces_and_actions(module):
    vec = AddMetricsWrapper(make_vec("MineSweeper", 2, orbital_cannon=True))
    actions = [CategoricalAction([1], np.array([0]), ["a"]), GlobalCategoricalAction(0, "a")]
    value = [vec.reset(), vec.obs_space(), vec.action_space(), actions, np.float32(0.5)]
    data = module.packb(value, default=ragged_buffer_encode)
    assert module.unpackb(data, object_hook=ragged_buffer_decode) == value
    with pytest.raises(TraceFormatError, match="no class 'Popen'"):
        ragged_buffer_decode({"__classname__": "Popen", "data": {}})
    with pytest.raises(InvalidArgument, match="continuous"):
        module.packb(Everything().action_space(), default=ragged_buffer_encode)


PEER_READS = """
import json, sys
from entity_gym.serialization import Trace
def rows(buffer):
    return [buffer[i].as_array().tolist() for i in range(buffer.size0())]
print(json.dumps([
    {
        "spaces": repr((t.obs_space, t.action_space)),
        "frames": sum(e.steps for e in t.episodes(include_incomplete=True)),
        "complete": [e.number for e in t.episodes()],
        "samples": [
            [s.episode, s.obs.reward.tolist(), {n: m.sum for n, m in s.obs.metrics.items()}]
            + [{n: rows(b) for n, b in d.items()} for d in (s.obs.features, s.actions)]
            for s in t.samples
        ],
    }
    for t in map(Trace.load, sys.argv[1:])
]))
"""


@needs_peer
def test_0_1_10_loads_what_the_recorder_and_convert_write(tmp_path):
    paths, expected = [], []
    for game in ("MineSweeper", "CherryPick", "Xor", "RockPaperScissors", "MultiSnake"):
        direct, new, converted = (str(tmp_path / f"{game}.{form}") for form in "abc")
        record(AddMetricsWrapper(make_vec(game, 3, seed=0)), direct, 20, version=1)
        trace = record(AddMetricsWrapper(make_vec(game, 3, seed=0)), new, 20)
        assert CliRunner().invoke(main, ["convert", new, converted]).exit_code == 0
        last = trace.samples[-1].episode
        types = {name: Entity(each.features) for name, each in trace.obs_space.entities.items()}
        without_hints = ObsSpace(trace.obs_space.global_features, types)
        facts = {
            "spaces": repr((without_hints, trace.action_space)),
            "frames": 60,
            "complete": [e.number for e in trace.episodes() if e.number not in last],
            "samples": [
                [s.episode, s.obs.reward.tolist(), {n: m.sum for n, m in s.obs.metrics.items()}]
                + [{n: rows(b) for n, b in d.items()} for d in (s.obs.features, s.actions)]
                for s in trace.samples
            ],
        }
        paths += [direct, converted]
        expected += [facts, facts]
    assert run_peer(PEER_READS, *paths) == expected


PEER_RECORDS = """
import json, sys
import numpy as np
from entity_gym.env import AddMetricsWrapper, EnvList
from entity_gym.examples import MoveToOrigin
from entity_gym.serialization import SampleRecordingVecEnv
from ragged_buffer import RaggedBufferI64
vec = SampleRecordingVecEnv(AddMetricsWrapper(EnvList(MoveToOrigin, 1)), sys.argv[1])
thrust = {n: RaggedBufferI64.from_array(np.zeros((1, 1, 1), np.int64)) for n in vec.action_space()}
rewards = []
for steps in (10, 33):
    vec.reset(vec.obs_space())
    rewards += [vec.act(thrust, vec.obs_space()).reward.item() for _ in range(steps)]
vec.close()
print(json.dumps(rewards))
"""


@needs_peer
def test_a_reset_in_a_file_of_0_1_10_starts_a_new_episode(path):
    rewards = run_peer(PEER_RECORDS, path)
    episodes = Trace.load(path).episodes(include_incomplete=True)
    assert [(e.steps, e.complete) for e in episodes] == [(10, False), (32, True), (1, False)]
    assert [e.total_reward for e in episodes] == pytest.approx(
        [sum(rewards[:9]), sum(rewards[10:42]), 0]
    )
