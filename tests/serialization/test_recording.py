"""What SampleRecordingVecEnv stores, seen through episodes."""

import inspect

import numpy as np
import pytest

from entity_gym import make_vec, random_actions
from entity_gym.env import (
    AddMetricsWrapper,
    Entity,
    EnvList,
    MultiAgentEnvironment,
    ObsSpace,
    VecEnv,
    VecEnvWrapper,
    VecObs,
    batch_obs,
)
from entity_gym.errors import InvalidAction, InvalidArgument, InvalidState
from entity_gym.serialization import (
    Episode,
    MergedSamples,
    Sample,
    SampleRecorder,
    SampleRecordingVecEnv,
    Trace,
)
from tests.serialization.support import (
    Counter,
    Everything,
    counters,
    floats,
    integers,
    outline,
    play,
    record,
    rows,
)


def all_episodes(path):
    return outline(Trace.load(path).episodes(include_incomplete=True))


def test_one_step_episodes_keep_their_own_rewards(path):
    episodes = record(counters(1), path, 3).episodes(include_incomplete=True)
    assert outline(episodes) == [(0, 1, 10, True), (1, 1, 20, True), (2, 1, 30, True)]


def test_exactly_one_episode_is_complete_and_has_its_final_observation(path):
    trace = record(counters(3), path, 3)
    [episode] = trace.episodes(include_incomplete=True)
    assert episode.complete
    assert not episode.truncated
    assert [sample.step for sample in trace.samples] == [[0], [1], [2]]
    assert episode.step_numbers == [0, 1, 2]
    assert episode.rewards.tolist() == [10, 20, 30]
    assert rows(episode.entities["Clock"]) == [[[0, 0]], [[1, 1]], [[2, 2]]]
    assert rows(episode.final.features["Clock"]) == [[[3, 3]]]


def test_truncation_is_kept(path):
    episodes = record(make_vec("ReachTarget", 2, max_steps=2, seed=0), path, 2).episodes()
    assert [(e.truncated, e.final.truncated.tolist()) for e in episodes] == [(True, [True])] * 2


@pytest.mark.parametrize(("version", "totals"), [(2, (550, 230)), (1, (450, 110))])
def test_a_reset_leaves_an_incomplete_episode(path, version, totals):
    with SampleRecordingVecEnv(counters(32), path, version=version) as vec:
        play(vec, vec.reset(), 10)
        vec.reset()
        play(vec, vec.reset(), 2)
    assert all_episodes(path) == [(0, 10, totals[0], False), (1, 2, totals[1], False)]


def test_a_stream_lets_go_of_an_episode_that_a_reset_stopped(path):
    with SampleRecordingVecEnv(counters(3), path) as vec:
        play(vec, vec.reset(), 2)
        play(vec, vec.reset(), 3)
    trace = Trace.load(path)
    assert [sample.result.abandoned.tolist() for sample in trace.samples] == [[], [], [0], [], []]
    assert [e.number for e in trace.iter_episodes(include_incomplete=True)] == [0, 1]


def test_reset_where_stops_only_its_slots(path):
    with SampleRecordingVecEnv(counters(3, 3), path) as vec:
        play(vec, vec.reset(), 2)
        play(vec, vec.reset_where([0]), 1)
    assert all_episodes(path) == [(0, 2, 30, False), (1, 3, 60, True), (2, 1, 30, False)]


def test_resize_leaves_the_other_episodes_alone(path):
    with SampleRecordingVecEnv(counters(3, 3), path) as vec:
        play(vec, vec.reset(), 1)
        play(vec, vec.resize(1), 1)
        play(vec, vec.resize(2), 1)
    assert all_episodes(path) == [(0, 3, 60, True), (1, 1, 10, False), (2, 1, 10, False)]


def test_slots_that_wait_for_a_reset_are_not_recorded(path):
    with SampleRecordingVecEnv(counters(1, 3, autoreset=False), path) as vec:
        play(vec, vec.reset(), 4)
        play(vec, vec.reset_where([0]), 2)
    assert all_episodes(path) == [(0, 1, 10, True), (1, 3, 60, True), (2, 1, 20, True)]
    assert [len(s.obs) for s in Trace.load(path).samples] == [2, 1, 1, 0, 1, 0]


class OldVecEnv(VecEnv):
    """Written for 0.1.10: six fields, a filter in every call, and one reward array for ever."""

    def __init__(self, inner):
        self.inner, self.reward = inner, np.zeros(len(inner))

    def obs_space(self):
        return self.inner.obs_space()

    def action_space(self):
        return self.inner.action_space()

    def reset(self, obs_config):
        return self.shown(self.inner.reset(obs_config))

    def act(self, actions, obs_filter):
        return self.shown(self.inner.act(actions, obs_filter))

    def shown(self, batch):
        self.reward[:] = batch.reward
        return VecObs(batch.features, {}, batch.action_masks, self.reward, batch.done, {})

    def render(self, **kwargs):
        raise NotImplementedError

    def __len__(self):
        return len(self.inner)


