"""What an actor sees of the entities and the maps around it."""

from math import cos, pi, sin

import numpy as np
import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("matplotlib")

from entity_gym.env import (
    CategoricalActionMask,
    CategoricalActionSpace,
    Entity,
    GlobalCategoricalActionMask,
    GlobalCategoricalActionSpace,
    Grid,
    Observation,
    ObsSpace,
    batch_obs,
)
from entity_gym.learn import Config, Policy
from entity_gym.learn._maps import MapEmbedding
from tests.learn.support import generator, scrambled

XY = ["x", "y"]
TEAMS = {"team": ["red", "green", "blue"]}


class World:
    """A policy for some types, of which "Me" acts. It sees others by their offsets alone."""

    def __init__(self, entities, settings=None, **space):
        self.space = ObsSpace(entities=entities, **space)
        self.policy = scrambled(self, width=8, hidden=16, **settings or {})
        self.encoder = encoder = self.policy._encoder
        for pairs, kind in zip(encoder.pairs, encoder.describer.kinds.values(), strict=True):
            pairs.weight[kind.position_rows] = 0

    def obs_space(self):
        return self.space

    def action_space(self):
        return {
            "move": CategoricalActionSpace(["a", "b"]),
            "vote": GlobalCategoricalActionSpace(["a", "b"]),
        }

    def batch(self, *scenes, actions=None, **fields):
        actions = actions or {"move": CategoricalActionMask(actor_types=["Me"])}
        fields |= {"actions": actions, "reward": 0, "done": False}
        shown = [Observation(features=each, **fields) for each in scenes]
        return batch_obs(shown, self.space, self.action_space())

    def sight(self, of="It", actions=None, **scene):
        """For each viewer, the sum of what it sees of one type."""
        frames = self.policy._frames(self.batch(scene, actions=actions), False)
        first = 8 * list(self.space.entities).index(of)
        return self.encoder._sums(frames, self.encoder.look(frames))[:, first : first + 8]


def assert_differ(a, b):
    assert (a - b).abs().max() > 1e-2


@pytest.mark.parametrize(
    ("entity", "settings"),
    [
        (Entity(XY), {}),
        (Entity(["x_pos", "y_pos"]), {}),
        (Entity(["u", "v"], ["u", "v"]), {}),
        (Entity(["u", "v"]), {"position_features": ["u", "v"]}),
    ],
)
def test_moving_the_whole_scene_changes_no_offset_that_an_actor_sees(entity, settings):
    world = World({"Me": entity, "It": entity}, settings)
    me, it = np.array([[1, 2], [4, -3]], np.float32), np.array([[2, 2], [9, 0]], np.float32)
    shift = np.array([30, -7], np.float32)
    for of in ("Me", "It"):
        assert torch.equal(
            world.sight(of, Me=me, It=it), world.sight(of, Me=me + shift, It=it + shift)
        )
    assert_differ(world.sight(Me=me, It=it), world.sight(Me=me, It=it + shift))
    assert_differ(*world.sight(Me=me, It=it))


def test_a_short_axis_is_seen_beside_a_long_one_and_after_a_narrow_start():
    spaces = ObsSpace(entities={"Me": Entity(XY), "It": Entity(XY)}), World.action_space(None)
    policy, rng = Policy(*spaces), np.random.default_rng(0)
    same = {"actions": {"move": CategoricalActionMask(actor_types=["Me"])}, "reward": 0, "done": 0}

    def batch(points):
        shown = [Observation(features={"Me": [me], "It": [it]}, **same) for me, it in points]
        return batch_obs(shown, *spaces)

    for span in (1e-3, 1e-3), (1e4, 1):
        policy.update_normalization(batch(rng.random((200, 2, 2)) * span))
    scenes = [[(5e3, own), (6e3, other)] for own, other in [(0.2, 0.2), (0.8, 0.2), (0.2, 0.8)]]
    sight = policy._encoder.look(policy._frames(batch(scenes), False))
    assert (sight.own[:, 0] - sight.own[:, 1]).abs().max() > 1
    assert (sight.pairs["It"][:, 0] - sight.pairs["It"][:, 2]).abs().max() > 1


