"""What a space says about its features."""

import pickle
from copy import deepcopy
from dataclasses import asdict, dataclass, replace

import numpy as np
import pytest

from entity_gym.env import Entity, EnvList, EnvWrapper, Grid, ObsSpace, ValidatingEnv
from entity_gym.errors import InvalidArgument
from entity_gym.examples import MultiSnake
from tests.support.maze import Maze, maze_space

XY = ["x", "y"]


def hinted():
    ship = Entity([*XY, "angle", "kind"], ("x", "y"), "angle", categories={"kind": ("a", "b")})
    return ObsSpace([], {"Ship": ship, "Rock": Entity(XY, XY, XY, XY, "Ship")}, {}, (0, 9, 4, 1))


def test_they_take_one_form_and_do_not_count_in_equality():
    space = hinted()
    assert repr(space.entities["Ship"]) == (
        "Entity(features=['x', 'y', 'angle', 'kind'], position=['x', 'y'], heading=['angle'], "
        "categories={'kind': ['a', 'b']})"
    )
    assert repr(pickle.loads(pickle.dumps(space))) == repr(space)
    assert space.bounds == [0, 9, 4, 1]
    assert space == ObsSpace([], {name: Entity(e.features) for name, e in space.entities.items()})
    assert Grid(["a"], 1, 2, {"a": ["b"]}) == Grid(["a"], 1, 2) != Grid(["a"], 2, 1)
    assert maze_space() != replace(maze_space(), grids={})


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Entity(XY, position=["x", "z"]), 'position names "z"'),
        (lambda: Entity(XY, position="xy"), "position must name 2"),
        (lambda: Entity(XY, extent=["x"]), "extent must name 2"),
        (lambda: Entity(XY, heading="z"), 'heading names "z"'),
        (lambda: Entity(XY, heading=["x", "y", "x"]), "heading must name 1 or 2"),
        (lambda: Entity(XY, anchor="Ship"), "needs a position"),
        (lambda: Entity(XY, categories={"z": ["a"]}), 'categories names "z"'),
        (lambda: Entity(XY, categories={"x": "ab"}), "list of text labels"),
        (lambda: Entity(XY, categories={"x": []}), "list of text labels"),
        (lambda: Entity(XY, categories=["x"]), "must map names"),
        (lambda: replace(hinted().entities["Ship"], position=["x", "z"]), 'position names "z"'),
        (lambda: ObsSpace([], {"A": Entity(XY, XY, anchor="B")}), 'has the anchor "B"'),
        (lambda: ObsSpace([], {"A": Entity(XY, XY, anchor="A")}), "circle, got A -> A"),
        (lambda: ObsSpace(bounds=[0, 0, 1]), "bounds must be"),
        (lambda: ObsSpace(bounds=[1, 0, 0, 1]), "bounds must be"),
        (lambda: ObsSpace(bounds=[0, 0, float("inf"), 1]), "bounds must be"),
        (lambda: ObsSpace(grids={"map": (3, 3)}), "Grid objects"),
        (lambda: ObsSpace(entities={"map": Grid(["a"], 1, 1)}), "belongs in grids"),
        (lambda: Grid("wall", 3, 3), "channels must be"),
        (lambda: Grid(4, 3, 3), "channels must be"),
        (lambda: Grid(["a", "a"], 3, 3), "channels must be"),
        (lambda: Grid(["a"], 0, 3), "width"),
        (lambda: Grid(["a"], 3, 3, {"b": ["c"]}), 'categories names "b"'),
    ],
)
def test_a_wrong_one_is_refused_when_the_space_is_made(build, message):
    with pytest.raises(InvalidArgument, match=message):
        build()


@pytest.mark.parametrize("copy", [lambda space: space, deepcopy])
def test_a_program_may_narrow_a_space_whose_hints_it_does_not_know(copy):
    ship, rock = copy(hinted()).entities.values()
    assert (
        repr(replace(ship, features=["angle"])) == "Entity(features=['angle'], heading=['angle'])"
    )
    assert list(ObsSpace(entities={"Rock": rock}).entities) == ["Rock"]
    assert replace(rock, features=["x"]).anchor is None


def test_a_filter_made_by_editing_the_space_works():
    vec = EnvList(Maze, 1)
    wanted = vec.obs_space()
    wanted.entities["Rat"].features = ["y"]
    assert vec.reset(wanted).features["Rat"].size2() == 1


def test_a_dataclass_that_extends_a_space_keeps_its_arguments():
    @dataclass
    class Coloured(Entity):
        colour: str

    assert Coloured(XY, "red", position=("x", "y")).position == XY


def test_as_a_dict_a_space_is_plain_data():
    ship = asdict(hinted())["entities"]["Ship"]
    assert (type(ship["position"]), type(ship["categories"])) == (list, dict)


def test_a_program_that_rescales_an_old_example_gets_only_a_warning():
    class Centred(EnvWrapper):
        def reset(self):
            obs = self.env.reset()
            obs.features = {name: np.array(rows) - 0.5 for name, rows in obs.features.items()}
            return obs

    with pytest.warns(RuntimeWarning, match='"color" no longer holds an index'):
        assert len(EnvList(lambda: ValidatingEnv(Centred(MultiSnake())), 2).reset()) == 2
