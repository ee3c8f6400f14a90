"""What programs do to vectorizers from outside: subclass, copy, patch and reconfigure them."""

import copy
import enum
import gc
from unittest import mock

import numpy as np
import pytest

from entity_gym import random_actions
from entity_gym.env import (
    AddMetricsWrapper,
    BatchEnv,
    BatchObservation,
    BatchOutcome,
    CategoricalActionMask,
    CategoricalActionSpace,
    Entity,
    Environment,
    EnvList,
    Observation,
    ObsSpace,
    ParallelEnvList,
)
from entity_gym.errors import InvalidArgument
from entity_gym.examples import Xor
from entity_gym.serialization import SampleRecordingVecEnv, Trace


def play(vec, steps):
    batches, rng = [vec.reset()], np.random.default_rng(0)
    for _ in range(steps):
        batches.append(vec.act(random_actions(batches[-1], vec.action_space(), rng)))
    return batches[1:]


class Paying(BatchEnv):
    pay = 1.0

    def obs_space(self):
        return ObsSpace()

    def action_space(self):
        return {}

    def reset_games(self, games):
        pass

    def step_games(self, actions):
        return BatchOutcome(np.full(self.num_envs, self.pay), np.zeros(self.num_envs, bool))

    def observe_games(self, games):
        return BatchObservation()


@pytest.mark.parametrize("autoreset", [True, False])
def test_wrappers_follow_a_later_change_of_autoreset(autoreset, tmp_path):
    inner = EnvList(Xor, 2, autoreset=not autoreset)
    with SampleRecordingVecEnv(AddMetricsWrapper(inner), tmp_path / "trace") as vec:
        inner.autoreset = autoreset
        ended = [batch.metrics["episode_length"].count for batch in play(vec, 3)]
    assert ended == ([2, 2, 2] if autoreset else [2, 0, 0])
    assert len(Trace.load(tmp_path / "trace").episodes()) == sum(ended)


@pytest.mark.parametrize("num_envs", [2, 300])
def test_the_size_of_a_list_changes_neither_names_nor_their_order(num_envs):
    Name, built = enum.Enum("Name", "A B MOVE"), []

    class Game(Environment):
        def __init__(self):
            self.flagged = Name.A if len(built) == num_envs - 1 else Name.B
            built.append(self)

        def obs_space(self):
            return ObsSpace(entities={Name.A: Entity(["x"]), Name.B: Entity(["x"])})

        def action_space(self):
            return {Name.MOVE: CategoricalActionSpace(["stay"])}

        def reset(self):
            return Observation(
                features={Name.A: [[1]], Name.B: [[2]]},
                visible={self.flagged: [False]},
                actions={Name.MOVE: CategoricalActionMask(actor_types=[Name.A])},
                done=False,
                reward=0,
            )

        def act(self, actions):
            return self.reset()

    [batch] = play(EnvList(Game, num_envs), 1)
    assert list(batch.features) == list(batch.visible) == [Name.A, Name.B]
    assert list(batch.action_masks) == [Name.MOVE]


def test_act_with_workers_goes_through_an_overridden_recv():
    class Generous(ParallelEnvList):
        def recv(self, min_workers=None):
            batch = super().recv(min_workers)
            batch.reward[:] = 7
            return batch

    with Generous(Xor, 2, 1) as vec:
        assert play(vec, 1)[0].reward.tolist() == [7, 7]


def test_a_shallow_copy_steps_itself():
    twin = copy.copy(Paying(2))
    twin.pay = 5.0
    assert play(twin, 1)[0].reward.tolist() == [5, 5]
    original = EnvList(Xor, 2)
    shorter = copy.copy(original)
    shorter.envs = [Xor()]
    assert (len(shorter.reset()), len(original.reset())) == (1, 2)


def test_a_batch_env_in_a_cycle_can_close_itself_when_it_is_collected():
    closed = []

    class Tidy(Paying):
        def close_games(self, games):
            closed.extend(games.tolist())

        def __del__(self):
            self.close()

    vec = Tidy(2)
    vec.itself = vec
    del vec
    gc.collect()
    assert closed == [0, 1]


@pytest.mark.parametrize("name", ["autoreset", "num_envs", "rng"])
def test_a_class_attribute_may_not_take_the_place_of_a_setting(name):
    with pytest.raises(InvalidArgument, match=f'Game cannot use the name "{name}"'):
        type("Game", (Paying,), {name: False})(2)


def test_envs_can_be_patched():
    vec = EnvList(Xor, 2)
    with mock.patch.object(vec, "envs", [Xor()]):
        assert len(vec.reset()) == 1
    assert len(vec.reset()) == 2


def test_a_metrics_wrapper_counts_on_from_totals_that_were_assigned():
    vec = AddMetricsWrapper(EnvList(Xor, 2))
    actions = random_actions(vec.reset(), vec.action_space(), np.random.default_rng(0))
    vec.total_steps = np.array([10, 20])
    assert vec.act(actions).metrics["episode_length"].sum == 32
