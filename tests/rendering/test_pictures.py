"""What `render_observation` draws from the hints."""

import subprocess
import sys
from itertools import combinations

import numpy as np
import pytest

from entity_gym.env import Entity, Grid, ObsSpace
from entity_gym.errors import InvalidArgument, InvalidObservation
from entity_gym.rendering import render_observation
from entity_gym.runner import print_obs
from tests.support.games import obs

UV = ["u", "v"]
ARENA = [-10, -10, 10, 10]


def changed(space, before, after, size=120):
    """The column and row of each pixel in which two observations differ."""
    first, second = (render_observation(obs(**each), space, size=size) for each in (before, after))
    return np.argwhere((first != second).any(axis=2))[:, ::-1] + 0.5


def pixels_of(space, name, row, **others):
    return changed(space, {"features": others}, {"features": others | {name: [row]}})


def all_differ(images):
    return not any(np.array_equal(*pair) for pair in combinations(images, 2))


@pytest.mark.parametrize(
    ("bounds", "row"), [([-0.5, -0.5, 3.5, 3.5], 75), ([-0.5, 3.5, 3.5, -0.5], 45)]
)
def test_positions_and_bounds_place_an_entity(bounds, row):
    # The hint wins over the names that would otherwise mean a position.
    space = ObsSpace(entities={"A": Entity(["x", "y", *UV], position=UV)}, bounds=bounds)
    assert pixels_of(space, "A", [0, 0, 3, 1]).mean(axis=0) == pytest.approx([105, row], abs=0.5)


@pytest.mark.parametrize(
    "names", [("x", "y"), ("x_pos", "y_pos"), ("pos_x", "pos_y"), ("pos.0", "pos.1")]
)
def test_the_usual_names_need_no_hint(names):
    plain, hinted = (
        render_observation(
            obs(features={"A": [[1, 2], [4, 3]]}), ObsSpace(entities={"A": Entity([*names], hint)})
        )
        for hint in (None, names)
    )
    assert np.array_equal(plain, hinted)


def test_an_extent_is_half_the_size():
    wall = Entity([*UV, "w", "h"], position=UV, extent=["w", "h"])
    space = ObsSpace(entities={"A": wall}, bounds=ARENA)
    pixels = pixels_of(space, "A", [0, 0, 8, 2])
    moved = pixels_of(space, "A", [0, 5, 8, 2])
    unit = (pixels.mean(axis=0) - moved.mean(axis=0))[1] / 5
    assert np.ptp(pixels, axis=0) == pytest.approx([16 * unit, 4 * unit], abs=3)


@pytest.mark.parametrize(("bounds", "up"), [(ARENA, -1), ([-10, 10, 10, -10], 1)])
@pytest.mark.parametrize("angle", [0, 1, 3, -2])
def test_a_heading_points_its_way_as_an_angle_and_as_a_vector(bounds, up, angle):
    def pointer(names, values, none):
        space = ObsSpace(entities={"A": Entity([*UV, *names], UV, names)}, bounds=bounds)
        return changed(space, *({"features": {"A": [[0, 0, *each]]}} for each in (none, values)))

    by_angle = pointer(["a"], [angle], [np.nan])
    by_vector = pointer(["dx", "dy"], [3 * np.cos(angle), 3 * np.sin(angle)], [0, 0])
    for x, y in (by_angle.mean(axis=0) - 60, by_vector.mean(axis=0) - 60):
        assert np.arctan2(up * y, x) == pytest.approx(angle, abs=0.2)


CHAIN = ObsSpace(
    entities={
        "C": Entity(UV, position=UV, anchor="B"),
        "B": Entity(UV, position=UV, anchor="A"),
        "A": Entity(UV, position=UV),
    },
    bounds=ARENA,
)


def test_offsets_add_up_from_the_first_entity_of_each_anchor():
    anchored = pixels_of(CHAIN, "C", [-9, 1], A=[[5, 5], [0, -8]], B=[[1, -4]])
    assert anchored.mean(axis=0) == pytest.approx(
        pixels_of(CHAIN, "A", [-3, 2]).mean(axis=0), abs=0.5
    )


def test_a_hidden_anchor_is_not_given_away(capsys):
    shown = []
    for place in ([5, 5], [-5, 0]):
        hidden = obs(features={"A": [place, [0, 0]], "B": [[1, 1]]}, visible={"A": [False, True]})
        print_obs(0, hidden, 0, CHAIN)
        shown.append((capsys.readouterr().out, render_observation(hidden, CHAIN).tobytes()))
    assert shown[0] == shown[1]
    assert "no place without their anchor: B 0" in shown[0][0]


