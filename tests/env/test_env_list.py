import copy
import random
import sysconfig
import weakref
from dataclasses import dataclass

import numpy as np
import pytest

from entity_gym import make_vec
from entity_gym.env import Entity, EnvList, ObsSpace, batch_obs
from entity_gym.errors import InvalidArgument
from tests.support.batches import rollout, rows
from tests.support.games import (
    MOVE,
    PICK,
    SPACE,
    Counter,
    Scripted,
    events,
    movers,
    obs,
)


def test_last_obs_carries_the_result_of_an_ended_episode():
    start = obs(1)
    script = [start, obs(3, done=True, reward=2, metrics={"m": 1}), start]
    vec = EnvList(lambda: Scripted([script, [start]]), 2, seed=0)
    vec.reset(obs_space=vec.obs_space())
    vec.act({}, obs_space=vec.obs_space())
    ended, running = vec.last_obs
    assert (ended.num_entities("A"), ended.done, ended.reward) == (1, True, 2)
    assert (ended.metrics, running, start.done) == ({"m": 1}, start, False)


def test_an_environment_swapped_in_is_used_from_the_next_reset():
    vec = EnvList(Counter, 1)
    vec.reset()
    vec.envs[0] = Scripted([[obs(4)]])
    assert vec.reset().features["A"].items() == 4


def test_environments_with_reordered_features_are_matched_by_name():
    mirrored = ObsSpace(entities={"A": Entity(["y", "x"]), "B": Entity(["z"])})
    spaces = iter([SPACE, mirrored])
    vec = EnvList(lambda: Scripted([[obs(1)]], next(spaces)), 2)
    assert rows(vec.reset().features["A"]) == [[[0, 10]], [[10, 0]]]


def test_other_action_spaces_give_a_warning():
    spaces = iter([MOVE, PICK])
    with pytest.warns(RuntimeWarning, match="env 1 has the actions"):
        EnvList(lambda: Scripted([[obs()]], actions=next(spaces)), 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((Counter, 0), "num_envs must be an integer of at least 1, got 0"),
        ((Counter(), 1), "create_env must build an environment"),
        ((lambda: None, 1), "got None"),
        ((Counter, 1, 0.5), "a seed must be an integer"),
        ((lambda: Scripted([], actions={"Move": ["a"]}), 1), 'action "Move" has the space'),
        ((lambda: Scripted([], ObsSpace(entities={"A": ["x"]})), 1), '"A" must be an Entity'),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(InvalidArgument, match=message):
        EnvList(*arguments)


def test_a_failing_factory_closes_what_it_built(tmp_path):
    games = iter([Scripted([], log=tmp_path)])
    with pytest.raises(StopIteration):
        EnvList(lambda: next(games), 2)
    assert events(tmp_path, 0) == ["closed"]


@pytest.mark.skipif(
    bool(sysconfig.get_config_var("Py_GIL_DISABLED")),
    reason="this build collects seldom in any program; test_collector.py compares with a loop",
)
def test_the_garbage_of_games_is_collected_during_a_step():
    class Litter(list):
        pass

    alive, most = weakref.WeakValueDictionary(), []

    class Littering(Counter):
        def reset(self):
            for _ in range(500):
                cycle = Litter()
                cycle.append(cycle)
                alive[id(cycle)] = cycle
            most.append(len(alive))
            return super().reset()

    EnvList(Littering, 100).reset()
    assert max(most) < 100 * 500 / 2


@pytest.mark.parametrize("num_envs", [3, 300])
def test_make_vec_has_last_obs_at_any_size(num_envs):
    vec = make_vec("MineSweeper", num_envs, seed=0)
    batch = rollout(vec, 3)[-1]
    again = batch_obs(vec.last_obs, vec.obs_space(), vec.action_space())
    assert (again.features, again.done.tolist()) == (batch.features, batch.done.tolist())


class DrawsEarly(Counter):
    def __init__(self):
        super().__init__()
        self.level, self.dice = self.rng.random(), self.np_rng

    def reset(self):
        return obs(features={"A": [[self.level, self.dice.random()]]})


def test_draws_in_the_constructor_follow_the_seed():
    first, again, other = (EnvList(DrawsEarly, 2, seed).reset() for seed in (1, 1, 2))
    assert first == again != other
    assert len(np.unique(first.features["A"].as_array())) == 4


def test_an_environment_keeps_its_own_rng_and_seed():
    @dataclass
    class Own(Counter):
        rng: random.Random
        seed: int

    env = Own(random.Random(4), 9)
    env.reseed(1)
    assert (env.rng.random(), env.seed) == (random.Random(4).random(), 9)


def test_a_game_that_ignores_rng_leaves_the_global_stream_alone():
    random.seed(1)
    before = random.getstate()
    rollout(EnvList(lambda: Scripted([[movers(1)]]), 2), 2)
    assert random.getstate() == before


def test_a_copy_of_an_environment_continues_its_stream():
    env = Counter()
    env.reseed(3)
    env.reset()
    assert copy.deepcopy(env).reset().features == env.reset().features