def test_a_hint_comes_before_the_names_of_the_features():
    world = World({"Me": Entity([*XY, "u", "v"], ["u", "v"]), "It": Entity(XY)})
    here = world.sight(Me=[(0, 0, 1, 1)], It=[(2, 1)])
    assert torch.equal(here, world.sight(Me=[(0, 0, 5, 5)], It=[(6, 5)]))
    assert torch.equal(here, world.sight(Me=[(9, 9, 1, 1)], It=[(2, 1)]))


@pytest.mark.parametrize("angle", [0.3, pi / 2, pi, -2])
@pytest.mark.parametrize("as_vector", [False, True])
def test_offsets_and_headings_are_turned_by_the_actors_heading(angle, as_vector):
    heading = ["dx", "dy"] if as_vector else ["angle"]
    entity = Entity(XY + heading, XY, heading)
    world = World({"Me": entity, "It": entity})
    pairs, own = world.encoder.pairs[1], len(XY + heading) + 2
    # The policy also gets the other's own inputs, and its direction in the world's axes.
    pairs.weight[:own] = pairs.weight[own + 2 : own + 4] = 0

    def row(x, y, facing, turn):
        facing += turn
        place = 5 + x * cos(turn) - y * sin(turn), 1 + x * sin(turn) + y * cos(turn)
        return (*place, *((3 * cos(facing), 3 * sin(facing)) if as_vector else [facing]))

    def sight(me, it, facing=1):
        return world.sight(Me=[row(0, 0, 0, me)], It=[row(2, 1, facing, it), row(-3, 0, 2, it)])

    torch.testing.assert_close(sight(angle, angle), sight(0, 0), atol=1e-4, rtol=0)
    assert_differ(sight(angle, 0), sight(0, 0))
    assert_differ(sight(0, 0, facing=2), sight(0, 0))


def test_an_actor_sees_whether_a_category_matches_its_own():
    entity = Entity([*XY, "team"], categories=TEAMS)
    world = World({"Me": entity, "It": entity})
    red, green, blue = world.sight(Me=[(0, 0, team) for team in range(3)], It=[(1, 1, 2)])
    torch.testing.assert_close(red, green)
    assert_differ(red, blue)


def test_without_hints_an_actor_compares_the_features_that_share_a_name():
    world = World({"Me": Entity(["other", "size"]), "It": Entity(["size"])})
    sizes = [1, 2, 3, 4, 5]
    seen = world.sight(Me=[(3, size) for size in sizes], It=[(3,)])
    torch.testing.assert_close(seen[[0, 3]], seen[[1, 4]])
    for one, other in (0, 2), (2, 4), (0, 4):
        assert_differ(seen[one], seen[other])


def test_an_anchored_position_is_an_offset_from_the_first_entity_of_its_anchor():
    types = {"Me": Entity(XY), "Base": Entity(XY, XY, anchor="Me")}
    anchored = World(types | {"It": Entity(XY, XY, anchor="Base")})
    plain = World(dict.fromkeys(["Me", "Base", "It"], Entity(XY)))
    me = [(10, 20), (13, 21)]
    seen = anchored.sight(Me=me, Base=[(1, 1), (7, 7)], It=[(2, -1)])
    assert torch.equal(seen, plain.sight(Me=me, Base=[(11, 21), (17, 27)], It=[(13, 20)]))
    assert_differ(*seen)


def test_an_anchor_without_a_position_is_the_origin():
    anchored = World({"Me": Entity([]), "It": Entity(XY, XY, anchor="Me")})
    plain = World({"Me": Entity([]), "It": Entity(XY)})
    expected = plain.sight(Me=[()], It=[(2, 1)])
    for world in anchored, plain:
        world.encoder.describer.centre.fill_(5)
    assert torch.equal(anchored.sight(Me=[()], It=[(2, 1)]), expected)
    assert_differ(plain.sight(Me=[()], It=[(2, 1)]), expected)


