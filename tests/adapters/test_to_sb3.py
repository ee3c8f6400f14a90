import numpy as np
import pytest

pytest.importorskip("sb3_contrib")

from gymnasium import spaces
from sb3_contrib.common.maskable.utils import get_action_masks, is_masking_supported
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecNormalize

from entity_gym import make_vec
from entity_gym.adapters.gymnasium import from_gymnasium, to_gymnasium
from entity_gym.adapters.sb3 import to_sb3
from entity_gym.env import AddMetricsWrapper, EnvList, TimeLimit
from entity_gym.errors import InvalidAction, InvalidArgument, InvalidState
from tests.adapters.games import Countdown, Jumble, Knockout
from tests.adapters.test_from_gymnasium import Echo


class OnlySome(Jumble):
    def __init__(self, *names):
        super().__init__()
        self.names = names

    def action_space(self):
        return {name: super(OnlySome, self).action_space()[name] for name in self.names}

    def observe(self, done):
        obs = super().observe(done)
        obs.actions = {name: mask for name, mask in obs.actions.items() if name in self.names}
        return obs


def test_it_steps_like_sb3s_own_vectorizer():
    vec, twin = (EnvList(Countdown, 3, seed=0) for _ in range(2))
    ours = to_sb3(vec, 3)
    theirs = DummyVecEnv([lambda env=env: to_gymnasium(env, 3) for env in twin.envs])
    assert isinstance(ours, VecEnv)
    ours.reset(), theirs.reset()
    endings = set()
    for actions in np.random.default_rng(0).random((40, 3)) < 0.3:
        ours.step_async(actions.astype(int))
        observations, rewards, dones, infos = ours.step_wait()
        expected = theirs.step(actions.astype(int))
        np.testing.assert_equal(observations, {key: expected[0][key] for key in observations})
        np.testing.assert_equal((rewards, dones), expected[1:3])
        for done, info, wanted in zip(dones, infos, expected[3], strict=True):
            assert info["TimeLimit.truncated"] == wanted["TimeLimit.truncated"]
            assert ("terminal_observation" in info) == ("episode" in info) == done
            if done:
                last = info["terminal_observation"]
                assert last in ours.observation_space
                np.testing.assert_equal(last, {k: wanted["terminal_observation"][k] for k in last})
                endings.add(
                    (info["episode"]["r"], info["episode"]["l"], info["TimeLimit.truncated"])
                )
    assert endings == {(1, 1, False), (3, 2, False), (6, 3, False), (6, 3, True)}


def test_a_reset_starts_the_statistics_anew():
    env = to_sb3(EnvList(Countdown, 1), 3)
    env.reset()
    env.step(np.array([0]))
    env.reset()
    episode = env.step(np.array([1]))[3][0]["episode"]
    assert (episode["r"], episode["l"]) == (1, 1)


@pytest.mark.parametrize("names", [("vote", "pick", "move"), ("push", "tune")])
def test_the_flat_action_and_its_masks_follow_the_order_of_the_actions(names):
    vec, twin = (EnvList(lambda: OnlySome(*names), 2, seed=0) for _ in range(2))
    env, singles = to_sb3(vec, 4), [to_gymnasium(each, 4) for each in twin.envs]
    env.reset()
    shown = [single.reset() for single in singles]
    assert is_masking_supported(env) == ("vote" in names)
    for _ in range(30):
        if "vote" in names:
            masks = [np.concatenate([o[f"mask/{n}"] for n in names], axis=None) for o, _ in shown]
            np.testing.assert_equal(get_action_masks(env), masks)
            np.testing.assert_equal(env.get_attr("action_masks", 1)[0](), masks[1])
        actions = [single.action_space.sample() for single in singles]
        env.step(np.array([np.concatenate([a[n] for n in names], axis=None) for a in actions]))
        for slot, single in enumerate(singles):
            observation, _, terminated, truncated, info = single.step(actions[slot])
            shown[slot] = single.reset() if terminated or truncated else (observation, info)
            assert vec.envs[slot].received == twin.envs[slot].received


def test_a_seed_applies_to_the_next_reset_only():
    env = to_sb3(EnvList(Countdown, 2), 3)
    draws = []
    for seed in (1, None, 1, 2):
        if seed is not None:
            env.seed(seed)
        draws.append(env.reset()["global_features"].ravel().tolist())
    assert draws[0] == draws[2]
    assert len({*draws[0], *draws[1], *draws[3]}) == 6


