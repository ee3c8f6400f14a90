"""The NumPy examples are the Python ones: the same steps, resets, arguments and pictures."""

import inspect
from functools import partial

import numpy as np
import pytest

from entity_gym import examples
from entity_gym.env import EnvList
from entity_gym.errors import InvalidArgument
from entity_gym.examples import batched
from tests.support.batches import choices
from tests.support.same_game import (
    SETTINGS,
    FollowingSnake,
    assert_same_distribution,
    assert_same_game,
    assert_same_resets,
)


def copy_minesweeper(game, vec, index):
    vec.mine_x[index], vec.mine_y[index] = zip(*game.mines, strict=True)
    vec.robot_x[index], vec.robot_y[index] = zip(*game.robots, strict=True)


def copy_snakes(game, vec, index):
    def cell(x, y):
        return (x + 1) * (game.board_size + 2) + y + 1

    for snake in game.snakes:
        *body, vec.head[index, snake.color] = [cell(*each) for each in snake.segments]
        vec.length[index, snake.color] = len(snake.segments)
        if body:
            vec.body[index, snake.color, -len(body) :] = body
    vec.food[index] = [cell(*food.position) for food in game.food]


def copy_minefield(game, vec, index):
    vec.x[index], vec.y[index] = game.vehicle.x_pos, game.vehicle.y_pos
    vec.target_x[index], vec.target_y[index] = game.target.x_pos, game.target.y_pos
    vec.direction[index] = game.vehicle.direction
    vec.mine_alive[index] = np.arange(game.max_mines) < len(game.mines)
    for place, mine in enumerate(game.mines):
        vec.mine_x[index, place], vec.mine_y[index, place] = mine.x_pos, mine.y_pos


GAMES = {
    "MineSweeper": (examples.MineSweeper, copy_minesweeper),
    "MultiSnake": (FollowingSnake, copy_snakes),
    "Minefield": (examples.Minefield, copy_minefield),
}
CASES = [
    pytest.param(name, settings, id=f"{name}-{number}")
    for name in GAMES
    for number, settings in enumerate(SETTINGS[name])
]


@pytest.mark.parametrize("autoreset", [True, False])
@pytest.mark.parametrize(("name", "settings"), CASES)
def test_the_same_actions_give_the_same_batches(name, settings, autoreset):
    python, copy_state = GAMES[name]
    vec = getattr(batched, name)(48, **settings, seed=1, autoreset=autoreset)
    seen = assert_same_game(partial(python, **settings), vec, copy_state, 70 if autoreset else 45)
    assert seen["ends"] > 20
    assert seen["rewards"] > 0 or settings.get("num_snakes") == 2 == settings["board_size"]
    assert seen["truncations"] > 0 or "max_steps" not in settings


@pytest.mark.parametrize(
    "settings",
    [
        {"board_size": 2, "num_snakes": 1},
        {"board_size": 2, "num_snakes": 1, "max_snake_length": 4},
        {"board_size": 4, "num_snakes": 1, "max_snake_length": 16},
        {"board_size": 6, "num_snakes": 2, "max_snake_length": 4},
    ],
)
def test_snakes_that_live_long_enough_to_fill_the_board_or_win(settings):
    def careful(games):
        return {"move": choices(*[[best(game, s) for s in game.snakes] for game in games])}

    def best(game, snake):
        taken = {cell for each in game.snakes for cell in each.segments}
        taken |= {food.position for food in game.food if food.color != snake.color}
        goal = next((food.position for food in game.food if food.color == snake.color), (0, 0))

        def cost(move):
            x, y = np.add(snake.segments[-1], examples.multi_snake.MOVES[move]).tolist()
            fatal = (x, y) in taken or not 0 <= min(x, y) <= max(x, y) < game.board_size
            return fatal, abs(x - goal[0]) + abs(y - goal[1])

        return min(range(4), key=cost)

    vec, python = batched.MultiSnake(12, **settings, seed=0), partial(FollowingSnake, **settings)
    assert assert_same_game(python, vec, copy_snakes, 60, policy=careful)["rewards"] > 100


