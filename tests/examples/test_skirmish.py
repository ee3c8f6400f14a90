"""Skirmish: its rules, its fog, its bot, and that the C game is the Python one."""

import inspect
import struct
from copy import deepcopy
from functools import partial

import numpy as np
import pytest

from entity_gym import make_vec, random_actions
from entity_gym.env import CategoricalAction, EnvList, SelectEntityAction, batch_obs
from entity_gym.env._internal import encode_actions, observations_of
from entity_gym.errors import InvalidArgument
from entity_gym.examples import Skirmish, SkirmishBot, native
from entity_gym.examples.skirmish._board import CELLS, HOME, SIZE, Board, turned
from entity_gym.examples.skirmish._bot import _cells, _rings
from entity_gym.examples.skirmish._game import BUILDS, FOG, GROUND, WALL
from entity_gym.examples.skirmish._rules import (
    ARCHER,
    GATES,
    KNIGHT,
    MAX_UNITS,
    MOVES,
    WORKER,
    new_unit,
)
from entity_gym.ragged._internal import lengths_of, values_of, wrap
from tests.native.support import edited_state, needs_compiler
from tests.support.same_game import assert_same_game, assert_same_resets

BACKENDS = ["python", pytest.param("c", marks=needs_compiler)]
SPACES = Skirmish().obs_space(), Skirmish().action_space()


def scene(own=(), theirs=(), walls=(), mines=(), max_steps=150):
    """The bases, and these `(kind, cell)`. All cells are as player 0 sees them."""
    game = Skirmish(max_steps)
    game.board = Board([*mines, *map(turned, mines)], {*walls, *map(turned, walls)})
    game.armies[0].units[1:] = [new_unit(kind, cell) for kind, cell in own]
    game.armies[1].units[1:] = [new_unit(kind, turned(cell)) for kind, cell in theirs]
    return game


def orders(build="nothing", moves=(), attacks=()):
    """`moves` starts at row 1, and `attacks` has pairs of rows."""

    def chosen(first_row, picks, labels):
        actors = [("Unit", first_row + i) for i in range(len(picks))]
        return CategoricalAction(actors, np.array([*map(labels.index, picks)]), labels)

    return {
        "build": chosen(0, [build], list(BUILDS)),
        "move": chosen(1, moves, list(MOVES)),
        "attack": SelectEntityAction(
            [("Unit", row) for row, _ in attacks], [("Enemy", row) for _, row in attacks]
        ),
    }


def cells_of(obs, name="Unit"):
    return [row[:2] for row in obs.features[name][1:]]


def test_a_worker_on_a_mine_gathers_and_a_fighter_does_not():
    game = scene([(WORKER, (3, 1)), (KNIGHT, (1, 4)), (WORKER, (5, 5))], mines=[(4, 1), (1, 4)])
    gold = [game.act([orders(moves=[move]), orders()])[0] for move in ("right", "stay", "up")]
    assert [obs.global_features for obs in gold] == [[9, 1], [10, 2], [10, 3]]


def test_the_base_builds_what_it_can_pay_for():
    game = scene()
    assert game.observe(0).actions["build"].mask == [[True, True, False, False]]
    first, second = game.act([orders("worker"), orders("knight")])
    assert (first.features["Unit"][1:], first.global_features[0]) == ([(2, 2, WORKER, 6)], 0)
    assert (second.features["Unit"][1:], second.global_features[0]) == ([], 8)


@pytest.mark.parametrize(
    ("own", "theirs"),
    [([], GATES), ([(x, y) for x in range(10) for y in (5, 6)][1:], [])],
    ids=["no free gate", "a full army"],
)
def test_the_base_needs_room_to_build(own, theirs):
    game = scene([(WORKER, cell) for cell in own], [(WORKER, cell) for cell in theirs])
    assert game.observe(0).actions["build"].mask == [[True, False, False, False]]
    obs, _ = game.act([orders("worker"), orders()])
    assert (cells_of(obs), obs.global_features[0]) == (own, 8)


def test_edges_walls_and_units_block_a_move():
    game = scene([(WORKER, (0, 5)), (WORKER, (0, 4))], [(WORKER, (1, 4))], walls=[(0, 6)])
    allowed = [[True, False, False, False, True], [True, False, True, False, False]]
    assert game.observe(0).actions["move"].mask == allowed
    obs, _ = game.act([orders(moves=["up", "right"]), orders()])
    assert cells_of(obs) == [(0, 5), (0, 4)]


def test_a_cell_goes_to_the_oldest_unit_unless_both_players_want_it():
    game = scene([(WORKER, (3, 5)), (WORKER, (4, 4)), (WORKER, (6, 2))], [(WORKER, (8, 2))])
    first, second = game.act([orders(moves=["right", "up", "right"]), orders(moves=["right"])])
    assert (cells_of(first), cells_of(second)) == ([(4, 5), (4, 4), (6, 2)], [turned((8, 2))])