def test_an_anchor_without_a_position_is_the_origin():
    entities = {"A": Entity(["health"]), "B": Entity(UV, position=UV, anchor="A")}
    space = ObsSpace(entities=entities, bounds=ARENA)
    assert pixels_of(space, "A", [3]).mean(axis=0) == pytest.approx([60, 60], abs=0.5)
    x, y = pixels_of(space, "B", [5, 0], A=[[3]]).mean(axis=0)
    assert (x > 80, y) == (True, pytest.approx(60, abs=0.5))


def test_an_entity_does_not_cover_the_one_that_it_stands_on():
    space = ObsSpace(
        entities={name: Entity(UV, UV) for name in "AB"}, bounds=[-0.5, -0.5, 0.5, 0.5]
    )
    assert len(pixels_of(space, "A", [0, 0], B=[[0, 0]])) > 1000
    assert len(pixels_of(space, "B", [0, 0], A=[[0, 0]])) < len(pixels_of(space, "A", [0, 0]))


def test_what_has_left_the_world_shows_at_its_edge():
    assert pixels_of(CHAIN, "A", [500, 0]).mean(axis=0) == pytest.approx([117, 60], abs=1)


@pytest.mark.parametrize("hints", [{}, {"position": UV}, {"position": UV, "extent": UV}])
def test_each_mix_of_types_and_categories_has_its_own_look(hints):
    labels = {"kind": list("abcdefghij"), "owner": ["p", "q"], "mood": ["calm", "angry"]}
    features = [*UV, *labels]
    space = ObsSpace(
        entities={
            "Owned": Entity(features, **hints, categories=labels),
            "Left": Entity(features[:3], **hints, categories={"kind": labels["kind"]}),
            "Right": Entity(features[:3], **hints, categories={"kind": labels["kind"]}),
        },
        bounds=[-0.5, -0.5, 2.5, 2.5],
    )
    shown = [{"Owned": [[1, 1, *mix]]} for mix in np.ndindex(10, 2, 2)]
    shown += [{name: [[1, 1, kind]]} for name in ("Left", "Right") for kind in range(10)]
    shown += [{"Owned": [[1, 1, 10, 0, 0]]}, {"Left": [[1, 1, 10]]}]  # Out of range.
    assert all_differ([render_observation(obs(features=each), space, size=96) for each in shown])


def map_with(value, dtype, channels=1, channel=0):
    cells = np.zeros((3, 4, channels), dtype)
    cells[2, 1, channel] = value
    return {"grids": {"map": cells}}


@pytest.mark.parametrize(
    ("grid", "dtype", "values"),
    [
        (Grid(["tile"], 4, 3, {"tile": list("abcdefghijklmnop")}), np.uint8, range(1, 17)),
        (Grid(["tile"], 4, 3, {"tile": ["wall", "rock", "fog", "unseen"]}), np.uint8, [1, 2, 3]),
        (Grid(["tile", "state"], 4, 3, {"tile": ["a"], "state": list("abc")}), np.uint8, [1, 2]),
        (Grid(["food"], 4, 3), bool, [True]),
        (Grid(["fog"], 4, 3), bool, [True]),
        (Grid(["scent"], 4, 3), np.float32, [-1, 0.2, 0.6, 1]),
        (Grid(["r", "g", "b"], 4, 3), np.uint8, [20, 255]),
    ],
)
def test_each_value_of_a_cell_has_its_own_look_in_its_place(grid, dtype, values):
    space, channels = ObsSpace(grids={"map": grid}, bounds=[0, 0, 3, 2]), len(grid.channels)
    maps = [map_with(value, dtype, channels, -1) for value in [0, *values]]
    for each in maps[1:]:
        pixels = changed(space, maps[0], each)
        assert (pixels.min(axis=0) > [30, 15]).all()
        assert (pixels.max(axis=0) < [60, 45]).all()
    assert all_differ([render_observation(obs(**each), space, size=64) for each in maps])


def test_flags_in_one_cell_all_show():
    space = ObsSpace(grids={"map": Grid(list("abc"), 4, 3)})
    maps = [
        map_with(True, bool, 3, list(each)) for n in range(4) for each in combinations(range(3), n)
    ]
    assert all_differ([render_observation(obs(**each), space) for each in maps])


