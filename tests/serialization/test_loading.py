"""Samples, episodes, splits and minibatches."""

import copy
import dataclasses
import gc
import pickle
import random
from dataclasses import fields, replace

import numpy as np
import pytest

from entity_gym import make_vec, random_actions
from entity_gym.env import EnvList
from entity_gym.errors import InvalidArgument, TraceFormatError
from entity_gym.ragged import RaggedBufferBool
from entity_gym.ragged_dict import RaggedBatchDict
from entity_gym.serialization import MergedSamples, SampleRecordingVecEnv, Trace
from entity_gym.serialization._load.reader import _Version2Reader
from tests.serialization.support import Everything, counters, floats, outline, record, rows


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    """400 frames in 80 records."""
    path = tmp_path_factory.mktemp("loading") / "everything.trace"
    return record(EnvList(Everything, 5, seed=0), path, 80, flush=True)


@pytest.fixture
def reads(monkeypatch):
    """The chunks that get decoded."""
    chunks, read = [], _Version2Reader.read
    monkeypatch.setattr(_Version2Reader, "read", lambda s, i: chunks.append(i) or read(s, i))
    return chunks


def contents(features, visible, masks, actions):
    """Each frame as plain values, with the flags that it lacks spelled out."""

    def flags(buffer, counts):
        if buffer is None:
            return [[True] * count for count in counts]
        return [[flag for row in frame for flag in row] for frame in rows(buffer)]

    a, aim = features["A"].size1(), masks["aim"]
    columns = [
        *map(rows, [*features.values(), *actions.values(), aim.actees]),
        *(rows(mask.actors) for mask in masks.values()),
        flags(visible.get("A"), a),
        flags(masks["move"].mask, 3 * a),
        flags(aim.mask, a * aim.actees.size1()),
    ]
    return list(zip(*columns, strict=True))


def frames_of(samples):
    """By episode and step."""
    return [
        pair
        for s in samples
        for pair in zip(
            zip(s.episode, s.step, strict=True),
            contents(s.obs.features, s.obs.visible, s.obs.action_masks, s.actions),
            strict=True,
        )
    ]


def test_samples_are_a_lazy_sequence(path, reads):
    samples = record(counters(99), path, 10, flush=True).samples
    assert (len(samples), reads) == (10, [])
    assert (samples[7].step, samples[-1].step, reads) == ([7], [9], [7, 9])
    assert [s.step for s in samples[8:2:-3]] == [[8], [5]]
    with pytest.raises(IndexError, match="no sample 10"):
        samples[10]
    samples[3].obs.reward[:] = -1
    assert samples[3].obs.reward.tolist() == [30]


@pytest.mark.parametrize(
    "change",
    [
        lambda samples: samples.extend(samples[:2]),
        lambda samples: samples.append(samples.pop(0)),
        lambda samples: samples.__iadd__(samples.copy()),
        lambda samples: samples.__delitem__(slice(2, None)),
        lambda samples: samples.sort(key=lambda sample: sample.step),
        lambda samples: samples.reverse(),
        lambda samples: samples.clear(),
        lambda samples: random.Random(0).shuffle(samples),
    ],
)
def test_samples_can_be_changed_as_a_list_can(path, change):
    loaded = record(counters(3), path, 6)
    listed = replace(loaded, samples=list(loaded.samples))
    change(loaded.samples)
    change(listed.samples)
    assert loaded.samples == listed.samples == copy.copy(loaded.samples)
    assert loaded.episodes(include_incomplete=True) == listed.episodes(include_incomplete=True)


def test_a_sample_that_is_assigned_back_keeps_its_changes(path):
    trace = record(counters(3), path, 3)
    sample = trace.samples[1]
    sample.result.reward[:] = 0
    trace.samples[1] = sample
    assert outline(trace.episodes()) == [(0, 3, 40, True)]


def test_streams_read_only_what_they_need(trace, reads):
    next(trace.iter_episodes())
    assert len(reads) <= 4
    reads.clear()
    next(trace.batches(4, buffer_size=20))
    assert len(reads) == 4


@pytest.mark.parametrize("method", ["episodes", "iter_episodes"])
@pytest.mark.parametrize("in_memory", [False, True])
def test_episodes_hold_exactly_the_frames_of_the_samples(trace, method, in_memory):
    if in_memory:
        trace = Trace(trace.action_space, trace.obs_space, list(trace.samples))
    found, finals = [], {}
    for e in getattr(trace, method)(include_incomplete=True):
        places = [(e.number, step) for step in e.step_numbers]
        found += zip(places, contents(e.entities, e.visible, e.masks, e.actions), strict=True)
        assert e.total_reward == e.rewards.sum()
        if e.complete:
            finals[e.number] = rows(e.final.features["A"])[0]
    assert sorted(found) == sorted(frames_of(trace.samples))
    results = [s.result for s in trace.samples if s.result.final]
    assert finals == {
        number: last
        for r in results
        for number, last in zip(r.episode[r.done], rows(r.final.features["A"]), strict=True)
    }


