import copy
import subprocess
import sys

import numpy as np
import pytest

from entity_gym import random_actions
from entity_gym.env import (
    AddMetricsWrapper,
    EnvList,
    EnvWrapper,
    Metric,
    TimeLimit,
    ValidatingEnv,
    VecEnv,
    VecEnvWrapper,
    VecObs,
    batch_obs,
)
from entity_gym.errors import InvalidArgument, InvalidObservation
from entity_gym.examples import MultiArmedBandit
from entity_gym.testing import check_env, check_vec_env
from tests.support.bad_observations import ACTIONS, ALWAYS_REFUSED, REFUSED_BY_VALIDATION
from tests.support.batches import choices, rollout
from tests.support.games import (
    MOVE,
    SPACE,
    Counter,
    Scripted,
    events,
    movers,
    obs,
)

BAD = ALWAYS_REFUSED | REFUSED_BY_VALIDATION


@pytest.mark.parametrize("case", BAD)
def test_validation_and_check_env_report(case):
    bad, message = BAD[case]
    with pytest.raises(InvalidObservation, match=f"^Scripted: .*{message}"):
        ValidatingEnv(Scripted([[bad]], actions=ACTIONS)).reset()
    with pytest.raises(AssertionError, match=f"^Scripted: step 1: .*{message}"):
        check_env(Scripted([[obs(), bad]], actions=ACTIONS))


def test_infinite_features_pass_validation():
    shown = obs(features={"A": [[np.inf, -np.inf]]})
    assert ValidatingEnv(Scripted([[shown]])).reset() is shown


def test_validation_works_without_asserts():
    code = (
        "from entity_gym.env import ValidatingEnv; from entity_gym.examples import Xor\n"
        "env = Xor(); env.reset = lambda: None; ValidatingEnv(env).reset()"
    )
    result = subprocess.run([sys.executable, "-O", "-c", code], capture_output=True, text=True)
    assert "InvalidObservation: Xor: expected an Observation" in result.stderr


@pytest.mark.parametrize("wrap", [EnvWrapper, ValidatingEnv, lambda env: TimeLimit(env, 5)])
@pytest.mark.parametrize("wrap_vec", [VecEnvWrapper, AddMetricsWrapper])
def test_close_and_reseed_reach_the_environment(wrap, wrap_vec, tmp_path):
    with wrap_vec(EnvList(lambda: wrap(Scripted([[obs()]], log=tmp_path)), 2)) as vec:
        vec.reseed(0)
        vec.reset()
    assert [events(tmp_path, i) for i in (0, 1)] == [["closed"], ["closed"]]


def test_a_wrapper_has_a_stream_of_its_own():
    outer = EnvWrapper(EnvWrapper(Counter()))
    outer.reseed(1)
    assert len({env.rng.random() for env in (outer, outer.env, outer.env.env)}) == 3


def test_time_limit():
    constant = movers(1)
    env = TimeLimit(Scripted([[constant]]), 2)
    for _ in range(2):
        env.reset()
        ends = [(shown.done, shown.truncated) for shown in (env.act({}), env.act({}))]
        assert ends == [(False, False), (True, True)]
    assert not constant.done
    assert not rollout(EnvList(lambda: TimeLimit(Counter(2), 2), 1), 2)[-1].truncated[0]


def test_a_wrappers_act_is_never_skipped():
    class Filtering(Counter):
        def act_filter(self, actions, obs_filter):
            return super().act_filter(actions, obs_filter)

    class Doubled(EnvWrapper):
        def act(self, actions):
            shown = self.env.act(actions)
            shown.reward *= 2
            return shown

    class Tripled(VecEnvWrapper):
        def act(self, actions, obs_filter=None):
            batch = super().act(actions, obs_filter)
            batch.reward *= 3
            return batch

    vec = Tripled(EnvList(lambda: Doubled(Filtering()), 1))
    vec.reset()
    vec.send({"Move": choices([0])})
    assert vec.recv().reward.tolist() == [6]


def total(batches, name):
    return sum((batch.metrics[name] for batch in batches), Metric())


def test_episode_metrics_start_afresh_at_a_reset():
    vec = AddMetricsWrapper(EnvList(MultiArmedBandit, 2))
    batches = [*rollout(vec, 16), vec.reset()]
    batches += [vec.act({"pull": choices([0], [1])}) for _ in range(96)]
    assert total(batches, "episode_length") == Metric(6, 6 * 32, 32, 32)
    assert total(batches, "episodic_reward") == Metric(6, 3, 0, 1)
    assert batches[-2].metrics["step"] == Metric(2, 62, 31, 31)
    assert batches[-1].metrics["entity_count/__global__"] == Metric(2, 2, 1, 1)


def test_a_filtered_environment_is_in_no_metric():
    both = AddMetricsWrapper(EnvList(lambda: Counter(2, stagger=1), 2, seed=0), [True, False])
    alone = AddMetricsWrapper(EnvList(lambda: Counter(2), 1, seed=0))
    assert [b.metrics for b in rollout(both, 7)] == [b.metrics for b in rollout(alone, 7)]
    with pytest.raises(InvalidArgument, match="filter needs shape"):
        AddMetricsWrapper(EnvList(Counter, 2), [True])


def test_metrics_follow_waiting_slots_reset_where_and_resize():
    vec = AddMetricsWrapper(EnvList(lambda: Counter(1, stagger=2), 2, seed=0, autoreset=False))
    batches = [*rollout(vec, 2), vec.reset_where([0]), vec.resize(3)]
    for _ in range(6):
        batches.append(vec.act(random_actions(batches[-1], MOVE, np.random.default_rng(0))))
    assert total(batches, "episode_length") == Metric(4, 1 + 1 + 3 + 5, 1, 5)
    assert total(batches, "episodic_reward").sum == 1 + 1 + 6 + 15


class ThirdParty(VecEnv):
    """Written for 0.1.10: no call to the base constructor, and the filter is required."""

    def __init__(self):
        self.filters = []

    def obs_space(self):
        return SPACE

    def action_space(self):
        return {}

    def reset(self, obs_config):
        self.filters.append(obs_config)
        batch = batch_obs([obs(2, reward=1, done=len(self.filters) % 3 == 0)], SPACE, {})
        return VecObs(batch.features, {}, {}, batch.reward, batch.done, {})

    def act(self, actions, obs_filter):
        return self.reset(obs_filter)

    def render(self, **kwargs):
        raise NotImplementedError

    def __len__(self):
        return 1


def test_a_third_party_vectorizer_can_be_wrapped_and_checked():
    vec, wanted = AddMetricsWrapper(ThirdParty()), copy.deepcopy(SPACE)
    vec.reset(obs_config=wanted)
    vec.act({})
    vec.send({})
    assert vec.recv().metrics["episodic_reward"] == Metric(1, 2, 2, 2)
    assert all(given is wanted for given in vec.env.filters)
    check_vec_env(ThirdParty())
