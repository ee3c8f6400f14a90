"""The hints and grids of C games."""

import pickle
from dataclasses import asdict

import numpy as np
import pytest

from entity_gym import make, random_actions
from entity_gym.env import CategoricalAction, Entity, Grid, ObsSpace, ParallelEnvList
from entity_gym.errors import InvalidArgument, InvalidObservation
from entity_gym.native import NativeEnv
from entity_gym.testing import check_vec_env
from tests.native.support import HERE, needs_compiler, quickly_compiled
from tests.support.batches import rollout

pytestmark = needs_compiler
SCOUT = Entity(
    ["x", "y", "player", "salt"],
    position=["x", "y"],
    heading=["salt"],
    categories={"player": ["red", "blue"]},
)
FLAG = Entity(["dx", "dy", "w", "h"], ["dx", "dy"], ["dy", "dx"], ["w", "h"], "Scout")
MAP = Grid(["terrain", "here", "owner"], 5, 3, {"owner": ["nobody", "red", "blue"]})
HEAT = Grid(["heat"], 3, 2)
SPACE = ObsSpace(
    [], {"Scout": SCOUT, "Flag": FLAG}, {"Map": MAP, "Heat": HEAT}, [-0.5, 2.5, 4.5, -0.5]
)
FILTERS = [
    SPACE,
    ObsSpace([], {"Scout": SCOUT}),
    ObsSpace([], {"Scout": SCOUT}, {"Heat": HEAT}),
    ObsSpace([], {"Scout": SCOUT}, {"Heat": HEAT, "Map": Grid(["owner", "terrain"], 5, 3)}),
]
SHAPE = r"is given the shape \({}\); expected \(3, 5, 3\)"
IN_OBSERVE = {
    1: "grid 2 is not declared; setup declared 2",
    2: 'grid "Map" holds bytes; use eg_byte_cells',
    3: 'grid "Map" ' + SHAPE.format("5, 3, 3"),
    4: 'grid "Map" ' + SHAPE.format("3, 5, 2"),
    5: 'observe wrote past the last cell of grid "Map"; x runs from 0 to 4, and y from 0 to 2',
    6: 'observe wrote past the last cell of grid "Map"',
    7: 'observe wrote before the first cell of grid "Map"',
    8: 'observe wrote before the first cell of grid "Map"',
    9: 'observe wrote past the last cell of grid "Heat"',
    10: 'grid "Heat" is missing; call eg_float_cells in every observation',
}
IN_SETUP = {
    1: 'type "Flag": .*nope',
    2: "eg_position got the type 2, but setup has declared 2 so far",
    3: "eg_anchor got the type 7",
    4: 'setup states the heading of type "Scout" twice',
    5: "setup states the bounds twice",
    6: 'setup states the categories of "player" of type "Scout" twice',
    7: 'grid "Heat": .*nope',
    8: "eg_grid_categories got the grid 2",
    9: '"Late" is declared as number 3; expected 2',
    10: 'the name "Map" is already taken by another grid',
    11: 'grid "Flat" needs a width, a height and channels of at least 1, got 4, 0 and 1',
    12: 'grid "Vast" of 2147483647 x 2147483647 cells is over 256 MiB',
    13: "setup gave NULL for a name",
    14: '"More" is over the limit of 16',
}


def library():
    return quickly_compiled(HERE / "mapped.c")


def mapped(num_envs, **options):
    return NativeEnv(library(), num_envs, **options)


def grids_of(x, y, player, salt):
    """What mapped.c shows beside a scout with these features."""
    cells, heat = np.zeros((3, 5, 3), np.uint8), np.zeros((2, 3, 1), np.float32)
    cells[..., 0] = salt + np.arange(15).reshape(3, 5)
    cells[y, x, 1:] = 255, player + 1
    heat[player, y] = x - 0.25
    return {"Map": cells, "Heat": heat}


def assert_true_grids(batch, space=SPACE):
    assert list(batch.grids) == list(space.grids)
    each = [grids_of(*row) for row in batch.features["Scout"].as_array().astype(int)]
    for name, grid in space.grids.items():
        kept = [SPACE.grids[name].channels.index(channel) for channel in grid.channels]
        expected = np.stack([grids[name] for grids in each])[..., kept]
        np.testing.assert_array_equal(batch.grids[name], expected, strict=True)
    if batch.final is not None:
        assert_true_grids(batch.final, space)


def play_any_calls(vec):
    """Checks the grids of each batch, and that later calls leave them alone."""
    rng, space = np.random.default_rng(0), SPACE
    batch, kept, ends = vec.reset(), [], 0
    for _ in range(120):
        actions, draw = random_actions(batch, vec.action_space(), rng), rng.integers(12)
        if draw == 0:
            batch = vec.resize(int(rng.integers(2, 30)))
        elif draw < 3:
            batch = vec.reset_where((rng.random(len(vec) // 2) < 0.7).repeat(2))
        elif draw == 3 and hasattr(vec, "get_state"):
            before, batch = batch, vec.set_state({0: vec.get_state(1)})
            for name, cells in batch.grids.items():
                np.testing.assert_array_equal(cells[:2], before.grids[name][2:4])
        else:
            space = FILTERS[rng.integers(len(FILTERS))] if draw < 7 else space
            batch = vec.act(actions, space)
        assert_true_grids(batch, space)
        ends += batch.final is not None
        kept.append((batch.grids, pickle.dumps(batch.grids)))
    assert ends > 20
    assert all(pickle.dumps(grids) == before for grids, before in kept)


def test_setup_states_every_hint():
    with mapped(1) as vec:
        assert asdict(vec.obs_space()) == asdict(SPACE)
        check_vec_env(vec)


@pytest.mark.parametrize(
    "options", [{}, {"threads": 3}, {"threads": 2, "autoreset": False}], ids=str
)
def test_grids_under_any_sequence_of_calls(options):
    with mapped(9, seed=0, **options) as vec:
        play_any_calls(vec)


def test_grids_come_from_workers():
    path = library()
    with ParallelEnvList.hosting(
        lambda shard: NativeEnv(path, **asdict(shard)), 5, 2, seed=0
    ) as vec:
        assert asdict(vec.obs_space()) == asdict(SPACE)
        assert rollout(vec, 8) == rollout(mapped(5, seed=0), 8)


def test_one_game_has_grids_in_its_last_observations_too():
    env = make(str(library()))
    shown = env.reset()
    for _ in range(2):
        up = [
            CategoricalAction(o.actions["move"].actor_ids, np.array([1]), ["right", "up"])
            for o in shown
        ]
        shown = env.act([{"move": each} for each in up])
    env.close()
    assert [obs.done for obs in shown] == [True, True]
    for obs in shown:
        np.testing.assert_equal(obs.grids, grids_of(*map(int, obs.features["Scout"][0])))


@pytest.mark.parametrize(("mistake", "message"), IN_OBSERVE.items())
def test_a_mistake_in_observe(mistake, message):
    with mapped(3, in_observe=mistake) as vec:
        with pytest.raises(InvalidObservation, match=f"^env 3: {message}"):
            rollout(vec, 1)
        assert_true_grids(vec.reset())


@pytest.mark.parametrize(("mistake", "message"), IN_SETUP.items())
def test_a_mistake_in_setup(mistake, message):
    with pytest.raises(InvalidArgument, match=message):
        mapped(1, in_setup=mistake)