def test_the_flags_of_streamed_episodes_stay_aligned_when_merged(trace):
    visible, entities = RaggedBatchDict(RaggedBufferBool), []
    for episode in trace.iter_episodes():
        visible.extend(episode.visible)
        entities += episode.entities["A"].size1().tolist()
    assert visible.buffers["A"].size1().tolist() == entities


def test_loaded_episodes_are_ordinary_dataclasses(path):
    episodes = record(counters(*[1] * 300), path, 2).episodes()
    assert [rows(e.final.features["Clock"]) for e in episodes[299:301]] == [[[[1, 1]]], [[[1, 2]]]]
    assert episodes == list(Trace.load(path).iter_episodes())
    episode = episodes[-1]
    episode.logits = {"tick": floats([[1, 2]], [1])}
    episode.actions["tick"].push_empty()
    assert episode.actions["tick"].size0() == 2 != episodes[-2].actions["tick"].size0()
    for twin in (pickle.loads(pickle.dumps(episode)), copy.copy(episode), replace(episode)):
        assert twin == episode
        assert vars(twin).keys() == {field.name for field in fields(episode)}
        assert twin.logits


def test_episodes_can_be_filtered_by_return(trace):
    expected = [e for e in outline(trace.episodes()) if 4 <= e[2] <= 7]
    assert 10 < len(expected) < len(trace.episodes())
    bounds = {"min_return": 4, "max_return": 7}
    assert outline(trace.episodes(**bounds)) == expected
    assert sorted(outline(trace.iter_episodes(**bounds))) == expected
    batched = [n for batch in trace.batches(7, buffer_size=30, **bounds) for n in batch.episode]
    assert sorted(batched) == [number for number, steps, *_ in expected for _ in range(steps)]
    assert list(trace.batches(7, min_return=1e9)) == trace.episodes(min_return=1e9) == []


@pytest.mark.parametrize("buffer_size", [1, 50, 10_000])
@pytest.mark.parametrize("shuffle", [False, True])
def test_batches_hold_every_frame_once(trace, shuffle, buffer_size):
    batches = list(trace.batches(32, shuffle, seed=1, buffer_size=buffer_size))
    assert [len(batch.obs) for batch in batches] == [32] * 12 + [16]
    found, recorded = frames_of(batches), frames_of(trace.samples)
    assert sorted(found) == sorted(recorded)
    assert (found == recorded) != shuffle


def test_the_seed_fixes_the_order_and_a_batch_spans_the_file(trace):
    first, again, other = (next(trace.batches(32, seed=s, buffer_size=64)) for s in (1, 1, 2))
    assert first == again
    assert first.episode != other.episode
    assert np.ptp(first.episode) > len(trace.episodes()) / 2


def test_the_split_keeps_all_frames_and_whole_episodes(trace):
    trace = Trace(trace.action_space, trace.obs_space, list(trace.samples))
    before = copy.deepcopy(trace)
    sides = trace.train_test_split(0.25)
    assert sides == trace.train_test_split(0.25) != trace.train_test_split(0.25, seed=1)
    assert trace == before
    assert sides[0].frames + sides[1].frames == 400
    assert abs(sides[1].frames - 100) <= 2
    episode_of = {repr(frame): number for (number, _), frame in frames_of(trace.samples)}
    train, test = (
        [
            episode_of.pop(repr(frame))
            for frame in contents(*(d.buffers for d in (s.entities, s.visible, s.masks, s.actions)))
        ]
        for s in sides
    )
    assert not episode_of
    assert set(train).isdisjoint(test)


@pytest.mark.parametrize(("fraction", "frames"), [(0, 0), (0.01, 3), (0.99, 3), (1, 6)])
def test_each_side_of_a_split_gets_an_episode(path, fraction, frames):
    train, test = record(counters(3), path, 6).train_test_split(fraction)
    assert (train.frames, test.frames) == (6 - frames, frames)


def test_an_empty_trace_has_nothing(path):
    trace = record(counters(3), path, 0)
    assert trace.train_test_split() == (MergedSamples.empty(), MergedSamples.empty())
    assert trace.episodes(True) == list(trace.iter_episodes(True)) == list(trace.batches(1)) == []


