"""Grids on their way to the networks of Stable-Baselines3."""

import numpy as np
import pytest

pytest.importorskip("sb3_contrib")

import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from stable_baselines3 import PPO

from entity_gym import make_vec
from entity_gym.adapters.sb3 import EntityExtractor, EntityPolicy, to_sb3
from entity_gym.adapters.sb3._maps import MapEncoder
from entity_gym.env import EnvList
from tests.adapters.mapped_games import DTYPES, Mosaic, Signpost, assert_same_maps, stacked


@pytest.mark.parametrize("alone", [False, True])
def test_observations_and_terminal_ones_have_the_grids(alone):
    plain, vec = (EnvList(lambda: Mosaic(alone), 2, seed=0) for _ in range(2))
    env = to_sb3(vec, 2)
    assert_same_maps(env.reset(), plain.reset().grids, "grids/")
    for _ in range(2):
        observations, _, _, infos = env.step(np.array([env.action_space.sample()] * 2))
    assert_same_maps(observations, stacked([game.shown[-1] for game in vec.envs]), "grids/")
    for info, game in zip(infos, vec.envs, strict=True):
        assert info["terminal_observation"] in env.observation_space
        assert_same_maps(info["terminal_observation"], game.shown[-2], "grids/")
    assert env.observation_space.sample() in env.observation_space


def test_a_seed_applies_to_the_first_reset():
    plain, env = EnvList(Mosaic, 2, seed=7), to_sb3(EnvList(Mosaic, 2, seed=0), 2)
    env.seed(7)
    assert_same_maps(env.reset(), plain.reset().grids, "grids/")


@pytest.mark.parametrize("by_method", [False, True])
def test_a_change_to_the_games_applies_to_the_first_reset(by_method):
    env, maps = to_sb3(EnvList(Mosaic, 1, seed=0), 2), Mosaic().maps()
    if by_method:
        env.env_method("__setattr__", "maps", lambda: maps)
    else:
        env.set_attr("maps", lambda: maps)
    assert_same_maps(env.reset(), stacked([maps]), "grids/")


@pytest.mark.parametrize("ours", [False, True])
@pytest.mark.parametrize("alone", [False, True])
def test_the_values_reach_the_network_unchanged(alone, ours):
    vec = EnvList(lambda: Mosaic(alone), 1, seed=0)
    options = {"features_extractor_class": EntityExtractor} if ours else {}
    model = PPO("MultiInputPolicy", to_sb3(vec, 2), n_steps=4, batch_size=4, policy_kwargs=options)
    seen = []
    model.policy.features_extractor.register_forward_pre_hook(lambda _, args: seen.append(args[0]))
    model.learn(4)
    for name, dtype in DTYPES.items():
        assert model.observation_space[f"grids/{name}"].dtype == dtype
        assert seen[0][f"grids/{name}"][0].tolist() == vec.envs[0].shown[0][name].tolist()


@pytest.mark.parametrize("walker", [False, True])
def test_a_game_whose_only_clue_is_in_its_map_is_learned(walker, tmp_path):
    env = to_sb3(EnvList(lambda: Signpost(walker), 64), 1)
    options = {"n_steps": 4, "batch_size": 128, "n_epochs": 4, "learning_rate": 2e-3, "seed": 0}
    model = MaskablePPO(EntityPolicy, env, **options)
    assert evaluate_policy(model, env, 256)[0] < 0.6
    model.learn(6144).save(tmp_path / "model")
    assert evaluate_policy(MaskablePPO.load(tmp_path / "model", env), env, 256)[0] >= 0.95


@pytest.mark.parametrize("shape", [(3, 5), (35, 20)])
def test_an_entity_sees_its_own_cell_and_nothing_off_the_map(shape):
    torch.manual_seed(0)
    encoder, (top, right) = MapEncoder((*shape, 1), {0: 3}, 8), np.array(shape) - 1
    maps = torch.zeros(2, *shape, 1)
    maps[1, top, right] = 2
    places = [(right - 0.4, top + 0.4), (0, 0), (right + 0.6, top), (0, -0.6)]
    summary, patches = encoder(maps)
    seen = encoder.around(patches, torch.tensor([places] * 2))
    assert not torch.equal(*summary)
    assert (seen[0] != seen[1]).any(dim=1).tolist() == [True, False, False, False]
    assert seen.any(dim=2).tolist() == [[True, True, False, False]] * 2


def test_it_trains_on_skirmish():
    env = to_sb3(make_vec("Skirmish", 1, strict=True), 20, strict=True)
    model = MaskablePPO(EntityPolicy, env, n_steps=4, batch_size=8, n_epochs=1, seed=0)
    weights = model.policy.features_extractor._maps
    before = [each.clone() for each in weights.parameters()]
    model.learn(8)
    assert not any(map(torch.equal, before, weights.parameters()))
