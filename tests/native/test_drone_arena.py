"""DroneArena's rules, on positions that are set up through its saved state."""

from math import pi

import numpy as np
import pytest
from pytest import approx  # noqa: PT013

from entity_gym import make_vec
from entity_gym.errors import InvalidArgument
from tests.native.support import edited_state, needs_compiler
from tests.support.batches import choices, floats, rollout, rows

pytestmark = needs_compiler


def struct(reals, integers=""):
    return [(name, "f4") for name in reals.split()] + [(name, "i4") for name in integers.split()]


# The start of `State` in drone_arena.c.
STATE = np.dtype(
    [
        *struct("", "step num_projectiles"),
        ("drones", struct("x y vx vy angle", "health ammo cooldown hits kills pickups"), 4),
        ("walls", struct("x y half_width half_height"), 8),
        ("pickups", struct("x y", "absent_steps"), 8),
    ]
)
IDLE, FIRE = [0, 0, 0, -1], [0, 0, 0, 1]


class Arena:
    """One game. Each drone is a dict of the fields that differ from a fresh one at the origin."""

    def __init__(self, *drones, walls=(), pickups=(), **config):
        config |= {"num_drones": len(drones), "num_walls": len(walls), "num_pickups": len(pickups)}
        self.vec = vec = make_vec("DroneArena", 1, seed=0, **config)
        vec.reset()
        with edited_state(vec, 0) as memory:
            [state] = np.frombuffer(memory, STATE, 1)
            for player, fields in enumerate(drones):
                for name, value in ({"x": 0, "y": 0, "angle": 0} | fields).items():
                    state["drones"][name][player] = value
            state["walls"][: len(walls)] = list(walls)
            state["pickups"][: len(pickups)] = [(*place, 0) for place in pickups]
        self.batch = vec.reset_where([])

    def step(self, *controls, times=1):
        """The rewards of each player, added up. Drones without controls are idle."""
        total = 0
        for _ in range(times):
            flying = self.batch.action_masks["fly"].actors.size1()
            given = [
                [[*controls, *[IDLE] * 4][player]] * count for player, count in enumerate(flying)
            ]
            self.batch = self.vec.act({"fly": floats(*given, width=4)})
            total += self.batch.reward
        return total.tolist()

    def seen(self, kind, player=0):
        names = self.vec.obs_space().entities[kind].features
        return [
            dict(zip(names, row, strict=True)) for row in rows(self.batch.features[kind])[player]
        ]

    def drone(self, *names, player=0):
        return [self.seen("Drone", player)[0][name] for name in names]


def test_thrust_accelerates_against_drag_and_is_clipped():
    arena = Arena({}, {"y": 0.8})
    arena.step([5, -0.5, 1, -1], times=2)
    moved = 0.008 + (0.008 * 0.85 + 0.008)
    assert arena.drone("x", "y") == approx([moved, -moved / 2])
    assert arena.drone("aim_x", "aim_y") == approx([np.cos(0.6), np.sin(0.6)])


def test_walls_and_edges_stop_one_axis():
    arena = Arena({}, {"x": 0.9, "y": -0.9}, walls=[(0.2, 0, 0.05, 0.5)])
    arena.step([1, 0.5, 0, -1], [1, -1, 0, -1], times=20)
    x, y = arena.drone("x", "y")
    assert (0.08 < x <= 0.09, y > 0.3) == (True, True)
    assert arena.drone("x", "y", player=1) == approx([0.94, -0.94], abs=0.008)


def test_a_player_sees_the_others_relative_to_itself():
    arena = Arena({"x": 0.5, "angle": pi / 2}, {"x": 0.25, "y": 0.5, "health": 2})
    [enemy] = arena.seen("Enemy")
    shown = [enemy[name] for name in ("dx", "dy", "ahead", "left", "health")]
    assert shown == approx([-0.25, 0.5, 0.5, 0.25, 2])
    assert arena.seen("Enemy", 1)[0]["dx"] == 0.25


def test_a_hit_costs_health_and_pays_the_shooter():
    arena = Arena({}, {"x": 0.4})
    assert arena.step(FIRE) == [0, 0]
    assert [arena.seen("Projectile", player)[0]["own"] for player in (0, 1)] == [1, 0]
    assert arena.step(times=4) == approx([0.2, -0.2])
    assert (arena.drone("health", "ammo"), arena.drone("health", player=1)) == ([3, 9], [2])
    assert arena.seen("Projectile") == []


def test_a_wall_stops_a_shot_and_firing_takes_time_and_ammunition():
    arena = Arena({"ammo": 3}, {"x": 0.4}, walls=[(0.2, 0, 0.05, 0.1)])
    assert arena.step(FIRE, times=5) == [0, 0]
    assert arena.drone("ammo") == [2]
    arena.step(FIRE)
    assert arena.drone("ammo") == [1]
    assert arena.step(FIRE, times=20) == [0, 0]
    assert (arena.drone("ammo"), arena.seen("Projectile")) == ([0], [])