def test_select_entity_actions_keep_actees_and_merge_logits_of_any_width(path):
    with SampleRecordingVecEnv(make_vec("CherryPick", 1, num_cherries=6), path) as vec:
        batch = vec.reset()
        for logits in (None, {"Pick Cherry": floats([[1] * 5], [1])}, [[2] * 4]):
            logits = {"Pick Cherry": floats(logits, [1])} if isinstance(logits, list) else logits
            actions = random_actions(batch, vec.action_space(), np.random.default_rng(0))
            batch = vec.act(actions, None, None, logits)
    trace, pushed = Trace.load(path), MergedSamples.empty()
    [episode] = trace.episodes()
    assert rows(episode.masks["Pick Cherry"].actors) == [[[6]], [[5]], [[4]]]
    assert episode.masks["Pick Cherry"].actees.size1().tolist() == [6, 5, 4]
    for sample in trace.samples:
        pushed.push_sample(sample)
    expected = [[], [[1] * 5], [[2] * 4 + [-np.inf]]]
    for logits in (
        episode.logits,
        pushed.logits.buffers,
        trace.train_test_split()[0].logits.buffers,
    ):
        assert rows(logits["Pick Cherry"]) == expected
    pushed = MergedSamples.empty()
    for sample in reversed(trace.samples):
        pushed.push_sample(sample)
    assert rows(pushed.logits.buffers["Pick Cherry"]) == expected[::-1]


def test_the_samples_of_two_runs_can_be_joined(path):
    trace = record(counters(2), path, 3)
    joined = Trace(trace.action_space, trace.obs_space, trace.samples + trace.samples)
    expected = [(0, 2, 30, True)] * 2 + [(1, 1, 30, False)] * 2
    assert outline(joined.episodes(include_incomplete=True)) == expected


def test_buffers_that_disagree_make_no_episode(path):
    trace = record(counters(2), path, 2)
    trace.samples = list(trace.samples)
    trace.samples[1].actions["tick"].push_empty()
    with pytest.raises(TraceFormatError, match="'actions/tick' does not have one entry for each"):
        trace.episodes()


def test_a_trace_can_be_pickled_and_outlives_the_name_of_its_file(path):
    trace = record(counters(2), path, 4)
    twin = pickle.loads(pickle.dumps(trace))
    with pytest.warns(RuntimeWarning, match="held data"):
        record(counters(1), path, 1)
    assert outline(trace.episodes()) == outline(twin.episodes())
    assert outline(twin.episodes()) == [(0, 2, 30, True), (1, 2, 70, True)]


@pytest.mark.parametrize("version", [1, 2])
def test_a_file_that_is_overwritten_after_loading_is_noticed(tmp_path, path, version):
    trace = record(counters(2), path, 4, version=version)
    record(counters(3), tmp_path / "other", 4, version=version)
    path.write_bytes((tmp_path / "other").read_bytes())
    with pytest.raises(TraceFormatError, match="changed since"):
        trace.episodes()


def test_long_work_can_show_a_bar(path, capsys):
    record(counters(2), path, 4)
    assert not capsys.readouterr().err
    trace = Trace.load(path, progress_bar=True)
    assert "Checking" in capsys.readouterr().err
    for work in (trace.episodes, trace.iter_episodes, trace.train_test_split):
        list(work(progress_bar=True))
        assert "0/4" in capsys.readouterr().err
    list(trace.batches(2, progress_bar=True))
    assert "0/4" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda trace: trace.batches(0), "batch_size"),
        (lambda trace: trace.batches(1, seed=-1), "seed"),
        (lambda trace: trace.iter_episodes(min_return=2, max_return=1), "min_return"),
        (lambda trace: trace.train_test_split(10), "test_frac"),
    ],
)
def test_wrong_arguments_are_refused_at_once(trace, call, message):
    with pytest.raises(InvalidArgument, match=message):
        call(trace)


@pytest.mark.parametrize("enabled", [True, False])
def test_loaded_episodes_are_plain_and_the_collector_is_left_as_it_was(enabled, tmp_path):
    with SampleRecordingVecEnv(make_vec("Xor", 2, seed=0), tmp_path / "trace") as vec:
        vec.act(random_actions(vec.reset(), vec.action_space(), np.random.default_rng(0)))
    (gc.enable if enabled else gc.disable)()
    try:
        episode, _ = Trace.load(tmp_path / "trace").episodes()
        assert gc.isenabled() == enabled
    finally:
        gc.enable()
    assert list(vars(episode)) == [field.name for field in dataclasses.fields(episode)]
