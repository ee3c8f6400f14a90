import random

import numpy as np
import pytest

gymnasium = pytest.importorskip("gymnasium")

from gymnasium import spaces

from entity_gym import random_actions
from entity_gym.adapters.gymnasium import from_gymnasium, to_gymnasium
from entity_gym.env import EnvList, GlobalCategoricalAction, GlobalContinuousAction
from entity_gym.errors import InvalidArgument, InvalidObservation
from entity_gym.testing import check_env


class Echo(gymnasium.Env):
    """Always shows `observation`, and keeps the last action."""

    def __init__(
        self, observation_space=None, action_space=None, observation=0, ends=(False, False)
    ):
        self.observation_space = (
            spaces.Discrete(1) if observation_space is None else observation_space
        )
        self.action_space = spaces.Discrete(1) if action_space is None else action_space
        self.observation, self.ends = observation, ends
        self.closed = False

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.observation, {}

    def step(self, action):
        self.action = action
        return self.observation, 0, *self.ends, {}

    def close(self):
        self.closed = True


@pytest.mark.parametrize("name", ["CartPole-v1", "Pendulum-v1", "FrozenLake-v1", "Blackjack-v1"])
def test_our_checker_passes(name):
    env = from_gymnasium(gymnasium.make(name))
    check_env(env)
    assert len(env.reset().global_features) == spaces.flatdim(
        gymnasium.make(name).observation_space
    )


@pytest.mark.parametrize("name", ["CartPole-v1", "Pendulum-v1", "FrozenLake-v1"])
def test_there_and_back_again_gives_the_same_episodes(name):
    original = gymnasium.make(name, max_episode_steps=15)
    env = to_gymnasium(from_gymnasium(gymnasium.make(name, max_episode_steps=15)), 0)
    assert env.action_space == original.action_space
    original.action_space.seed(0)
    ours, theirs, endings = env.reset(seed=3), original.reset(seed=3), 0
    for _ in range(80):
        expected = spaces.flatten(original.observation_space, theirs[0])
        assert ours[0]["global_features"].tolist() == expected.tolist()
        action = original.action_space.sample()
        ours, theirs = env.step(action), original.step(action)
        assert ours[1:4] == (np.float32(theirs[1]), theirs[2], theirs[3] and not theirs[2])
        if theirs[2] or theirs[3]:
            ours, theirs, endings = env.reset(), original.reset(), endings + 1
    assert endings >= 5


def test_features_are_named_after_their_place():
    space = spaces.Dict(
        {
            "grid": spaces.Box(0, 9, (2, 2), np.uint8),
            "hand": spaces.Dict({"card": spaces.Discrete(3, start=-1)}),
            "keys": spaces.MultiDiscrete([2, 2], start=[0, 5]),
        }
    )
    shown = {"keys": np.array([1, 5]), "hand": {"card": 1}, "grid": np.uint8([[1, 2], [3, 4]])}
    env = from_gymnasium(Echo(space, observation=shown))
    features = zip(env.obs_space().global_features, env.reset().global_features, strict=True)
    assert {name: value for name, value in features if value} == {
        "obs.grid.0.0": 1,
        "obs.grid.0.1": 2,
        "obs.grid.1.0": 3,
        "obs.grid.1.1": 4,
        "obs.hand.card=1": 1,
        "obs.keys.0=1": 1,
        "obs.keys.1=5": 1,
    }


@pytest.mark.parametrize(
    "space",
    [
        spaces.Discrete(3, start=5),
        spaces.MultiDiscrete([[2, 3], [4, 5]], start=[[-9, 0], [10, 20]]),
        spaces.Box(-0.1, 0.1, (2, 2), np.float64),
        spaces.Box(-np.inf, np.inf, ()),
    ],
    ids=str,
)
def test_actions_arrive_within_their_space(space):
    echo = Echo(action_space=space)
    vec, rng, seen = EnvList(lambda: from_gymnasium(echo), 1), np.random.default_rng(0), set()
    batch = vec.reset()
    for _ in range(30):
        batch = vec.act(random_actions(batch, vec.action_space(), rng))
        assert echo.action in space
        seen.add(str(echo.action))
    assert len(seen) >= 3