def test_a_third_party_vectorizer_has_right_totals_and_no_finals(path):
    episodes = record(OldVecEnv(counters(1, 2)), path, 2).episodes(include_incomplete=True)
    assert outline(episodes) == [(0, 1, 10, True), (1, 2, 30, True), (2, 1, 20, True)]
    assert [e.final for e in episodes] == [None] * 3


class TwoPlayers(Counter, MultiAgentEnvironment):
    """The first is out after one step, and the second ends the game after three."""

    num_players = 2

    def observe(self, reward):
        first, second = Counter.observe(self, reward), Counter.observe(self, reward)
        first.done = self.step >= 1
        return [first, second]


@pytest.mark.parametrize("autoreset", [True, False])
def test_a_player_who_is_out_ends_one_episode_only(path, autoreset):
    record(EnvList(TwoPlayers, 1, autoreset=autoreset), path, 6)
    expected = [(0, 1, 10, True), (1, 3, 60, True), (2, 1, 40, True), (3, 3, 150, True)]
    assert all_episodes(path) == expected[: 4 if autoreset else 2]


class Rebuilds(VecEnvWrapper):
    def after_step(self, batch, slots):
        return VecObs(batch.features, {}, batch.action_masks, batch.reward, batch.done, {})


def test_a_player_who_is_out_is_noticed_without_final_observations(path):
    record(Rebuilds(EnvList(TwoPlayers, 1)), path, 6)
    expected = [(0, 1, 10, True), (1, 3, 60, True), (2, 1, 40, True), (3, 3, 150, True)]
    assert all_episodes(path) == expected


def test_workers_give_the_same_trace(tmp_path):
    local = record(make_vec("MineSweeper", 3, seed=0), tmp_path / "local", 30)
    parallel = record(make_vec("MineSweeper", 3, seed=0, processes=2), tmp_path / "parallel", 30)
    assert parallel.episodes() == local.episodes() != []


def test_subsampling_drops_frames_only(tmp_path):
    whole, thinned = (
        record(
            EnvList(Everything, 8, seed=1), tmp_path / str(k), 12, subsample=k, seed=0
        ).episodes()
        for k in (1, 4)
    )
    assert len(whole) >= 20
    facts = [[(e.number, e.total_reward, e.truncated) for e in each] for each in (whole, thinned)]
    assert facts[0] == facts[1]
    assert 0.1 < sum(e.steps for e in thinned) / sum(e.steps for e in whole) < 0.4
    assert any(e.steps == 0 for e in thinned)
    for full, part in zip(whole, thinned, strict=True):
        assert rows(part.entities["A"]) == [rows(full.entities["A"])[s] for s in part.step_numbers]
        assert part.rewards.tolist() == full.rewards[part.step_numbers].tolist()


def test_what_the_caller_does_to_a_batch_is_not_recorded(path):
    with SampleRecordingVecEnv(counters(3), path) as vec:
        batch = vec.reset()
        for _ in range(3):
            actions = {"tick": integers([[1]], [1])}
            batch.features["Clock"].clear()
            batch = vec.act(actions)
            batch.reward *= 0.01
            batch.done[:] = False
            actions["tick"].clear()
        batch.final.reward *= 0
    trace = Trace.load(path)
    [episode] = trace.episodes()
    assert [s.obs.reward.tolist() for s in trace.samples] == [[0], [10], [20]]
    assert (episode.total_reward, episode.final.reward.tolist()) == (60, [30])
    assert rows(episode.actions["tick"]) == [[[1]]] * 3
    assert episode.entities["Clock"].items() == 3


def test_samples_hold_the_batches_and_actions_of_the_run(path):
    rng, seen = np.random.default_rng(0), []
    with SampleRecordingVecEnv(AddMetricsWrapper(EnvList(Everything, 3, seed=0)), path) as vec:
        batch = vec.reset()
        for _ in range(20):
            actions = random_actions(batch, vec.action_space(), rng)
            after = vec.act(actions)
            seen.append((batch, actions, after.final))
            batch.final, batch = None, after
    assert [(s.obs, s.actions, s.result.final) for s in Trace.load(path).samples] == seen


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (({"tick": integers([[7]], [1])},), "chose 7"),
        (({"tick": [[0]]},), "ragged buffers"),
        (({"tick": integers([[0]], [1])}, None, {"tick": floats([[0]], [1, 0])}), "2 sequences"),
    ],
)
def test_a_refused_step_records_nothing(path, arguments, message):
    with SampleRecordingVecEnv(counters(3), path) as vec:
        batch = vec.reset()
        with pytest.raises(InvalidAction, match=message):
            vec.act(*arguments)
        play(vec, batch, 3)
    assert all_episodes(path) == [(0, 3, 60, True)]