@pytest.mark.parametrize(("name", "settings"), [CASES[i] for i in (1, 2, 3, 6, 9, 11)])
def test_resets_have_the_same_distribution(name, settings):
    vec = getattr(batched, name)(1000, **settings)
    assert_same_resets(partial(getattr(examples, name), **settings), vec, resets=4)


def test_new_food_is_as_likely_on_any_free_cell():
    def after_a_meal(vec):
        batch = vec.act({"move": choices(*[[0]] * len(vec))})
        return batch.features["Food"].as_array() @ [3, 1, 0]

    python = EnvList(partial(examples.MultiSnake, 3, 1), 2000, seed=0)
    vec = batched.MultiSnake(2000, 3, 1, seed=0)
    python.reset()
    vec.reset()
    for index, game in enumerate(python.envs):
        game.snakes[0].segments, game.food[0].position = [(1, 0)], (1, 1)
        copy_snakes(game, vec, index)
    assert_same_distribution(after_a_meal(python), after_a_meal(vec), "the new food")


class FavouriteCorner(batched.MineSweeper):
    def reset_games(self, games):
        super().reset_games(games)
        moved = games[self.rng.random(games) < 0.1]
        self.robot_x[moved, 1] = self.robot_y[moved, 1] = 0


class SharedCells(batched.MineSweeper):
    """Each entity alone has the right distribution."""

    def reset_games(self, games):
        super().reset_games(games)
        self.robot_x[games] = self.rng.integers(games, 0, 6, 2)


@pytest.mark.parametrize(("game", "message"), [(FavouriteCorner, "Robot 1"), (SharedCells, "dist")])
def test_the_comparison_notices_a_biased_reset(game, message):
    with pytest.raises(AssertionError, match=message):
        assert_same_resets(examples.MineSweeper, game(1000), resets=4)


class NoWalls(batched.MineSweeper):
    """Differs only on masked choices."""

    def step_games(self, actions):
        stuck = (actions["Move"] == 2) & (self.robot_x == 0)
        outcome = super().step_games(actions)
        self.robot_x[stuck] = -1
        return outcome


class WrongAtTheEnd(batched.MineSweeper):
    """Differs only in `final`."""

    def step_games(self, actions):
        outcome = super().step_games(actions)
        self.mine_x[outcome.done] += 1
        return outcome


@pytest.mark.parametrize(
    ("game", "message"), [(NoWalls, "the batches differ at"), (WrongAtTheEnd, "final")]
)
def test_the_comparison_notices_another_rule(game, message):
    with pytest.raises(AssertionError, match=message):
        assert_same_game(examples.MineSweeper, game(16, seed=0), copy_minesweeper, 100)


@pytest.mark.parametrize("name", GAMES)
def test_the_arguments_and_refusals_are_the_same(name):
    def defaults(cls, skipped):
        parameters = inspect.signature(cls).parameters.values()
        return [(each.name, each.default) for each in parameters if each.name not in skipped]

    python, numpy = getattr(examples, name), getattr(batched, name)
    # These three are Minefield's state, which a reset replaces.
    expected = defaults(python, {"vehicle", "target", "mine"})
    assert defaults(numpy, {"num_envs", "options"}) == expected
    for argument, _ in expected:
        for value in (-1, "3"):
            with pytest.raises(InvalidArgument) as refusal:
                python(**{argument: value})
            with pytest.raises(InvalidArgument) as same:
                numpy(2, **{argument: value})
            assert str(same.value) == str(refusal.value)


@pytest.mark.parametrize(("name", "settings"), [CASES[i] for i in (1, 3, 9, 10)])
def test_the_pictures_are_the_same(name, settings):
    python = EnvList(partial(getattr(examples, name), **settings), 2, seed=0)
    vec = getattr(batched, name)(2, **settings)
    python.reset()
    vec.reset()
    for index, game in enumerate(python.envs):
        GAMES[name][1](game, vec, index)
    assert np.array_equal(vec.render(size=64), python.render(size=64))