def test_an_entity_stands_on_its_cell():
    space = ObsSpace(entities={"A": Entity(UV, UV)}, grids={"map": Grid(["food"], 4, 3)})
    bare, food = map_with(False, bool), map_with(True, bool)
    entity = changed(space, food, food | {"features": {"A": [[1, 2]]}})
    assert entity.mean(axis=0) == pytest.approx(changed(space, bare, food).mean(axis=0), abs=1)


def test_a_bare_array_is_an_image_or_codes():
    space = ObsSpace(grids={"map": Grid(["0", "1", "2"], 4, 3)})
    image = render_observation(obs(**map_with(200, np.uint8, 3)), space, size=120)
    assert image[90, 45].tolist() == [200, 0, 0]
    codes = render_observation(obs(**map_with(2, np.uint8, 3)), space, size=120)
    assert codes[20, 35].max() > 100


def test_grids_that_do_not_fit_together_each_get_a_board():
    grids = {"map": Grid(["food"], 4, 3), "near": Grid(["food"], 2, 2)}
    bare = map_with(False, bool)["grids"] | {"near": np.zeros((2, 2, 1), bool)}
    first, second = (
        changed(ObsSpace(grids=grids), {"grids": bare}, {"grids": bare | {name: ~bare[name]}})
        for name in grids
    )
    assert first[:, 0].max() < second[:, 0].min()


def test_the_legend_and_the_step_are_written_outside_the_board():
    def picture(label, step):
        entity = Entity([*UV, "kind"], UV, categories={"kind": [label]})
        return render_observation(obs(), ObsSpace(entities={"A": entity}, bounds=ARENA), step=step)

    def rows(other):
        return np.flatnonzero((picture("elf", 1) != other).any(axis=(1, 2)))

    assert rows(picture("orc", 1)).min() > 240
    assert rows(picture("elf", 2)).max() < 12
    assert not len(rows(picture("élf", 1)))


def test_bad_input_is_explained():
    space = ObsSpace(grids={"map": Grid(["food"], 3, 4)})
    with pytest.raises(InvalidObservation, match=r"\(4, 3, 1\).*got \(3, 4, 1\)"):
        render_observation(obs(**map_with(1, bool)), space)
    with pytest.raises(InvalidObservation, match='each row of "A"'):
        render_observation(obs(features={"A": [[1]]}), CHAIN)
    for bounds in ((1, 0, 0, 1), (0, 0, np.inf, 1)):
        with pytest.raises(InvalidArgument, match="bounds must be"):
            render_observation(obs(), CHAIN, bounds)


@pytest.mark.parametrize("seed", range(40))
def test_any_numbers_can_be_drawn(seed, capsys):
    rng = np.random.default_rng(seed)
    numbers = [0, 1, 2, -3, 0.5, 1e-30, 1e9, -3e38, np.inf, np.nan][: rng.integers(1, 11)]
    features = [*UV, "w", "h", "kind", "color"]
    kinds = {"kind": ["a", "\x1b中" * 40]}
    grid = Grid(features[3:], *rng.integers(1, 60, 2).tolist(), kinds if seed % 3 else None)
    entities = {
        "A": Entity(features, UV, "w", ["w", "h"] if seed % 2 else None),
        "B": Entity(features, UV, UV, anchor="A", categories=kinds),
        "C": Entity(features, categories=kinds),
    }
    bounds = [None, None, ARENA, [0, 1e-9, 1e9, 0], [-0.5, -0.5, 0.5, 99.5]][seed % 5]
    space = ObsSpace(["time"], entities, {"map": grid} if seed % 4 == 0 else {}, bounds)
    shown = obs(
        features={name: rng.choice(numbers, (rng.integers(4), 6)) for name in entities},
        global_features=rng.choice(numbers, 1),
        grids={name: rng.choice(numbers, grid.shape) for name in space.grids},
    )
    size = int(rng.choice([16, 17, 127, 128, 200]))
    assert render_observation(shown, space, size=size, step=seed).shape == (size, size, 3)
    print_obs(0, shown, 0, space)
    assert capsys.readouterr().out.replace("\n", "").isprintable()


def test_pictures_need_no_pillow():
    program = """
import sys
sys.modules["PIL"] = None
from entity_gym.examples import MineSweeper
print(MineSweeper().render().shape)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "(256, 256, 3)\n"
