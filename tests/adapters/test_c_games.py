"""The games in C, through each adapter."""

import numpy as np
import pytest

from entity_gym import make, make_vec
from tests.native.support import needs_compiler

pytestmark = needs_compiler
GAMES = {
    "MineSweeper": ({"orbital_cannon": True}, 5),
    "MultiSnake": ({}, 20),
    "DroneArena": ({"max_steps": 10}, 10),
}


def build(name):
    config, max_entities = GAMES[name]
    return make_vec(name, 4, backend="c", seed=0, **config), max_entities


@pytest.mark.parametrize("name", ["MineSweeper", "MultiSnake"])
def test_gymnasium(name):
    pytest.importorskip("gymnasium")
    from entity_gym.adapters.gymnasium import to_gymnasium_vector

    envs, ends = to_gymnasium_vector(*build(name)), 0
    envs.reset(seed=0)
    envs.action_space.seed(0)
    for _ in range(40):
        observations, _, terminated, truncated, _ = envs.step(envs.action_space.sample())
        assert observations in envs.observation_space
        ends += np.count_nonzero(terminated | truncated)
    envs.close()
    assert ends > 0


@pytest.mark.parametrize("name", GAMES)
def test_stable_baselines3(name):
    sb3 = pytest.importorskip("stable_baselines3")
    from entity_gym.adapters.sb3 import to_sb3

    model = sb3.PPO("MultiInputPolicy", to_sb3(*build(name)), n_steps=32, n_epochs=1, seed=0)
    assert len(model.learn(128).ep_info_buffer) > 0


@pytest.mark.parametrize("discrete", [False, True])
def test_pettingzoo(discrete):
    pytest.importorskip("pettingzoo")
    from entity_gym.adapters.pettingzoo import to_pettingzoo
    from tests.adapters.pettingzoo_checkers import parallel_api_test

    env = to_pettingzoo(make("DroneArena", num_drones=3, discrete=discrete, max_steps=20), 15)
    parallel_api_test(env, num_cycles=30)
    assert len(env.possible_agents) == 3
