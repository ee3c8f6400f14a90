"""Maps in Python and array games. Those of C games are tested with the C backend."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

from entity_gym import make_vec
from entity_gym.env import (
    AddMetricsWrapper,
    Entity,
    EnvList,
    Grid,
    GridsAsEntities,
    MultiAgentEnvironment,
    ObsSpace,
    ParallelEnvList,
    ValidatingEnv,
    batch_obs,
)
from entity_gym.errors import InvalidArgument, InvalidObservation
from entity_gym.examples import Xor
from entity_gym.testing import check_env, check_vec_env
from tests.support.batches import choices, column, rows
from tests.support.cluster import ray_env_list
from tests.support.maze import CELLS, ArrayMaze, Maze, maps_at, maze_space, steps_shown


class SmallBlocks(EnvList):
    _block_size = 2


class FiltersItself(Maze):
    def act_filter(self, actions, obs_filter):
        return super().act_filter(actions, obs_filter)


VECTORIZERS = {
    "list": lambda **options: AddMetricsWrapper(EnvList(Maze, 3, **options)),
    "blocks": lambda **options: SmallBlocks(lambda: ValidatingEnv(Maze()), 3, **options),
    "own filter": lambda **options: EnvList(lambda: ValidatingEnv(FiltersItself()), 3, **options),
    "numpy": lambda **options: ArrayMaze(3, **options),
    "processes": lambda **options: ParallelEnvList(Maze, 3, 2, **options),
    "ray": lambda **options: ray_env_list(Maze, 3, 2, **options),
}


def do(*labels):
    return {"do": choices(*[[] if each is None else [each] for each in labels])}


@pytest.mark.parametrize("kind", VECTORIZERS)
def test_maps_follow_steps_endings_resets_and_filters(kind):
    with VECTORIZERS[kind]() as vec:
        first = vec.reset()
        batch = vec.act(do(0, 1, 0))
        assert (steps_shown(batch.grids), steps_shown(batch.final.grids)) == ([1, 0, 1], [1])
        assert steps_shown(first.grids) == [0, 0, 0]
        batch.grids["tiles"][:] = 99  # It is the caller's.
        assert steps_shown(vec.reset_where([2]).grids) == [1, 0, 0]
        assert steps_shown(vec.resize(4).grids) == [1, 0, 0, 0]
        wanted = replace(maze_space(), grids={"tiles": Grid(["high"], 3, 2)})
        batch = vec.act(do(1, 0, 0, 0), wanted)
        assert (list(batch.grids), list(batch.final.grids)) == (["tiles"], ["tiles"])
        assert batch.final.grids["tiles"].tolist() == [(CELLS[..., 1:] + 2).tolist()]
        assert vec.reset(ObsSpace(entities=wanted.entities)).grids == {}


@pytest.mark.parametrize("kind", ["list", "numpy"])
def test_a_finished_slot_keeps_its_last_map(kind):
    vec = VECTORIZERS[kind](autoreset=False)
    vec.reset()
    vec.act(do(0, 1, 0))
    vec.act(do(0, None, 0))
    assert steps_shown(vec.act(do(0, None, 0)).grids) == [3, 1, 3]


def test_each_player_has_its_own_map():
    class Pair(MultiAgentEnvironment):
        num_players, obs_space, action_space, act = 2, Maze.obs_space, Maze.action_space, None

        def reset(self):
            return [shown(maps_at(4)), shown(maps_at(5))]

    assert steps_shown(EnvList(Pair, 2).reset().grids) == [4, 5, 4, 5]


def shown(grids, kind=1):
    obs = Maze().reset()
    obs.grids, obs.features = grids, {"Rat": [[0, 0, kind]]}
    return obs


def showing(*observations, wrap=lambda env: env):
    games = [Maze() for _ in observations]
    for game, obs in zip(games, observations, strict=True):
        game.reset = lambda obs=obs: obs
    return EnvList(lambda: wrap(games.pop(0)), len(observations))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tiles": CELLS.transpose(1, 0, 2)}, r"shape \(2, 3, 2\).* got \(3, 2, 2\)"),
        ({"walls": np.zeros((2, 3))}, r"shape \(2, 3, 1\).* got \(2, 3\)"),
        ({"heat": [[["1"]]]}, "must hold numbers"),
        ({"heat": [[[1], []]]}, "must be an array"),
        ({"heat": None}, '"heat" is missing'),
        ({"other": CELLS}, '"other" is not declared'),
    ],
)
@pytest.mark.parametrize("both", [False, True])
def test_a_wrong_map_is_named(change, message, both):
    wrong = shown(maps_at(0) | change)
    with pytest.raises(InvalidObservation, match=f"env {int(not both)}: grids: .*{message}"):
        showing(wrong if both else shown(maps_at(0)), wrong).reset()


def test_a_game_that_declares_no_map_cannot_show_one():
    obs = Xor().reset()
    obs.grids["map"] = CELLS
    with pytest.raises(InvalidObservation, match='"map" is not declared'):
        batch_obs([obs], Xor().obs_space(), Xor().action_space())


def test_an_array_game_is_told_both_shapes():
    class Turned(ArrayMaze):
        def observe_games(self, games):
            observation = super().observe_games(games)
            observation.grids["tiles"] = observation.grids["tiles"].swapaxes(1, 2)
            return observation

    with pytest.raises(InvalidObservation, match=r"\(5, 2, 3, 2\), got \(5, 3, 2, 2\)"):
        Turned(5).reset()


@pytest.mark.parametrize(
    ("obs", "message"),
    [
        *[
            (shown(maps_at(0), kind), f'feature "kind" is {kind}; .*0 to 1')
            for kind in (2, -1, 0.5)
        ],
        (shown(maps_at(0) | {"walls": CELLS[..., :1]}), 'channel "wall" is 2'),
        (shown(maps_at(0) | {"heat": [[[np.nan]]]}), "NaN"),
    ],
)
def test_validation_reports_a_category_out_of_range(obs, message):
    assert len(showing(obs).reset()) == 1
    validated = showing(obs, wrap=ValidatingEnv)
    for run in (validated.reset, validated.envs[0].reset, lambda: check_vec_env(showing(obs))):
        with pytest.raises(InvalidObservation, match=message):
            run()


def test_games_that_differ_in_dtype_lose_nothing():
    batch = showing(shown(maps_at(1) | {"heat": CELLS[:1, :1, 1:]}), shown(maps_at(1))).reset()
    assert batch.grids["heat"].ravel().tolist() == [1, 0.5]


@pytest.mark.parametrize(
    "grids",
    [{"other": Grid(["a"], 3, 2)}, {"tiles": Grid(["low"], 2, 2)}, {"tiles": Grid(["a"], 3, 2)}],
)
def test_a_filter_can_only_choose(grids):
    with pytest.raises(InvalidArgument, match="the filter has the grid"):
        EnvList(Maze, 1).reset(replace(maze_space(), grids=grids))


def test_batches_are_indexed_extended_compared_and_pickled():
    vec = EnvList(Maze, 3)
    start, batch = vec.reset(), vec.act(do(0, 1, 0))
    assert pickle.loads(pickle.dumps(batch)) == batch != replace(batch, grids=start.grids)
    joined = batch_obs([], vec.obs_space(), vec.action_space())
    joined.extend(batch[[2, 1]])
    joined.extend(start[0])
    assert (steps_shown(joined.grids), steps_shown(joined.final.grids)) == ([1, 0, 0], [1])
    with pytest.raises(InvalidArgument, match="the grids are"):
        joined.extend(replace(start, grids={}))


def test_the_checks_pass():
    check_env(FiltersItself)
    check_vec_env(make_vec("tests.support.maze:ArrayMaze", 4))


def test_occupied_cells_become_entities_that_never_act():
    vec = EnvList(lambda: ValidatingEnv(GridsAsEntities(Maze())), 1)
    batch, space = vec.reset(), vec.obs_space()
    assert (space.grids, batch.grids, list(space.entities)) == ({}, {}, ["Rat", *maps_at(0)])
    assert space.entities["walls"].categories == {"wall": ["open", "wall"]}
    assert rows(batch.features["walls"]) == [
        [[1, 0, 1], [2, 0, 1], [0, 1, 1], [1, 1, 1], [2, 1, 1]]
    ]
    assert (rows(batch.features["heat"]), column(batch.action_masks["do"].actors)) == ([[]], [[0]])
    assert rows(vec.act(do(0)).features["heat"]) == [[[0, 0, 0.5]]]


def test_a_grid_with_the_name_of_a_type_cannot_become_one():
    game = Maze()
    game.obs_space = lambda: replace(maze_space(), entities={"heat": Entity([])})
    with pytest.raises(InvalidArgument, match='"heat" cannot become a type'):
        GridsAsEntities(game)
    with pytest.raises(InvalidArgument, match="not a vectorizer"):
        GridsAsEntities(ArrayMaze(2))