def test_fighters_strike_at_once_and_only_within_reach():
    game = scene([(KNIGHT, (4, 5)), (ARCHER, (3, 5))], [(KNIGHT, (6, 5)), (WORKER, (7, 5))])
    game.armies[0].units[1].health = game.armies[1].units[1].health = 3
    mask = game.observe(0).actions["attack"]
    assert (mask.actor_ids, mask.mask) == ([("Unit", 1), ("Unit", 2)], [[True, False], [True] * 2])
    game.act([orders(attacks=[(1, 1), (2, 1)]), orders()])
    assert game.armies[1].units[2].health == 6 - 2
    game.act([orders(attacks=[(1, 0)]), orders(attacks=[(1, 0)])])
    assert [[unit.kind for unit in army.units[1:]] for army in game.armies] == [[ARCHER], [WORKER]]


@pytest.mark.parametrize(
    ("healths", "reward", "truncated", "won"),
    [
        ((9, 2), 1 - 1 / 64, False, [1, 0]),
        ((2, 2), 0, False, [0, 0]),
        ((9, 9), -1 / 64, True, [0, 1]),
    ],
    ids=["a base falls", "both fall", "the limit"],
)
def test_the_end(healths, reward, truncated, won):
    game = scene([(ARCHER, (8, 9))], [(KNIGHT, (2, 2))], max_steps=1)
    for army, health in zip(game.armies, healths, strict=True):
        army.base.health = health
    shown = game.act([orders(attacks=[(1, 0)])] * 2)
    assert [(obs.done, obs.truncated) for obs in shown] == [(True, truncated)] * 2
    assert [obs.reward for obs in shown] == [reward, -reward]
    assert [obs.metrics["won"] for obs in shown] == won


def test_the_map_shows_walls_and_what_is_in_sight():
    obs = scene([(WORKER, (7, 0))], [(WORKER, (7, 5)), (WORKER, (7, 4))], [(0, 9)]).observe(0)
    tiles = obs.grids["map"][..., 0]
    assert (tiles.dtype, tiles[4, 7], tiles[5, 7], tiles[9, 0]) == (np.uint8, GROUND, FOG, WALL)
    assert [row[:2] for row in obs.features["Enemy"]] == [(7, 4), (10, 10), (7, 5)]
    assert obs.visible["Enemy"] == [True, False, False]


def mixed_play(observations, bot_share, rng):
    """Each slot follows the bot with its chance in `bot_share`, and otherwise acts at random."""
    follows = rng.random(len(observations)) < bot_share
    drawn = random_actions(batch_obs(observations, *SPACES), SPACES[1], rng)
    answers = [
        (obs, SkirmishBot().act(obs)[0]) for obs, f in zip(observations, follows, strict=True) if f
    ]
    for name, buffer in encode_actions(answers, *SPACES).items():
        values, lengths = values_of(drawn[name]).copy(), lengths_of(drawn[name])
        values[follows.repeat(lengths)] = values_of(buffer)
        drawn[name] = wrap(values, lengths)
    return drawn


def test_neither_an_observation_nor_the_bot_depends_on_what_is_hidden():
    vec, rng, fights = EnvList(Skirmish, 2, seed=0), np.random.default_rng(0), 0
    vec.reset()
    for _ in range(70):
        vec.act(mixed_play(vec.last_obs, 0.9, rng))
        for game in vec.envs:
            obs, bare = game.observe(0), deepcopy(game)
            tiles, enemy = obs.grids["map"][::-1, ::-1, 0].T, bare.armies[1]
            enemy.units[1:] = [unit for unit in enemy.units[1:] if tiles[unit.cell] != FOG]
            enemy.gold += 100
            other, seen = bare.observe(0), sum(obs.visible["Enemy"])
            assert obs.features["Enemy"][:seen] == other.features["Enemy"][:seen]
            assert (obs.actions, obs.global_features) == (other.actions, other.global_features)
            assert np.array_equal(obs.grids["map"], other.grids["map"])
            assert SkirmishBot().act(obs)[0] == SkirmishBot().act(other)[0]
            fights += "attack" in obs.actions and len(enemy.units) < len(game.armies[1].units)
    assert fights > 20


def test_players_who_swap_seats_swap_their_observations():
    (vec, twin), rng = (EnvList(Skirmish, 3, seed=0) for _ in range(2)), np.random.default_rng(0)
    swap, kills = np.arange(6) ^ 1, 0
    assert vec.reset()[swap].features == twin.reset().features
    for _ in range(80):
        actions = mixed_play(vec.last_obs, 0.8, rng)
        batch = vec.act(actions)[swap]
        other = twin.act({name: values[swap] for name, values in actions.items()})
        assert (batch.features, batch.action_masks) == (other.features, other.action_masks)
        assert np.array_equal(batch.reward, other.reward)
        kills = max(kills, vec.envs[0].armies[0].kills)
    assert kills > 3