def test_pickups_repair_and_reload_and_come_back():
    drones = {"health": 1, "ammo": 0}, {"x": 0.5, "health": 1, "ammo": 0}
    arena = Arena(*drones, pickups=[(0.05, 0), (0.5, 0.05)])
    assert arena.step() == approx([0.05, 0.05])
    assert [arena.drone("health", "ammo", player=p) for p in (0, 1)] == [[2, 0], [1, 10]]
    arena.step(times=39)
    assert arena.seen("Pickup") == []
    arena.step()
    assert [pickup["is_ammo"] for pickup in arena.seen("Pickup")] == [0, 1]


def test_drones_go_out_one_by_one_and_the_last_wins():
    arena = Arena({}, {"x": 0.1, "health": 1}, {"x": 0.2, "health": 1})
    assert arena.step(FIRE) == approx([0.2, -0.2, 0])
    assert (arena.batch.done.tolist(), len(arena.seen("Enemy"))) == ([0, 1, 0], 1)
    assert {name: (m.count, m.sum) for name, m in arena.batch.metrics.items()} == {
        name: (1, name == "steps_survived")
        for name in ("hits", "kills", "pickups", "won", "steps_survived")
    }
    assert arena.step(FIRE, times=6) == approx([1.2, 0, -0.2])
    batch = arena.batch
    assert (batch.done.all(), batch.truncated.any()) == (True, False)
    assert batch.final.env_ids.tolist() == [0, 2]
    assert [batch.metrics[name].sum for name in ("won", "kills", "steps_survived")] == [1, 2, 14]


def test_nobody_wins_if_both_fall_at_once():
    arena = Arena({"health": 1}, {"x": 0.1, "angle": pi, "health": 1})
    assert arena.step(FIRE, FIRE) == [0, 0]
    assert (arena.batch.done.all(), arena.batch.metrics["won"].sum) == (True, 0)


def test_the_time_limit_truncates():
    arena = Arena({}, {"x": 0.5}, max_steps=4)
    arena.step(times=3)
    assert rows(arena.batch.features["__global__"]) == [[[0.75]]] * 2
    assert arena.step() == [0, 0]
    assert arena.batch.truncated.tolist() == [True, True]


def test_discrete_actions_are_corners_of_the_continuous_one():
    smooth, discrete = (Arena({}, {"y": 0.5}, discrete=flag) for flag in (False, True))
    thrusts, turns = [(0, 0), (0, 1), (0, -1), (-1, 0), (1, 0)], [0, 1, -1]
    for step in range(15):
        picks = {"thrust": step % 5, "aim": step % 3, "fire": step % 2}
        smooth.step([*thrusts[step % 5], turns[step % 3], step % 2])
        batch = discrete.vec.act({name: choices([pick], [0]) for name, pick in picks.items()})
        assert batch.features == smooth.batch.features
        assert rows(batch.action_masks["fire"].mask)[0] == [[1, smooth.drone("cooldown") == [0]]]


def test_in_random_play_nothing_enters_a_wall_or_leaves_the_arena():
    vec = make_vec("DroneArena", 200, seed=0, num_drones=4, num_walls=8, num_pickups=8)
    for batch in rollout(vec, 100)[::10]:
        walls = batch.features["Wall"].as_array()
        assert ((abs(walls[:, :2]) - walls[:, 2:]).max(axis=1) > 0.06 - 1e-6).all()
        assert abs(batch.features["Drone"].as_array()[:, :2]).max() <= 0.94


@pytest.mark.parametrize(
    "config",
    [{"num_drones": 1}, {"num_drones": 5}, {"num_walls": 9}, {"max_steps": 0}, {"wall": 1}],
)
def test_bad_arguments_are_named(config):
    with pytest.raises(InvalidArgument, match=next(iter(config))):
        make_vec("DroneArena", 1, **config)


def test_the_hints_put_everything_where_it_is():
    me, enemy = {"x": 0.5, "y": -0.25, "angle": pi / 2}, {"x": -0.75, "y": 0.5, "angle": pi}
    arena = Arena(me, enemy, walls=[(0.1, 0.2, 0.05, 0.15)], pickups=[(0.9, 0.8), (-0.3, -0.7)])
    arena.step(FIRE)
    space = arena.vec.obs_space()

    def hinted(kind, hint):
        names = getattr(space.entities[kind], hint)
        return np.array([[entity[name] for name in names] for entity in arena.seen(kind)])

    def places(kind):
        anchor = space.entities[kind].anchor
        return hinted(kind, "position") + (places(anchor)[0] if anchor else 0)

    def labels(kind):
        [(feature, names)] = space.entities[kind].categories.items()
        return [names[int(entity[feature])] for entity in arena.seen(kind)]

    assert space.bounds == [-1, -1, 1, 1]
    assert np.concatenate([places(kind) for kind in space.entities]) == approx(
        np.array([(0.5, -0.25), (-0.75, 0.5), (0.1, 0.2), (0.5, -0.17), (0.9, 0.8), (-0.3, -0.7)])
    )
    headings = [hinted(kind, "heading") for kind in ("Drone", "Enemy", "Projectile")]
    assert np.concatenate(headings) == approx(np.array([(0, 1), (-1, 0), (0, 1)]), abs=1e-6)
    assert hinted("Wall", "extent")[0] == approx([0.05, 0.15])
    assert (labels("Projectile"), labels("Pickup")) == (["own"], ["repair", "ammo"])
