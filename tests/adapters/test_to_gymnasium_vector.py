import numpy as np
import pytest

gymnasium = pytest.importorskip("gymnasium")

from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers.vector import DictInfoToList, RecordEpisodeStatistics

from entity_gym import make_vec
from entity_gym.adapters.gymnasium import to_gymnasium, to_gymnasium_vector
from entity_gym.env import EnvList
from entity_gym.errors import InvalidArgument, InvalidState
from tests.adapters.games import Countdown, Jumble

MODES = [
    (AutoresetMode.SAME_STEP, True),
    (AutoresetMode.SAME_STEP, False),
    (AutoresetMode.NEXT_STEP, False),
    (AutoresetMode.DISABLED, False),
]


@pytest.mark.parametrize(("mode", "autoreset"), MODES)
def test_it_steps_like_gymnasiums_own_vectorizer(mode, autoreset):
    vec, twin = (EnvList(Jumble, 4, seed=0, autoreset=autoreset) for _ in range(2))
    ours = RecordEpisodeStatistics(to_gymnasium_vector(vec, 4, autoreset_mode=mode))
    singles = [lambda env=env: to_gymnasium(env, 4) for env in twin.envs]
    theirs = RecordEpisodeStatistics(SyncVectorEnv(singles, autoreset_mode=mode))
    assert ours.observation_space == theirs.observation_space
    assert ours.action_space == theirs.action_space
    assert data_equivalence(ours.reset()[0], theirs.reset()[0], exact=True)
    ours.action_space.seed(0)
    for _ in range(60):
        actions = ours.action_space.sample()
        *results, infos = ours.step(actions)
        *expected, expected_infos = theirs.step(actions)
        assert results[0] in ours.observation_space
        assert data_equivalence(results, expected, exact=True)
        for key in ("final_obs", "_final_obs", "_final_info", "_episode"):
            assert data_equivalence(infos.get(key), expected_infos.get(key), exact=True)
        if mode is AutoresetMode.DISABLED and (ended := results[2] | results[3]).any():
            resets = [each.reset(options={"reset_mask": ended})[0] for each in (ours, theirs)]
            assert data_equivalence(*resets, exact=True)
    assert len(ours.return_queue) > 20


@pytest.mark.parametrize("autoreset", [True, False], ids=["same step", "next step"])
def test_episode_statistics(autoreset):
    env = to_gymnasium_vector(EnvList(Countdown, 2, autoreset=autoreset), 3)
    mode = AutoresetMode.SAME_STEP if autoreset else AutoresetMode.NEXT_STEP
    assert env.metadata["autoreset_mode"] is mode
    env = DictInfoToList(RecordEpisodeStatistics(env))
    env.reset()
    episodes = [], []
    for _ in range(8):
        for slot, info in enumerate(env.step(np.array([0, 1]))[4]):
            if "episode" in info:
                episodes[slot].append((info["episode"]["r"], info["episode"]["l"]))
    assert episodes == ([(6, 3)] * 2, [(1, 1)] * (8 if autoreset else 4))


def test_seeds():
    env = to_gymnasium_vector(EnvList(Countdown, 3), 3)
    draws = [env.reset(seed=seed)[0]["global_features"].ravel().tolist() for seed in (1, 2, 1)]
    assert draws[0] == draws[2]
    assert len({*draws[0], *draws[1]}) == 6
    with pytest.raises(InvalidArgument, match="a seed must be an integer"):
        env.reset(seed=[1, 2, 3])


def test_render_and_close():
    vec = make_vec("Xor", 2)
    env = to_gymnasium_vector(vec, 2, render_mode="rgb_array")
    env.reset()
    assert [frame.shape for frame in env.render()] == [(256, 256, 3)] * 2
    env.close()
    with pytest.raises(InvalidState, match="closed"):
        vec.reset()


def test_misuse_is_refused():
    with pytest.raises(InvalidArgument, match="autoreset=False"):
        to_gymnasium_vector(make_vec("Xor", 2), 2, autoreset_mode="NextStep")
    with pytest.raises(InvalidArgument, match="autoreset_mode must be one of"):
        to_gymnasium_vector(make_vec("Xor", 2), 2, autoreset_mode="next")
    with pytest.raises(InvalidArgument, match="need max_entities"):
        to_gymnasium_vector(make_vec("Xor", 2), None)
    with pytest.raises(InvalidArgument, match="use to_pettingzoo"):
        to_gymnasium_vector(make_vec("SnakeDuel", 2), 20)
    with pytest.raises(InvalidArgument, match="takes a VecEnv"):
        to_gymnasium_vector(Countdown(), 2)
    env = to_gymnasium_vector(EnvList(Countdown, 2, autoreset=False), 3, autoreset_mode="Disabled")
    with pytest.raises(InvalidState, match="call reset first"):
        env.step(np.array([0, 1]))
    env.reset()
    env.step(np.array([0, 1]))
    with pytest.raises(InvalidState, match=r"slots \[1\] have ended"):
        env.step(np.array([0, 0]))