@pytest.mark.parametrize("backend", BACKENDS)
def test_boards_vary_and_are_fair_and_in_one_piece(backend):
    batch = make_vec("Skirmish", 200, backend=backend, seed=0).reset()
    walls = batch.grids["map"][..., 0] == WALL
    mines = batch.features["Mine"].as_array().astype(int).reshape(400, -1, 2)
    assert len(np.unique(walls, axis=0)) > 190
    assert np.array_equal(walls[::2], walls[1::2, ::-1, ::-1])
    assert np.array_equal(mines[::2], SIZE - 1 - mines[1::2, ::-1])
    assert np.array_equal(walls[::2], walls[1::2])
    assert np.array_equal(mines[::2], mines[1::2])
    for wall, own_mines in zip(walls[::2], mines[::2].tolist(), strict=True):
        ground = {(x, y) for x, y in CELLS if not wall[y, x]} - {HOME, turned(HOME)}
        assert sum(_rings(_cells(GATES[:1]), _cells(ground))) == _cells(ground)
        assert len(ground & set(map(tuple, own_mines))) == 10


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_bot_beats_random_play_in_either_seat(backend):
    vec = make_vec("Skirmish", 20, backend=backend, seed=0, autoreset=False, strict=True)
    is_bot, rng = np.tile([True, False, False, True], 10), np.random.default_rng(0)
    batch, returns = vec.reset(), np.zeros(40)
    while not batch.done.all():
        observations = observations_of(batch, *SPACES, np.arange(40))
        batch = vec.act(mixed_play(observations, is_bot, rng))
        returns += batch.reward
    assert (returns[is_bot] > 1).all()
    assert np.array_equal(returns[::2], -returns[1::2])


def copy_skirmish(game, vec, index):
    parts = [struct.pack("q", game.step)]
    for army in game.armies:
        units = [bytes([*unit.cell, unit.kind, unit.health]) for unit in army.units]
        parts.append(struct.pack("4q", army.gold, army.gathered, army.kills, len(units)))
        parts.append(b"".join(units).ljust(4 * MAX_UNITS, b"\0"))
    parts.append(bytes((x, y) in game.board.walls for y in range(SIZE) for x in range(SIZE)))
    parts += map(bytes, game.board.mines)
    with edited_state(vec, index) as state:
        state[:] = b"".join(parts).ljust(len(state), b"\0")


class Brawl(Skirmish):
    """Starts with gold, weak bases and units all over, so that random play gets to every rule."""

    def reset(self):
        super().reset()
        free = self.rng.sample(sorted(CELLS - self.board.walls - {HOME, turned(HOME)}), 30)
        for army, cells in zip(self.armies, (free[:15], map(turned, free[15:])), strict=True):
            army.units[1:] = [new_unit(self.rng.randint(WORKER, ARCHER), cell) for cell in cells]
            army.gold, army.base.health = self.rng.randrange(200), self.rng.randint(1, 5)
        return [self.observe(0), self.observe(1)]


@needs_compiler
@pytest.mark.parametrize("options", [{"autoreset": True}, {"autoreset": False, "threads": 2}])
@pytest.mark.parametrize("python", [Skirmish, Brawl])
def test_c_is_the_same_game_under_random_play(python, options):
    with native.Skirmish(12, max_steps=15, seed=1, **options) as vec:
        seen = assert_same_game(partial(python, 15), vec, copy_skirmish, 50, tolerance=0)
    assert seen["truncations"] > 0
    assert python is Skirmish or seen["ends"] > seen["truncations"] + 40


@needs_compiler
def test_c_is_the_same_game_under_the_bots_play():
    rng = np.random.default_rng(0)

    def policy(games):
        observations = [game.observe(player) for game in games for player in range(2)]
        return mixed_play(observations, np.array([1, 1, 1, 0, 0, 1, 0.9, 0.8, 0.7, 1]), rng)

    vec = native.Skirmish(5, seed=0)
    seen = assert_same_game(Skirmish, vec, copy_skirmish, 155, tolerance=0, policy=policy)
    assert seen["ends"] > seen["truncations"] > 0
    assert seen["rewards"] > 100


@needs_compiler
def test_resets_agree_in_distribution():
    assert_same_resets(Skirmish, native.Skirmish(1000), resets=2)


@needs_compiler
def test_the_arguments_and_refusals_are_the_same():
    python, c = (inspect.signature(game).parameters for game in (Skirmish, native.Skirmish))
    assert list(c) == ["num_envs", *python, "options"]
    assert c["max_steps"].default == python["max_steps"].default
    for build in (Skirmish, partial(native.Skirmish, 1)):
        with pytest.raises(InvalidArgument, match="max_steps must be at least 1, got 0"):
            build(max_steps=0)
