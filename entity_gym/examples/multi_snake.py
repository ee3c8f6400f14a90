"""Several actors of one type, which move at the same time."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from entity_gym._util import at_least
from entity_gym.env import (
    ActionSpace,
    CategoricalActionMask,
    CategoricalActionSpace,
    Entity,
    Observation,
    ObsSpace,
)
from entity_gym.env._internal import categories_that_only_warn
from entity_gym.examples._arguments import require, step_limit
from entity_gym.examples._support import class_or_game_method, color_labels
from entity_gym.rendering import Bounds, RenderedEnv

Cell = tuple[int, int]
MOVES = ((0, 1), (0, -1), (-1, 0), (1, 0))


@dataclass
class Snake:
    color: int
    segments: list[Cell]  # The head is last.


@dataclass
class Food:
    color: int
    position: Cell


class MultiSnake(RenderedEnv):
    """Grow each snake on the food of its colour. A wall, a snake or other food ends the game."""

    def __init__(
        self,
        board_size: int = 10,
        num_snakes: int = 2,
        num_players: int = 1,
        max_snake_length: int = 11,
        max_steps: int = 180,
    ) -> None:
        self.board_size = at_least(2, "board_size", board_size)
        self.num_snakes = at_least(1, "num_snakes", num_snakes)
        self.num_players = at_least(1, "num_players", num_players)
        self.max_snake_length = at_least(2, "max_snake_length", max_snake_length)
        self.max_steps = step_limit(max_steps)
        require(
            num_snakes % num_players == 0,
            f"num_snakes must be a multiple of num_players, got {num_snakes} and {num_players}",
        )
        require(
            2 * num_snakes <= board_size**2,
            f"num_snakes={num_snakes} and their food do not fit board_size={board_size}",
        )
        self.snakes: list[Snake] = []
        self.food: list[Food] = []
        self._start_scoring()

    @class_or_game_method
    def obs_space(cls: Any) -> ObsSpace:
        categories = bounds = None
        if "board_size" in vars(cls):
            categories = categories_that_only_warn({"color": color_labels(cls.num_snakes)})
            bounds = [-0.5, -0.5, cls.board_size - 0.5, cls.board_size - 0.5]
        entities = {
            name: Entity(["x", "y", "color"], position=["x", "y"], categories=categories)
            for name in ("SnakeHead", "SnakeBody", "Food")
        }
        return ObsSpace(["step"], entities, bounds=bounds)

    @classmethod
    def action_space(cls) -> dict[str, ActionSpace]:
        return {"move": CategoricalActionSpace(["up", "down", "left", "right"])}

    def reset(self) -> Observation:
        taken: set[Cell] = set()
        colors = range(self.num_snakes)
        self.snakes = [Snake(color, [self._take_free_cell(taken)]) for color in colors]
        self.food = [Food(color, self._take_free_cell(taken)) for color in colors]
        self._start_scoring()
        return self.observe()

    def act(self, actions: Mapping[str, Any]) -> Observation:
        self.step += 1
        self.last_scores = self.scores.copy()
        move, size = actions["move"], self.board_size
        # Every head is judged against the board as it was, so the order of snakes cannot matter.
        occupied = {cell for snake in self.snakes for cell in snake.segments}
        food_at = {food.position: food for food in self.food}
        heads = []
        for actor, choice in zip(move.actors, np.asarray(move.indices).tolist(), strict=True):
            (x, y), (dx, dy) = self.snakes[actor].segments[-1], MOVES[choice]
            heads.append((x + dx, y + dy))
        for actor, head in zip(move.actors, heads, strict=True):
            snake, food = self.snakes[actor], food_at.get(head)
            on_board = 0 <= head[0] < size and 0 <= head[1] < size
            collides = head in occupied or heads.count(head) > 1
            snake.segments.append(head)
            if not on_board or collides or (food is not None and food.color != snake.color):
                self.game_over = True
            elif food is not None:
                self.food.remove(food)
                if len(snake.segments) <= self.max_snake_length:
                    self._score(snake)
                    continue
            del snake.segments[0]
        if len(self.food) < self.num_snakes:
            self._replace_food()
        return self.observe(self.game_over or self.step >= self.max_steps)

    def observe(self, done: bool = False, player: int = 0) -> Observation:
        """What ``player`` sees: the colours are rotated so that its own start at 0."""
        count = self.num_snakes
        first = player * count // self.num_players
        heads, bodies = [], []
        for snake in self.snakes:
            color = (snake.color - first) % count
            for x, y in snake.segments:
                bodies.append((x, y, color))
            heads.append(bodies.pop())
        food = [(*food.position, (food.color - first) % count) for food in self.food]
        return Observation(
            global_features=[self.step],
            features={"SnakeHead": heads, "SnakeBody": bodies, "Food": food},
            ids={"SnakeHead": list(range(len(heads)))},
            actions={"move": CategoricalActionMask(actor_types=["SnakeHead"])},
            reward=self.scores[player] - self.last_scores[player],
            done=done,
            truncated=done and not self.game_over and self.step >= self.max_steps,
        )

    def board_bounds(self) -> Bounds:
        return Bounds(0, 0, self.board_size - 1, self.board_size - 1)

    def _start_scoring(self) -> None:
        self.scores = [0.0] * self.num_players
        self.last_scores = self.scores.copy()
        self.game_over = False
        self.step: int = 0

    def _score(self, snake: Snake) -> None:
        per_player = self.num_snakes // self.num_players
        player = snake.color // per_player
        self.scores[player] += 1 / ((self.max_snake_length - 1) * self.num_snakes)
        team = [each for each in self.snakes if each.color // per_player == player]
        if all(len(each.segments) == self.max_snake_length for each in team):
            self.game_over = True

    def _replace_food(self) -> None:
        """On a full board, a colour goes without until a cell is free."""
        board = range(self.board_size)
        cells = [cell for snake in self.snakes for cell in snake.segments]
        taken = {(x, y) for x, y in cells if x in board and y in board}
        taken.update(food.position for food in self.food)
        for color in sorted(set(range(self.num_snakes)) - {food.color for food in self.food}):
            if len(taken) < self.board_size**2:
                self.food.append(Food(color, self._take_free_cell(taken)))
        self.food.sort(key=lambda food: food.color)

    def _take_free_cell(self, taken: set[Cell]) -> Cell:
        while True:
            cell = divmod(int(self.rng.random() * self.board_size**2), self.board_size)
            if cell not in taken:
                taken.add(cell)
                return cell
