"""Grids in the adapters for Gymnasium and PettingZoo."""

import numpy as np
import pytest

pytest.importorskip("gymnasium")

from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers.vector import FlattenObservation

from entity_gym.adapters.gymnasium import to_gymnasium, to_gymnasium_vector
from entity_gym.env import EnvList, Grid
from entity_gym.errors import InvalidObservation
from tests.adapters.games import Countdown
from tests.adapters.mapped_games import DTYPES, Mosaic, MosaicDuel, assert_same_maps, stacked

alone_or_not = pytest.mark.parametrize("alone", [False, True])


@alone_or_not
@pytest.mark.parametrize("max_entities", [2, None])
@pytest.mark.filterwarnings("ignore:.*is -?infinity", "ignore:.*rows on this step")
def test_one_environment_shows_its_grids(alone, max_entities):
    env = to_gymnasium(game := Mosaic(alone), max_entities)
    assert {name: env.observation_space[f"grids/{name}"].dtype for name in DTYPES} == DTYPES
    check_env(env, skip_render_check=True)
    observation, info = env.reset(seed=0)
    assert_same_maps(observation, game.shown[-1], "grids/")
    for last in (False, True):
        action = env.action_space.sample(mask=info["action_mask"])
        observation, _, _, truncated, info = env.step(action)
        assert truncated == last
        assert observation in env.observation_space
        assert_same_maps(observation, game.shown[-1], "grids/")


@alone_or_not
@pytest.mark.parametrize("autoreset", [True, False])
def test_many_environments_show_their_last_grids(alone, autoreset):
    vec = EnvList(lambda: Mosaic(alone), 3, autoreset=autoreset)
    envs = to_gymnasium_vector(vec, 2)
    envs.reset(seed=0)
    for _ in range(2):
        observations, *_, infos = envs.step(envs.action_space.sample())
    assert observations in envs.observation_space
    assert_same_maps(observations, stacked([game.shown[-1] for game in vec.envs]), "grids/")
    if autoreset:
        for final, game in zip(infos["final_obs"], vec.envs, strict=True):
            assert_same_maps(final, game.shown[-2], "grids/")
    else:
        flat = FlattenObservation(envs)
        assert flat.reset()[0] in flat.observation_space


def test_a_narrowed_space_filters_the_grids():
    vec = EnvList(Mosaic, 2)
    vec.obs_space().grids = {"go": Grid(["height"], 5, 3)}
    observations, _ = to_gymnasium_vector(vec, 2).reset()
    assert [key for key in observations if key.startswith("grids/")] == ["grids/go"]
    assert_same_maps(
        observations, {"grids/go": stacked([game.shown[-1] for game in vec.envs])["go"][..., 1:]}
    )


@pytest.mark.parametrize("seed", [None, 7])
def test_learning_the_dtypes_skips_no_game(seed):
    plain, adapted = (EnvList(Mosaic, 2, seed=3) for _ in range(2))
    envs = to_gymnasium_vector(adapted, 2)
    twin, game = Mosaic(), Mosaic()
    twin.reseed(3)
    game.reseed(3)
    env = to_gymnasium(game, 2)
    if seed is not None:
        plain.reseed(seed)
        twin.reseed(seed)
    for given in (seed, None):
        assert_same_maps(envs.reset(seed=given)[0], plain.reset().grids, "grids/")
        assert_same_maps(env.reset(seed=given)[0], twin.reset().grids, "grids/")


def test_a_game_without_grids_is_not_reset_early():
    to_gymnasium(game := Countdown(), 3)
    assert not hasattr(game, "step")


@pytest.mark.parametrize(
    ("name", "value"), [("Unit", 2), ("go", 256), ("go", -1), ("go", 0.5), ("go", np.nan)]
)
def test_a_later_map_must_fit_the_space(name, value):
    env = to_gymnasium(game := Mosaic(alone=True))
    maps = game.shown[-1]
    floats = {key: cells.astype(np.float64) for key, cells in maps.items()}
    env.reset()
    game.maps = lambda: floats
    assert_same_maps(env.step(0)[0], maps, "grids/")
    floats[name][1, 1, 0] = value
    first = np.dtype(DTYPES[name])
    with pytest.raises(InvalidObservation, match=f'"{name}" was {first} .* holds {value};'):
        env.step(0)


@alone_or_not
def test_each_player_gets_its_own_grids(alone):
    pytest.importorskip("pettingzoo")
    from entity_gym.adapters.pettingzoo import to_pettingzoo
    from tests.adapters.pettingzoo_checkers import parallel_api_test

    twin, env = MosaicDuel(alone), to_pettingzoo(game := MosaicDuel(alone), 2)
    twin.reseed(5)
    assert_same_maps(env.reset(seed=5)[0]["player_1"], twin.reset()[1].grids, "grids/")
    for _ in range(2):
        observations, *_ = env.step({each: env.action_space(each).sample() for each in env.agents})
        for agent, maps in zip(env.possible_agents, game.shown[-2:], strict=True):
            assert observations[agent] in env.observation_space(agent)
            assert_same_maps(observations[agent], maps, "grids/")
    assert not env.agents
    parallel_api_test(env, num_cycles=10)