def test_each_entry_of_an_action_arrives_in_its_place():
    echo = Echo(action_space=spaces.MultiDiscrete([2, 3], start=[10, 20]))
    env = from_gymnasium(echo)
    assert env.action_space()["action_1"].index_to_label == ["20", "21", "22"]
    env.act(
        {"action_1": GlobalCategoricalAction(2, "22"), "action_0": GlobalCategoricalAction(0, "10")}
    )
    assert echo.action.tolist() == [10, 22]
    echo = Echo(action_space=spaces.Box(-0.1, 0.1, (2, 1), np.float64))
    from_gymnasium(echo).act({"action": GlobalContinuousAction(np.float32([0.1, -0.1]))})
    assert echo.action.tolist() == [[0.1], [-0.1]]


@pytest.mark.parametrize(
    ("space", "observation", "path"),
    [
        (spaces.Discrete(3), -1, "obs"),
        (spaces.Discrete(3, start=1), 0, "obs"),
        (spaces.Discrete(3), 3, "obs"),
        (spaces.MultiDiscrete([2, 2]), np.array([2, 1]), "obs"),
        (spaces.Dict({"hand": spaces.Tuple([spaces.Discrete(2)])}), {"hand": (-1,)}, "obs.hand.0"),
    ],
    ids=str,
)
def test_a_discrete_observation_out_of_range_is_refused(space, observation, path):
    with pytest.raises(InvalidObservation, match=f"^{path} is .* outside"):
        from_gymnasium(Echo(space, observation=observation)).reset()


def test_termination_outranks_truncation():
    obs = from_gymnasium(Echo(ends=(True, True))).act({"action": GlobalCategoricalAction(0, "0")})
    assert (obs.done, obs.truncated) == (True, False)


def test_an_action_mask_in_the_info_is_used():
    [name] = [name for name in gymnasium.registry if name.startswith("Taxi-")]
    env = from_gymnasium(gymnasium.make(name))
    env.reseed(0)
    expected = gymnasium.make(name).reset(seed=0)[1]["action_mask"]
    assert env.reset().actions["action"].mask.tolist() == expected.tolist()


def test_seeds_of_a_vectorizer_and_of_the_random_module():
    def starts(seed):
        vec = EnvList(lambda: from_gymnasium(gymnasium.make("CartPole-v1")), 2, seed=seed)
        return [x for _ in range(2) for x in vec.reset().features["__global__"].as_array()[:, 0]]

    assert starts(1) == starts(1)
    assert len({*starts(1), *starts(-2)}) == 8
    random.seed(0)
    first = starts(None)
    random.seed(0)
    assert starts(None) == first != starts(None)


def test_render_and_close():
    echo = Echo()
    env = from_gymnasium(echo)
    with pytest.raises(NotImplementedError, match='render_mode="rgb_array"'):
        env.render()
    echo.render_mode, echo.render = "rgb_array", lambda: np.ones((2, 2, 3), np.uint8)
    assert env.render().shape == (2, 2, 3)
    env.close()
    assert echo.closed


def test_what_cannot_be_converted_is_named():
    with pytest.raises(InvalidArgument, match="obs.note, a Text"):
        from_gymnasium(Echo(spaces.Dict({"note": spaces.Text(4)})))
    with pytest.raises(InvalidArgument, match="a Box of floats"):
        from_gymnasium(Echo(action_space=spaces.Box(0, 3, (2,), np.int64)))
    with pytest.raises(InvalidArgument, match="takes a gymnasium.Env"):
        from_gymnasium("CartPole-v1")
    with pytest.raises(InvalidObservation, match="does not fit"):
        from_gymnasium(Echo(spaces.Box(0, 1, (3,)), observation=np.zeros(2))).reset()


@pytest.mark.parametrize("seed", [None, 0, 2**40])
def test_a_game_that_takes_only_32_bits_of_seed(seed):
    class LikeMinAtar(gymnasium.Wrapper):
        def reset(self, *, seed=None, options=None):
            np.random.RandomState(seed)
            return super().reset(seed=seed)

    vec = EnvList(lambda: from_gymnasium(LikeMinAtar(gymnasium.make("CartPole-v1"))), 4, seed)
    assert len(np.unique(vec.reset().features["__global__"].as_array(), axis=0)) == 4
