"""What a terminal shows of the hints."""

import numpy as np
import pytest

from entity_gym.env import CategoricalActionMask, Entity, Grid, ObsSpace
from entity_gym.runner import print_obs
from tests.support.games import obs

UV = ["u", "v"]
UNIT = Entity([*UV, "kind"], position=UV, categories={"kind": ["base", "worker"]})
TILES = Grid(["tile"], 3, 2, categories={"tile": ["ground", "wall", "swamp"]})


@pytest.fixture
def screen(capsys):
    def show(space, **fields):
        print_obs(0, obs(**fields), 0, space)
        return capsys.readouterr().out

    return show


def test_the_map_lies_beneath_the_entities(screen):
    fields = {
        "features": {"Unit": [[0, 0, 0]], "Enemy": [[2, 1, 0], [1, 1, 1]]},
        "grids": {"map": np.array([[0, 1, 2], [1, 0, 0]])[..., None]},
    }
    entities = {"Unit": UNIT, "Enemy": UNIT}
    text = screen(ObsSpace([], entities, {"map": TILES}), **fields)
    assert "  1  # w b\n  0  B # %\n     0 1 2\n" in text
    for entry in ("B Unit base", "w Enemy worker", "# wall", "% swamp", "y 0 to 1 (up)"):
        assert entry in text
    text = screen(ObsSpace([], entities, {"map": TILES}, [0, 1, 2, 0]), **fields)
    assert ("  0  B # %\n  1  # w b\n" in text, "y 0 to 1 (down)" in text) == (True, True)


def test_tables_show_labels_and_other_values_as_numbers(screen):
    rows = [[0, 0, kind] for kind in (1, 2, -1, 0.5)]
    text = screen(ObsSpace(entities={"Unit": UNIT}), features={"Unit": rows})
    assert [line.split()[-1] for line in text.splitlines()[4:8]] == ["worker", "2", "-1", "0.5"]


def test_the_board_has_the_true_bounds_and_names_what_it_cannot_show(screen):
    space = ObsSpace(entities={"Unit": UNIT}, bounds=[-0.5, -0.5, 3.5, 1.5])
    text = screen(space, features={"Unit": [[1, 0, 0], [1, 0, 1], [4, 0, 1]]})
    assert "\n\n  1  . . . .\n  0  . * . .\n     0 1 2 3\n" in text
    assert "* several: B W at (1, 0)" in text
    assert "beyond the edges: Unit worker 2" in text


def test_sizes_headings_and_anchors(screen):
    entities = {
        "Ship": Entity([*UV, "angle"], position=UV, heading="angle"),
        "Wall": Entity([*UV, "w", "h"], position=UV, extent=["w", "h"], anchor="Ship"),
    }
    text = screen(
        ObsSpace(entities=entities, bounds=[-0.5, -0.5, 4.5, 1.5]),
        features={"Ship": [[1, 0, 1.6]], "Wall": [[2, 1, 1.5, 0.5]]},
    )
    assert "  1  .  .  W  W  W\n  0  .  S^ .  .  .\n" in text


def test_whole_bounds_do_not_snap_an_arena_to_cells(screen):
    space = ObsSpace(entities={"A": Entity(UV, position=UV)}, bounds=[-1, -1, 1, 1])
    assert "  . . . . . . . A . A . . . . .\n" in screen(space, features={"A": [[0, 0], [0.3, 0]]})


def test_an_actor_shows_its_owner_and_its_row(screen):
    space = ObsSpace(entities={"A": Entity([*UV, "owner"], UV, categories={"owner": ["p", "q"]})})
    text = screen(
        space,
        features={"A": [[0, 0, 1], [1, 0, 1]]},
        actions={"Move": CategoricalActionMask(actor_types=["A"])},
    )
    assert ("A1#0 A1 " in text, "1 owner=q" in text) == (True, True)


@pytest.mark.parametrize(
    ("channels", "cells", "line", "entry"),
    [
        (["paddle", "ball"], np.array([[1, 0], [0, 1], [0, 0]], bool), "P B .", "B ball"),
        (["scent"], np.array([[90], [-30], [0]], np.float32), "S9  S-3 .", "scent (9 is 90)"),
        (["wall", "fog"], np.array([[1, 1], [0, 1], [0, 0]], bool), "#?    .", "or ? fog"),
        (["0", "1"], np.array([[2, 5], [1, 0], [10, 0]], np.uint8), "25 1  a", "one digit for"),
        (["r", "g", "b"], np.array([[255] * 3, [0] * 3, [128] * 3], np.uint8), "@   +", "x 0 to 2"),
    ],
)
def test_maps_without_categories_or_entities(screen, channels, cells, line, entry):
    text = screen(ObsSpace(grids={"map": Grid(channels, 3, 1)}), grids={"map": cells[None]})
    assert (f"  0  {line}\n" in text, entry in text) == (True, True)


def test_a_large_map_says_that_it_is_sampled(screen):
    cells = np.ones((100, 100, 1), bool)
    text = screen(ObsSpace(grids={"map": Grid(["wall"], 100, 100)}), grids={"map": cells})
    assert text.count(" #" * 40 + "\n") == 40
    assert "only some cells of the map are shown" in text