def test_an_entity_with_an_extent_is_seen_at_its_nearest_point():
    world = World({"Me": Entity(XY), "It": Entity([*XY, "w", "h"], XY, extent=["w", "h"])})
    beside = [(-8, 2), (0, 2), (9, 2), (12, 2)]
    *along, past_the_end = world.sight(Me=beside, It=[(0, 0, 10, 1)])
    torch.testing.assert_close(along, along[:1] * 3)
    assert_differ(along[0], past_the_end)


def test_a_global_action_looks_from_the_first_entity_of_relative_to():
    types = {"Me": Entity([*XY, "angle"], XY, "angle"), "It": Entity(XY)}
    world = World(types, {"relative_to": "Me"})
    scene = {"Me": [(3, 4, 1), (0, 0, 2)], "It": [(5, 5), (2, 0)]}
    (summary,) = world.sight(actions={"vote": GlobalCategoricalActionMask()}, **scene)
    first, second = world.sight(**scene)
    torch.testing.assert_close(summary, first)
    assert_differ(summary, second)


@pytest.mark.parametrize(
    ("space", "mask", "relative_to"),
    [
        (CategoricalActionSpace, CategoricalActionMask(actor_types=["Me"]), None),
        (CategoricalActionSpace, CategoricalActionMask(actor_types=["Me"]), "__global__"),
        (GlobalCategoricalActionSpace, GlobalCategoricalActionMask(), "Me"),
        (GlobalCategoricalActionSpace, GlobalCategoricalActionMask(), None),
    ],
)
def test_a_global_position_is_seen_from_anywhere(space, mask, relative_to):
    spaces = ObsSpace(global_features=XY, entities={"Me": Entity(XY)}), {"move": space(["a", "b"])}
    same = {"features": {"Me": [(1, 1)]}, "actions": {"move": mask}, "reward": 0, "done": False}
    shown = [Observation(global_features=goal, **same) for goal in ([0, 0], [5, 3])]
    policy = Policy(*spaces, Config(relative_to=relative_to))
    assert_differ(*policy._encoder(policy._frames(batch_obs(shown, *spaces), False)).viewers)


@pytest.mark.parametrize("bounds", [(-0.5, -0.5, 9.5, 4.5), (-0.5, 4.5, 9.5, -0.5)])
def test_an_actor_knows_which_edges_are_one_step_away(bounds):
    world = World({"Me": Entity(XY)}, bounds=bounds)
    frames = world.policy._frames(world.batch({"Me": [(0, 0), (9, 2), (1, 4), (5, 2)]}), False)
    near, fading = world.encoder.look(frames).own.T[:, -8:].chunk(2, dim=1)
    assert near.tolist() == [[1, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1], [0, 0, 0, 0]]
    assert fading[3].tolist() == pytest.approx([3 / 8.5, 3 / 5.5, 3 / 7.5, 3 / 5.5])


@pytest.mark.parametrize(("step", "is_board"), [(1, True), (0.01, False), (100, False)])
def test_the_unit_is_a_cell_or_follows_the_spread_and_is_set_once(step, is_board):
    world = World({"Me": Entity(XY)})
    points = np.array([(0, 0), (4, 4)], np.float32) * step
    for scale in 1, 0.37:
        world.policy.update_normalization(world.batch({"Me": points * scale}))
        assert float(world.encoder.describer.unit) == pytest.approx(1 if is_board else step / 7)


