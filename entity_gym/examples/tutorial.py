"""The game of the quick start: a global action, and entities that are only scenery."""

from collections.abc import Mapping
from typing import Any

from entity_gym.env import (
    ActionSpace,
    Entity,
    GlobalCategoricalActionMask,
    GlobalCategoricalActionSpace,
    Observation,
    ObsSpace,
)
from entity_gym.examples._arguments import step_limit
from entity_gym.examples._support import draw_distinct
from entity_gym.rendering import Bounds, RenderedEnv

MOVES = {"up": (0, 1), "down": (0, -1), "left": (-1, 0), "right": (1, 0)}
FREE_CELLS = [(x, y) for x in range(-5, 6) for y in range(-5, 6) if (x, y) != (0, 0)]


class TreasureHunt(RenderedEnv):
    """Collect five treasures, which pay 1 each, without stepping on a trap."""

    max_steps = 1000  # For subclasses that do not call this constructor.

    def __init__(self, max_steps: int = 1000) -> None:
        self.max_steps = step_limit(max_steps)
        self._start([])

    def obs_space(self) -> ObsSpace:
        xy = ["x_pos", "y_pos"]
        return ObsSpace(
            global_features=[*xy],
            entities={name: Entity([*xy], position=xy) for name in ("Trap", "Treasure")},
            bounds=[-10.5, -10.5, 10.5, 10.5],
        )

    def action_space(self) -> dict[str, ActionSpace]:
        return {"move": GlobalCategoricalActionSpace(list(MOVES))}

    def reset(self) -> Observation:
        self._start([FREE_CELLS[i] for i in draw_distinct(self.rng, len(FREE_CELLS), 10)])
        return self.observe()

    def act(self, actions: Mapping[str, Any]) -> Observation:
        self.steps += 1
        dx, dy = MOVES[actions["move"].label]
        if -10 <= self.x_pos + dx <= 10 and -10 <= self.y_pos + dy <= 10:
            self.x_pos += dx
            self.y_pos += dy
        cell = self.x_pos, self.y_pos
        found = cell in self.treasure
        if found:
            self.treasure.remove(cell)
        self.game_over = cell in self.traps or not self.treasure
        return self.observe(1.0 if found else 0.0)

    def observe(self, reward: float = 0.0) -> Observation:
        out_of_time = self.steps >= self.max_steps and not self.game_over
        return Observation(
            global_features=[self.x_pos, self.y_pos],
            features={"Trap": self.traps.copy(), "Treasure": self.treasure.copy()},
            actions={"move": GlobalCategoricalActionMask()},
            reward=reward,
            done=self.game_over or out_of_time,
            truncated=out_of_time,
        )

    def board_bounds(self) -> Bounds:
        return Bounds(-10, -10, 10, 10)

    def _start(self, cells: list[tuple[int, int]]) -> None:
        self.traps, self.treasure = cells[:5], cells[5:]
        self.x_pos = self.y_pos = self.steps = 0
        self.game_over = False
