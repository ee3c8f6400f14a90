"""Real-valued state, a time limit, and a reset that draws again until it fits."""

from collections.abc import Mapping
from math import pi, tau
from typing import Any

import numpy as np
from numpy.typing import NDArray

from entity_gym.env import (
    ActionSpace,
    Actors,
    BatchEnv,
    BatchObservation,
    BatchOutcome,
    DenseEntities,
    ObsSpace,
)
from entity_gym.examples import minefield
from entity_gym.examples.batched._drawing import draw
from entity_gym.rendering import Bounds

FORWARD = 1
REACH, MINE_SPACING = 5, 15


class Minefield(BatchEnv):
    """:class:`entity_gym.examples.Minefield`, with the same settings after ``num_envs``."""

    def __init__(
        self,
        num_envs: int,
        max_mines: int = 10,
        max_steps: int = 200,
        translate: bool = False,
        width: float = 200.0,
        **options: Any,
    ) -> None:
        # The Python version checks the arguments and has the spaces.
        self.rules = minefield.Minefield(
            max_mines=max_mines, max_steps=max_steps, translate=translate, width=width
        )
        super().__init__(num_envs, **options)
        self.x, self.y = self.per_game(0.0), self.per_game(0.0)
        self.direction, self.steps = self.per_game(0.0), self.per_game(0)
        self.target_x, self.target_y = self.per_game(0.0), self.per_game(0.0)
        self.mine_x = self.per_game(np.zeros(max_mines), order="F")
        self.mine_y = self.per_game(np.zeros(max_mines), order="F")
        self.mine_alive = self.per_game(np.zeros(max_mines, bool), order="F")

    def obs_space(self) -> ObsSpace:
        return self.rules.obs_space()

    def action_space(self) -> dict[str, ActionSpace]:
        return self.rules.action_space()

    def reset_games(self, games: NDArray[np.int64]) -> None:
        edge, count = self.rules.width / 2, 2 + self.rules.max_mines
        # The vehicle, the target and the mines. Only the games that need to draw again.
        x, y = np.empty((2, len(games), count))
        again = np.arange(len(games))
        while len(again):
            points = self.rng.uniform(games[again], -edge, edge, (2, count))
            x[again], y[again] = points[:, 0], points[:, 1]
            again = again[np.hypot(x[again, 0] - x[again, 1], y[again, 0] - y[again, 1]) <= REACH]
        squared = (x[:, :, None] - x[:, None]) ** 2 + (y[:, :, None] - y[:, None]) ** 2
        crowded, placed = squared < MINE_SPACING**2, np.ones(x.shape, bool)
        for earlier in range(count - 1):
            later = max(2, earlier + 1)
            placed[:, later:] &= ~(crowded[:, earlier, later:] & placed[:, earlier, None])

        self.x[games], self.target_x[games], self.mine_x[games] = x[:, 0], x[:, 1], x[:, 2:]
        self.y[games], self.target_y[games], self.mine_y[games] = y[:, 0], y[:, 1], y[:, 2:]
        self.mine_alive[games] = placed[:, 2:]
        self.direction[games] = self.rng.uniform(games, 0, tau)
        self.steps[games] = 0

    def step_games(self, actions: Mapping[str, Any]) -> BatchOutcome:
        move = actions["move"][:, 0]
        driving = np.flatnonzero(move == FORWARD)
        self.x[driving] += 3 * np.cos(self.direction[driving])
        self.y[driving] += 3 * np.sin(self.direction[driving])
        self.direction = (self.direction + (move - FORWARD) * (pi / 8)) % tau
        self.steps += 1

        arrived = (self.x - self.target_x) ** 2 + (self.y - self.target_y) ** 2 < REACH**2
        squared = (self.x[:, None] - self.mine_x) ** 2 + (self.y[:, None] - self.mine_y) ** 2
        ended = arrived | ((squared < REACH**2) & self.mine_alive).any(axis=1)
        out_of_time = ~ended & (self.steps >= self.rules.max_steps)
        return BatchOutcome(reward=arrived, done=ended | out_of_time, truncated=out_of_time)

    def observe_games(self, games: NDArray[np.int64]) -> BatchObservation:
        rows = slice(None) if len(games) == self.num_envs else games  # A slice copies nothing.
        x, y = self.x[rows, None], self.y[rows, None]

        def position(x_pos: Any, y_pos: Any) -> dict[str, Any]:
            if self.rules.translate:
                x_pos, y_pos = x_pos - x, y_pos - y
            return {"x_pos": x_pos, "y_pos": y_pos}

        motion = {"direction": self.direction[rows, None], "step": self.steps[rows, None]}
        mines = position(self.mine_x[rows], self.mine_y[rows])
        target = position(self.target_x[rows, None], self.target_y[rows, None])
        return BatchObservation(
            entities={
                "Vehicle": DenseEntities(position(x, y) | motion),
                "Mine": DenseEntities(mines, self.mine_alive[rows]),
                "Target": DenseEntities(target),
            },
            actions={"move": Actors("Vehicle")},
        )

    def render_game(self, game: int, **kwargs: Any) -> NDArray[np.uint8]:
        x, y = float(self.x[game]), float(self.y[game])
        edge = float(max(self.rules.width / 2, abs(x), abs(y)))
        x, y = (x, y) if self.rules.translate else (0.0, 0.0)
        return draw(self, game, Bounds(-edge - x, -edge - y, edge - x, edge - y), kwargs)