def test_calls_at_the_wrong_time_are_refused(path):
    with (
        SampleRecordingVecEnv(counters(3), path) as vec,
        pytest.raises(InvalidState, match="reset"),
    ):
        vec.act({})
    with pytest.raises(InvalidState, match="closed"):
        vec.reset()
    with pytest.raises(InvalidState, match="closed"):
        vec.inner.reset()


def test_send_and_recv_record_and_first_ready_is_refused(path):
    actions = {"tick": integers([[0], [1]], [1, 1])}
    with SampleRecordingVecEnv(counters(1, 1), path) as vec:
        vec.reset()
        with pytest.raises(InvalidArgument, match="together"):
            vec.send(actions, env_ids=[1])
        vec.send(actions)
        with pytest.raises(InvalidArgument, match="min_workers"):
            vec.recv(min_workers=1)
        vec.recv()
    assert all_episodes(path) == [(0, 1, 10, True), (1, 1, 10, True)]


@pytest.mark.parametrize("version", [1, 2])
def test_the_header_names_the_filtered_columns(path, version):
    narrow = ObsSpace(entities={"Clock": Entity(["taken"])})
    with SampleRecordingVecEnv(counters(3), path, version=version) as vec:
        batch = play(vec, vec.reset(narrow), 2)
        with pytest.raises(InvalidArgument, match="another file"):
            vec.act({"tick": integers([[0]], [1])}, vec.obs_space())
        play(vec, batch, 2)
    trace = Trace.load(path)
    assert trace.obs_space == narrow
    assert rows(trace.episodes()[0].entities["Clock"]) == [[[0]], [[1]], [[2]]]


def test_appending_keeps_the_filter_of_the_file(path):
    narrow = ObsSpace(entities={"Clock": Entity(["taken"])})
    for _ in range(2):
        with SampleRecordingVecEnv(counters(1), path, append=True) as vec:
            play(vec, vec.reset(narrow), 1)
    with SampleRecordingVecEnv(counters(1), path, append=True) as vec:
        with pytest.raises(InvalidArgument, match="another file"):
            vec.reset()
        assert vec.inner.envs[0].taken == 0
    assert all_episodes(path) == [(0, 1, 10, True), (1, 1, 10, True)]


def test_the_header_holds_the_spaces_name_arguments_and_seed(path):
    game = Everything()
    facts = {"env_name": "Everything", "env_kwargs": {"size": [1, 2.5, None]}, "seed": 2**63}
    trace = record(EnvList(Everything, 1), path, 0, subsample=2, **facts)
    assert trace == Trace(game.action_space(), game.obs_space(), [], 2, **facts)


def test_a_sample_recorder_stores_what_it_is_given(path):
    game = Counter()
    obs = batch_obs([game.reset()], game.obs_space(), game.action_space())
    obs.reward = np.array([0.3124125987123489, 1.0])
    sample = Sample(obs, [13], [4213, 1, -2], {}, {"other": floats([[0.5, 1]], [0, 1, 0])}, None)
    with SampleRecorder(str(path), None, None, 1) as recorder:
        recorder.record(sample)
    trace = Trace.load(recorder.path)
    assert (trace.action_space, trace.obs_space, trace.samples) == (None, None, [sample])
    assert trace.samples[0].obs.reward.dtype == np.float64


@pytest.mark.parametrize(
    ("function", "parameters"),
    [
        (Trace, "action_space obs_space samples subsample"),
        (Trace.load, "path progress_bar"),
        (Trace.deserialize, "data progress_bar"),
        (Trace.episodes, "self include_incomplete progress_bar"),
        (Trace.train_test_split, "self test_frac progress_bar"),
        (Sample, "obs step episode actions probs logits"),
        (SampleRecorder, "path act_space obs_space subsample"),
        (SampleRecordingVecEnv, "inner out_path subsample"),
        (SampleRecordingVecEnv.reset, "self obs_config"),
        (SampleRecordingVecEnv.record_obs, "self obs"),
        (SampleRecordingVecEnv.act, "self actions obs_filter probs logits"),
        (
            Episode,
            "number steps entities visible actions masks logprobs logits total_reward complete",
        ),
        (MergedSamples, "entities visible actions logprobs masks logits frames"),
    ],
)
def test_the_parameters_of_0_1_10_come_first(function, parameters):
    old, now = parameters.split(), list(inspect.signature(function).parameters.values())
    assert [p.name for p in now[: len(old)]] == old
    assert all(p.default is not p.empty for p in now[len(old) :])