@pytest.mark.parametrize("point", [(3, 7), (0.1, 0.3)])
def test_positions_that_are_all_the_same_do_not_set_the_unit(point):
    world = World({"Me": Entity(XY)})
    for count in range(1, 12):  # Some of these means are off in their last bit.
        world.policy.update_normalization(world.batch({"Me": [point] * count}))
    world.policy.update_normalization(world.batch({"Me": [(0.5, 0.5), (4.5, 4.5)]}))
    assert float(world.encoder.describer.unit) == pytest.approx(2 / 14)


CELLS = np.arange(1, 41, dtype=np.float32).reshape(2, 4, 5, 1) / 8


@pytest.mark.parametrize("quarters", range(4))
@pytest.mark.parametrize(("x", "y"), [(0, 0), (4, 1), (2, 3), (-2, 5)])
def test_the_window_holds_the_cells_around_an_actor_as_it_faces_them(quarters, x, y):
    angle = torch.tensor([quarters * pi / 2])
    found = MapEmbedding(Grid(["c"], 5, 4), 8, generator()).window(
        torch.tensor(CELLS),
        torch.tensor([1]),
        torch.tensor([[x], [y]]).float(),
        torch.stack([angle.cos(), angle.sin()]),
    )
    around = np.pad(CELLS[1, ..., 0], 9)[y + 6 : y + 13, x + 6 : x + 13]
    cells, outside = found.view(2, 7, 7).numpy()
    np.testing.assert_equal(cells, np.rot90(around, quarters))
    np.testing.assert_equal(outside, cells == 0)


def test_a_window_between_two_cells_skips_and_repeats_none():
    window = MapEmbedding(Grid(["c"], 5, 4), 8, generator()).window
    position, heading = torch.tensor([[1.5], [1.5]]), torch.tensor([[1.0], [0.0]])
    cells = window(torch.tensor(CELLS), torch.tensor([0]), position, heading)[0, :49]
    assert cells[cells > 0].tolist() == CELLS[0].ravel().tolist()


def test_each_actor_gets_the_window_of_its_own_slot_and_place():
    world = World({"Me": Entity(XY)}, grids={"map": Grid(["c"], 5, 4)})
    batch = world.batch({"Me": [(1, 2)]}, {"Me": [(4, 0), (0, 3)]}, grids={"map": CELLS[0]})
    batch.grids["map"] = CELLS
    windows = world.encoder.look(world.policy._frames(batch, False)).own[-2 * 49 :]
    middle = windows[24]
    assert middle.tolist() == [CELLS[0, 2, 1, 0], CELLS[1, 0, 4, 0], CELLS[1, 3, 0, 0]]


def test_an_actor_in_a_crowd_sees_the_nearest_one_by_one_and_the_rest_as_a_mean():
    world = World({"Me": Entity(XY), "It": Entity(XY)}, {"neighbors": 2})
    near, far = [(1, 0), (0, 2)], [(5, 5), (-4, 3)]
    crowded = world.sight(Me=[(0, 0)], It=far + near)
    assert_differ(crowded, world.sight(Me=[(0, 0)], It=[(5, 5), (4, -8), *near]))
    for parameter in world.encoder.crowds.parameters():
        parameter.zero_()
    torch.testing.assert_close(
        world.sight(Me=[(0, 0)], It=far + near), world.sight(Me=[(0, 0)], It=near)
    )


def test_a_slot_does_not_depend_on_the_crowds_of_other_slots():
    world = World({"Me": Entity(XY), "It": Entity(XY)}, {"neighbors": 3})
    rng = np.random.default_rng(0)
    scenes = [
        {"Me": rng.integers(5, size=(me, 2)).tolist(), "It": rng.integers(5, size=(it, 2)).tolist()}
        for me, it in [(1, 0), (2, 3), (5, 4), (1, 70)]
    ]
    together, values = world.policy(world.batch(*scenes))
    alone = [world.policy(world.batch(scene)) for scene in scenes]
    expected = torch.cat([each["move"].logits for each, _ in alone])
    torch.testing.assert_close(together["move"].logits, expected)
    torch.testing.assert_close(values, torch.cat([value for _, value in alone]))
