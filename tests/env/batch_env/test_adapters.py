"""The NumPy examples in the adapters."""

import numpy as np
import pytest

from entity_gym import make_vec
from entity_gym.adapters.padding import Padding
from tests.support.batches import rollout

GAMES = {
    "MineSweeper": {"orbital_cannon": True},
    "MultiSnake": {"max_snake_length": 4},
    "Minefield": {"max_steps": 10, "max_mines": 6},
}
pytestmark = pytest.mark.parametrize("name", GAMES)


def build(name, **options):
    return make_vec(name, 4, backend="numpy", seed=0, **GAMES[name], **options)


def test_padding(name):
    vec = build(name, strict=True)
    padding, batch = Padding(vec.obs_space(), vec.action_space(), 6), rollout(vec, 3)[-1]
    for _ in range(20):
        padded = padding.pad(batch)
        for kind, present in padded.present.items():
            assert np.array_equal(padded.features[kind][present], batch.features[kind].as_array())
        batch = vec.act(padded.unpad({key: m.argmax(-1) for key, m in padded.masks.items()}))


@pytest.mark.parametrize("autoreset", [True, False])
def test_gymnasium(name, autoreset):
    pytest.importorskip("gymnasium")
    from entity_gym.adapters.gymnasium import to_gymnasium_vector

    envs, ends = to_gymnasium_vector(build(name, autoreset=autoreset), 6), 0
    envs.reset(seed=0)
    envs.action_space.seed(0)
    for _ in range(40):
        observations, _, terminated, truncated, _ = envs.step(envs.action_space.sample())
        assert observations in envs.observation_space
        ends += (terminated | truncated).sum()
    assert ends >= 4


def test_stable_baselines3(name):
    sb3_contrib = pytest.importorskip("sb3_contrib")
    from entity_gym.adapters.sb3 import EntityPolicy, to_sb3

    env = to_sb3(build(name, strict=True), 6)
    model = sb3_contrib.MaskablePPO(
        EntityPolicy, env, n_steps=32, batch_size=128, n_epochs=1, seed=0
    )
    assert len(model.learn(128).ep_info_buffer) > 0
