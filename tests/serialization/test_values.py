"""The returns that an agent predicted, and the players that episodes belong to."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_array_equal

from entity_gym import make_vec, random_actions
from entity_gym.cli import main
from entity_gym.errors import InvalidAction, InvalidArgument, TraceFormatError
from entity_gym.serialization import Sample, SampleRecorder, SampleRecordingVecEnv, Trace
from tests.serialization.support import counters, record

NAN = float("nan")


def record_values(path, *steps, flush=False, **options):
    """Two slots, whose episodes take two and three steps."""
    rng = np.random.default_rng(0)
    with SampleRecordingVecEnv(counters(2, 3), path, **options) as vec:
        batch = vec.reset()
        for values in steps:
            batch = vec.act(random_actions(batch, vec.action_space(), rng), values=values)
            if flush:
                vec.sample_recorder.flush()
    return Trace.load(path)


@pytest.mark.parametrize("flush", [False, True])
def test_values_follow_their_frames(tmp_path, flush):
    trace = record_values(tmp_path / "t", [0.5, NAN], None, np.array([3, 4]), flush=flush)
    assert_array_equal(trace.samples[0].values, np.float32([0.5, NAN]), strict=True)
    assert trace.samples[1].values is None
    for first, second in (trace.episodes(), trace.iter_episodes()):
        assert_array_equal(first.values, [0.5, NAN])
        assert_array_equal(second.values, [NAN, NAN, 4])
    (batch,) = trace.batches(6, shuffle=False)
    assert_array_equal(batch.values, [0.5, NAN, NAN, NAN, 3, 4])
    assert_array_equal(Sample.deserialize(replace(batch, result=None).serialize()).values[-1], 4)


def test_subsampling_keeps_the_values_of_the_kept_frames(tmp_path):
    steps = [[step % 2, 10 + step % 3] for step in range(30)]
    trace = record_values(tmp_path / "t", *steps, subsample=2, seed=0)
    (batch,) = trace.batches(60, shuffle=False)
    assert 10 < len(batch.step) < 50
    assert_array_equal(batch.values, 10 * batch.obs.env_ids + batch.step)


def test_traces_and_pickles_without_values(tmp_path):
    trace = record_values(tmp_path / "t", None, None)
    for loaded in (trace.samples[0], trace.episodes()[0]):
        assert vars(loaded).pop("values") is None
        assert pickle.loads(pickle.dumps(loaded)).values is None


@pytest.mark.parametrize(
    ("values", "message"),
    [([1], "1 values for 2 slots"), ([[1], [2]], "one number per slot"), (["a", "b"], "numbers")],
)
def test_wrong_values_are_refused(tmp_path, values, message):
    with pytest.raises(InvalidAction, match=message):
        record_values(tmp_path / "t", values)


def test_values_that_do_not_match_their_frames_make_no_episode(tmp_path):
    trace = record_values(tmp_path / "t", [1, 2])
    with SampleRecorder(tmp_path / "u", trace.action_space, trace.obs_space, 1) as recorder:
        recorder.record(replace(trace.samples[0], values=np.float32([1])))
    with pytest.raises(TraceFormatError, match="'values' does not have one entry for each frame"):
        Trace.load(tmp_path / "u").episodes()


def test_version_1_says_that_it_leaves_values_out(tmp_path):
    record_values(tmp_path / "t", [1, NAN], [2, 3])
    result = CliRunner().invoke(main, ["convert", str(tmp_path / "t"), str(tmp_path / "old")])
    assert "3 predicted returns" in result.output
    assert Trace.load(tmp_path / "old").samples[0].values is None


def test_an_episodes_number_tells_its_player(tmp_path):
    for steps in (7, 60):
        trace = record(make_vec("SnakeDuel", 3, seed=0), tmp_path / "t", steps, append=True)
    (batch,) = trace.batches(1000, shuffle=False)
    assert trace.num_players == 2
    assert max(batch.episode) > 12
    assert_array_equal(np.array(batch.episode) % 2, batch.obs.env_ids % 2)
    CliRunner().invoke(main, ["convert", "--version=2", str(tmp_path / "t"), str(tmp_path / "u")])
    assert Trace.load(tmp_path / "u").num_players == 2


def test_runs_that_disagree_about_the_players_say_nothing(tmp_path):
    trace = record(make_vec("SnakeDuel", 1, seed=0), tmp_path / "t", 2)
    SampleRecorder(tmp_path / "t", trace.action_space, trace.obs_space, 1, append=True).close()
    assert Trace.load(tmp_path / "t").num_players == 1


def test_a_number_of_players_that_no_episode_number_can_hold_is_refused(tmp_path):
    with pytest.raises(InvalidArgument, match="num_players must be from 1 to"):
        SampleRecorder(tmp_path / "t", None, None, num_players=2**63)
