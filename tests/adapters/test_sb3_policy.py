import numpy as np
import pytest

pytest.importorskip("sb3_contrib")

import torch
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from stable_baselines3 import PPO
from stable_baselines3.common.torch_layers import CombinedExtractor

from entity_gym import make_vec
from entity_gym.adapters.sb3 import EntityExtractor, EntityPolicy, to_sb3
from entity_gym.errors import InvalidArgument
from tests.adapters.games import EXAMPLE_PLACES

CHERRY_PICKERS = {"Pick Cherry": ["Player"]}


def mean_return(model, env, **options):
    env.seed(1000)
    return evaluate_policy(model, env, 200, **options)[0]


def test_maskable_ppo_learns_to_count():
    env = to_sb3(make_vec("Count", 16, masked_choices=4, strict=True), {"Player": 1, "Bean": 3})
    model = MaskablePPO(EntityPolicy, env, n_steps=32, batch_size=128, n_epochs=4, seed=0)
    assert mean_return(model, env) < 0.7
    model.learn(14_848)
    assert model.num_timesteps <= 15_000
    assert mean_return(model, env, deterministic=False) >= 0.95


def test_maskable_ppo_learns_to_select_an_entity():
    vec = make_vec("CherryPick", 16, num_cherries=6, strict=True)
    env = to_sb3(vec, {"Cherry": 6, "Player": 1}, actor_types=CHERRY_PICKERS, strict=True)
    model = MaskablePPO(EntityPolicy, env, n_steps=32, batch_size=128, n_epochs=4, seed=0)
    assert mean_return(model, env, deterministic=False) < 0.3
    assert mean_return(model.learn(8192), env) >= 0.95


@pytest.mark.parametrize("extractor", [CombinedExtractor, EntityExtractor])
def test_plain_ppo_learns_the_continuous_example(extractor):
    env = to_sb3(make_vec("ReachTarget", 16), 1, actor_types={"velocity": ["Drone"]})
    options = {"policy_kwargs": {"features_extractor_class": extractor}, "gamma": 0.9, "seed": 0}
    model = PPO("MultiInputPolicy", env, n_steps=64, batch_size=128, **options)
    assert mean_return(model, env, use_masking=False) < 0.3
    # The drone has arrived when it has gained 0.9.
    assert mean_return(model.learn(16_384), env, use_masking=False) >= 0.85


@pytest.mark.parametrize("name", sorted(EXAMPLE_PLACES.keys() - {"ReachTarget"}))
def test_it_trains_on_every_discrete_example_with_legal_actions_only(name):
    env = to_sb3(make_vec(name, 2, strict=True), EXAMPLE_PLACES[name], strict=True)
    model = MaskablePPO(EntityPolicy, env, n_steps=8, batch_size=16, n_epochs=1, seed=0)
    before = [each.clone() for each in model.policy.action_net.outputs[0].parameters()]
    after = model.learn(16).policy.action_net.outputs[0].parameters()
    assert not all(map(torch.equal, before, after))


def policy_and_observations(max_entities):
    vec = make_vec("MineSweeper", 3, seed=0, orbital_cannon=True, cooldown_period=0)
    env = to_sb3(vec, max_entities)
    torch.manual_seed(0)
    policy = EntityPolicy(env.observation_space, env.action_space, lambda _: 0, ortho_init=False)
    return policy, policy.obs_to_tensor(env.reset())[0]


def test_reordering_entities_keeps_the_features_and_reorders_the_choices():
    policy, observations = policy_and_observations({"Mine": 5, "Robot": 2, "Orbital Cannon": 1})
    mines, robots = [3, 0, 4, 1, 2], [1, 0]
    shuffled = {
        **observations,
        "features/Mine": observations["features/Mine"][:, mines],
        "features/Robot": observations["features/Robot"][:, robots],
    }
    torch.testing.assert_close(*map(policy.extract_features, (observations, shuffled)))
    before, after = (
        [each.logits for each in policy.get_distribution(obs).distributions]
        for obs in (observations, shuffled)
    )
    torch.testing.assert_close(after[5:7], [before[6], before[5]])
    assert not torch.allclose(before[5], before[6])
    torch.testing.assert_close(after[-1], before[-1][:, [*mines, 6, 5, 7]])


def test_empty_slots_do_not_change_the_features():
    policy, tight = policy_and_observations(5)
    roomy_policy, roomy = policy_and_observations(8)
    roomy_policy.load_state_dict(policy.state_dict())
    roomy["features/Mine"][:, 5:] = 99
    torch.testing.assert_close(roomy_policy.extract_features(roomy), policy.extract_features(tight))


@pytest.mark.parametrize("shared", [True, False])
def test_a_saved_model_and_a_saved_policy_load(shared, tmp_path):
    env = to_sb3(make_vec("CherryPick", 2, num_cherries=4), 4, actor_types=CHERRY_PICKERS)
    options = {"share_features_extractor": shared, "features_extractor_kwargs": {"width": 8}}
    model = MaskablePPO(EntityPolicy, env, n_steps=8, batch_size=16, policy_kwargs=options, seed=0)
    model.learn(16).save(tmp_path / "model")
    model.policy.save(tmp_path / "policy")
    inputs = model.policy.obs_to_tensor(env.reset())[0], torch.zeros(2, 4), env.action_masks()
    expected = model.policy.evaluate_actions(*inputs)
    torch.testing.assert_close(expected[0], model.policy.predict_values(inputs[0]))
    for loaded in (
        MaskablePPO.load(tmp_path / "model").policy,
        EntityPolicy.load(tmp_path / "policy"),
    ):
        torch.testing.assert_close(loaded.evaluate_actions(*inputs), expected)
    assert MaskablePPO.load(tmp_path / "model", env).learn(16).num_timesteps == 16


def test_a_model_refuses_an_environment_whose_rows_are_other_entities(tmp_path):
    def picked_by(entity_type):
        vec = make_vec("CherryPick", 2, num_cherries=4)
        return to_sb3(vec, 4, actor_types={"Pick Cherry": [entity_type]})

    MaskablePPO(EntityPolicy, picked_by("Player"), seed=0).save(tmp_path / "model")
    MaskablePPO.load(tmp_path / "model", picked_by("Player"))
    with pytest.raises(ValueError, match=r"do not match.*\[4, 5, 6, 7\].*\[0, 1, 2, 3\]"):
        MaskablePPO.load(tmp_path / "model", picked_by("Cherry"))


def test_other_spaces_and_extractors_are_refused():
    with pytest.raises(InvalidArgument, match="needs the observation space of to_sb3"):
        EntityExtractor(spaces.Box(0, 1, (3,), np.float32))
    options = {"features_extractor_class": CombinedExtractor}
    with pytest.raises(InvalidArgument, match="needs an EntityExtractor"):
        MaskablePPO(EntityPolicy, to_sb3(make_vec("Xor", 2), 2), policy_kwargs=options)
