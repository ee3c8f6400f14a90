"""The C examples are the Python ones: the same steps, resets and arguments."""

import inspect
import struct
from dataclasses import asdict
from functools import partial

import numpy as np
import pytest

from entity_gym import examples
from entity_gym.env import EnvList
from entity_gym.examples import native
from entity_gym.examples.multi_snake import MOVES
from tests.native.support import edited_state, needs_compiler
from tests.support.batches import choices
from tests.support.same_game import (
    SETTINGS,
    FollowingSnake,
    assert_same_distribution,
    assert_same_game,
    assert_same_resets,
)

pytestmark = needs_compiler


def cells(pairs):
    return np.array(pairs, np.int16).tobytes()


def copy_minesweeper(game, vec, index):
    counts = struct.pack("3i", len(game.mines), len(game.robots), game.orbital_cannon_cooldown)
    with edited_state(vec, index) as state:
        state[:] = counts + cells(game.mines + game.robots)


def copy_snakes(game, vec, index):
    longest = min(game.max_snake_length, game.board_size**2)
    parts = [struct.pack("q", game.step)]
    for snake, food in zip(game.snakes, game.food, strict=True):
        parts.append(struct.pack("i??4h2x", len(snake.segments), True, False, *food.position, 0, 0))
    parts += [cells(snake.segments).ljust(4 * longest, b"\0") for snake in game.snakes]
    with edited_state(vec, index) as state:
        state[:] = b"".join(parts)


GAMES = {
    "MineSweeper": (examples.MineSweeper, copy_minesweeper),
    "MultiSnake": (FollowingSnake, copy_snakes),
}
CASES = [(name, settings) for name in GAMES for settings in SETTINGS[name]]


@pytest.mark.parametrize("options", [{"autoreset": True}, {"autoreset": False, "threads": 2}])
@pytest.mark.parametrize(("name", "settings"), CASES)
def test_from_one_state_the_same_actions_give_the_same_batches(name, settings, options):
    python, copy_state = GAMES[name]
    with getattr(native, name)(40, **settings, **options, seed=1) as vec:
        seen = assert_same_game(partial(python, **settings), vec, copy_state, 50)
    assert seen["ends"] > 20


def hungry(games):
    """Each snake takes the safe move that ends nearest to its food, if it has one."""

    def choose(game, snake):
        board, (x, y) = range(game.board_size), snake.segments[-1]
        free = {(i, j) for i in board for j in board}.difference(*[s.segments for s in game.snakes])
        goals = [food.position for food in game.food if food.color == snake.color] or [(0, 0)]
        heads = [(x + dx, y + dy) for dx, dy in MOVES]
        return np.argmin(
            abs(np.subtract(heads, goals)).sum(1) + [99 * (h not in free) for h in heads]
        )

    return {"move": choices(*[[choose(game, snake) for snake in game.snakes] for game in games])}


@pytest.mark.parametrize(
    ("board_size", "num_snakes", "num_players", "max_snake_length"),
    [(2, 1, 1, 11), (2, 1, 1, 4), (4, 1, 1, 16), (6, 2, 1, 3), (6, 2, 2, 4)],
)
def test_long_snakes_full_boards_and_wins(board_size, num_snakes, num_players, max_snake_length):
    settings = dict(locals())
    vec, python = native.MultiSnake(12, **settings, seed=0), partial(FollowingSnake, **settings)
    assert assert_same_game(python, vec, copy_snakes, 60, policy=hungry)["rewards"] > 50


@pytest.mark.parametrize(("name", "settings"), [CASES[i] for i in (1, 2, 3, 6)])
def test_resets_agree_in_distribution(name, settings):
    other = getattr(native, name)(1000, **settings)
    assert_same_resets(partial(getattr(examples, name), **settings), other, resets=4)


def test_new_food_agrees_in_distribution():
    python = EnvList(partial(examples.MultiSnake, 3, 1), 2000, seed=0)
    vec = native.MultiSnake(2000, board_size=3, num_snakes=1, seed=0)
    cells = []
    for each in (python, vec):
        first = each.reset().features
        moves = (first["Food"].as_array() - first["SnakeHead"].as_array())[:, None, :2] == MOVES
        food = each.act({"move": choices(*moves.all(2).argmax(1)[:, None])}).features["Food"]
        cells.append(food.as_array()[moves.all(2).any(1)][:500] @ [3, 1, 0])
    assert_same_distribution(*cells, "the food after a meal")


def test_snakes_beyond_the_named_colors_have_the_same_labels():
    with native.MultiSnake(1, num_snakes=11) as vec:
        assert asdict(vec.obs_space()) == asdict(examples.MultiSnake(num_snakes=11).obs_space())


@pytest.mark.parametrize("name", GAMES)
def test_the_defaults_are_the_same(name):
    python, c = (inspect.signature(getattr(side, name)).parameters for side in (examples, native))
    assert list(c) == ["num_envs", *python, "options"]
    assert [c[key].default for key in python] == [each.default for each in python.values()]