def test_attributes_and_methods_reach_the_environments():
    vec = EnvList(lambda: TimeLimit(Countdown(), 9), 3)
    env = to_sb3(AddMetricsWrapper(vec), 3)
    env.set_attr("limit", 2, indices=[1])
    assert [each.env.limit for each in vec.envs] == env.get_attr("limit") == [3, 2, 3]
    assert env.get_attr("max_steps", 0) == [9]
    env.reset()
    assert [obs.done for obs in env.env_method("observe", True, indices=[0, 2])] == [True, True]
    assert not env.has_attr("limt")
    for use in (env.get_attr, env.env_method, lambda name: env.set_attr(name, 1)):
        with pytest.raises(AttributeError, match='Countdown has no attribute "limt"'):
            use("limt")
    env.close()
    assert env.get_attr("closed") == [True] * 3


def test_a_method_of_a_multi_agent_game_is_called_once():
    class Levels(Knockout):
        level = 0

        def raise_level(self, by):
            self.level += by
            return self.level

    env = to_sb3(EnvList(Levels, 2), 1)
    assert env.env_method("raise_level", 1) == [1] * 6
    assert env.env_method("raise_level", by=2, indices=[5, 0, -2]) == [3] * 3
    assert env.env_method("raise_level", 1, indices=4) == [4]


def test_it_trains_on_a_multi_discrete_environment_of_gymnasium():
    vec = EnvList(lambda: from_gymnasium(Echo(action_space=spaces.MultiDiscrete([2, 3]))), 2)
    PPO("MultiInputPolicy", to_sb3(vec, 0), n_steps=4, batch_size=8, n_epochs=1, seed=0).learn(8)
    assert vec.envs[0]._env.action in spaces.MultiDiscrete([2, 3])


def test_a_player_who_is_out_ends_one_episode():
    env = to_sb3(EnvList(Knockout, 2), 1)
    env.reset()
    # The dones, and then the return, length and truncation of each episode that ended.
    game = [
        ([1, 0, 0], {0: (1, 1, False)}),
        ([1, 0, 0], {}),
        ([1, 1, 0], {1: (6, 3, False)}),
        ([1, 1, 1], {2: (10, 4, True)}),
    ]
    for expected_dones, expected in game * 2:
        _, _, dones, infos = env.step(np.zeros(6, int))
        assert dones.tolist() == expected_dones * 2
        for slot, info in enumerate(infos):
            assert ("episode" in info) == ("terminal_observation" in info) == (slot % 3 in expected)
            if "episode" in info:
                episode, last = info["episode"], info["terminal_observation"]
                assert (episode["r"], episode["l"], info["TimeLimit.truncated"]) == expected[
                    slot % 3
                ]
                assert last["features/Me"].tolist() == [[slot % 3, episode["l"]]]
    assert env.get_attr("num_players", 5) == [3]


def test_worker_processes_give_the_same_steps():
    slots = {"Mine": 5, "Robot": 2, "Orbital Cannon": 0}
    steps = []
    for processes in (0, 2):
        with make_vec("MineSweeper", 5, processes=processes) as vec:
            env = to_sb3(vec, slots)
            env.seed(3), env.action_space.seed(0)
            steps.append([env.reset()])
            for _ in range(30):
                actions = np.array([env.action_space.sample() for _ in range(5)])
                *results, infos = env.step(actions)
                lasts = [info.get("terminal_observation") for info in infos]
                steps[-1].append((results, lasts, env.action_masks()))
            assert env.has_attr("width") == (processes == 0)
    np.testing.assert_equal(*steps)


def test_render():
    env = to_sb3(make_vec("Xor", 4), 2, render_mode="rgb_array")
    env.reset()
    assert env.render().shape == (512, 512, 3)


def test_an_off_policy_algorithm_and_the_wrappers_take_it():
    env = to_sb3(EnvList(lambda: Countdown(limit=1), 2), 1)
    assert env.action_space == spaces.Discrete(2)
    env = VecNormalize(env, norm_obs_keys=["global_features"])
    model = DQN("MultiInputPolicy", env, buffer_size=64, learning_starts=8, seed=0).learn(32)
    assert model.replay_buffer.next_observations["present/Tick"][:16].all()
    assert evaluate_policy(model, env, 4) == (1, 0)


def test_misuse_is_refused():
    with pytest.raises(InvalidArgument, match=r"mix the continuous actions \['push', 'tune'\]"):
        to_sb3(EnvList(Jumble, 1), 4)
    with pytest.raises(InvalidArgument, match="autoreset=True"):
        to_sb3(EnvList(Countdown, 1, autoreset=False), 4)
    with pytest.raises(InvalidArgument, match="takes a VecEnv"):
        to_sb3(Countdown(), 4)
    env = to_sb3(EnvList(Countdown, 2), 3)
    with pytest.raises(InvalidState, match="call reset first"):
        env.step(np.array([0, 0]))
    env.reset()
    with pytest.raises(InvalidState, match="nothing was sent"):
        env.step_wait()
    with pytest.raises(InvalidAction, match=r"need shape \(2,\), got \(3,\)"):
        env.step(np.array([0, 0, 0]))
    assert env.step(np.array([0, 0]))[1].tolist() == [1, 1]
