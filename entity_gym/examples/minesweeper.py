"""Masks and a select-entity action in one game."""

from collections.abc import Mapping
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
    SelectEntityActionMask,
    SelectEntityActionSpace,
)
from entity_gym.examples._arguments import flag, require
from entity_gym.examples._support import class_or_game_method, draw_distinct, numbered_ids
from entity_gym.rendering import Bounds, RenderedEnv

Cell = tuple[int, int]
MOVES = ((0, 1), (0, -1), (-1, 0), (1, 0))
DEFUSE = 4


class MineSweeper(RenderedEnv):
    """Defuse every mine with robots, and perhaps an orbital cannon. A robot on a mine is lost."""

    def __init__(
        self,
        width: int = 6,
        height: int = 6,
        nmines: int = 5,
        nrobots: int = 2,
        orbital_cannon: bool = False,
        cooldown_period: int = 5,
    ) -> None:
        self.width = at_least(1, "width", width)
        self.height = at_least(1, "height", height)
        self.nmines = at_least(1, "nmines", nmines)
        self.nrobots = at_least(1, "nrobots", nrobots)
        self.orbital_cannon = flag("orbital_cannon", orbital_cannon)
        self.cooldown_period = at_least(0, "cooldown_period", cooldown_period)
        require(
            nmines + nrobots <= width * height,
            f"nmines={nmines} and nrobots={nrobots} do not fit a board of {width} x {height}",
        )
        self.orbital_cannon_cooldown = cooldown_period
        self.mines: list[Cell] = []
        self.robots: list[Cell] = []

    @class_or_game_method
    def obs_space(cls: Any) -> ObsSpace:
        return ObsSpace(
            entities={
                "Mine": Entity(["x", "y"], position=["x", "y"]),
                "Robot": Entity(["x", "y"], position=["x", "y"]),
                "Orbital Cannon": Entity(["cooldown"]),
            },
            bounds=[-0.5, -0.5, cls.width - 0.5, cls.height - 0.5]
            if "width" in vars(cls)
            else None,
        )

    @classmethod
    def action_space(cls) -> dict[str, ActionSpace]:
        return {
            "Move": CategoricalActionSpace(["Up", "Down", "Left", "Right", "Defuse Mines"]),
            "Fire Orbital Cannon": SelectEntityActionSpace(),
        }

    def reset(self) -> Observation:
        drawn = draw_distinct(self.rng, self.width * self.height, self.nmines + self.nrobots)
        cells = [divmod(cell, self.height) for cell in drawn]
        self.mines, self.robots = cells[: self.nmines], cells[self.nmines :]
        self.orbital_cannon_cooldown = self.cooldown_period
        return self.observe()

    def act(self, actions: Mapping[str, Any]) -> Observation:
        mines, robots = self.mines, self.robots.copy()
        shot_robot = None
        fire = actions.get("Fire Orbital Cannon")
        if fire is not None and len(fire.actees):
            [(kind, index)] = fire.actees
            if kind == "Mine":
                mines = mines[:index] + mines[index + 1 :]
            else:
                shot_robot = index
            self.orbital_cannon_cooldown = self.cooldown_period
        elif self.orbital_cannon_cooldown > 0:
            self.orbital_cannon_cooldown -= 1

        move = actions["Move"]
        for (_, index), choice in zip(move.actors, np.asarray(move.indices).tolist(), strict=True):
            x, y = robots[index]
            if choice != DEFUSE:
                dx, dy = MOVES[choice]
                if 0 <= x + dx < self.width and 0 <= y + dy < self.height:
                    robots[index] = x + dx, y + dy
            elif index != shot_robot:
                mines = [mine for mine in mines if abs(mine[0] - x) + abs(mine[1] - y) > 1]
        if shot_robot is not None:
            del robots[shot_robot]
        self.mines, self.robots = mines, [robot for robot in robots if robot not in mines]
        return self.observe()

    def observe(self) -> Observation:
        mines, robots = self.mines, self.robots
        features: dict[str, Any] = {"Mine": mines.copy(), "Robot": robots.copy()}
        ids = {
            "Mine": [*numbered_ids("Mine", len(mines))],
            "Robot": [*numbered_ids("Robot", len(robots))],
        }
        legal_moves = [self.valid_moves(x, y) for x, y in robots]
        if self.orbital_cannon:
            features["Orbital Cannon"] = [(self.orbital_cannon_cooldown,)]
            ids["Orbital Cannon"] = [("Orbital Cannon", 0)]
        ready = self.orbital_cannon and self.orbital_cannon_cooldown == 0
        return Observation(
            features=features,
            ids=ids,
            actions={
                "Move": CategoricalActionMask(actor_types=["Robot"], mask=legal_moves),
                "Fire Orbital Cannon": SelectEntityActionMask(
                    actor_types=["Orbital Cannon"] if ready else [], actee_types=["Mine", "Robot"]
                ),
            },
            reward=0.0 if mines else 1.0,
            done=not mines or not robots,
        )

    def valid_moves(self, x: int, y: int) -> list[bool]:
        return [y < self.height - 1, y > 0, x > 0, x < self.width - 1, True]

    def board_bounds(self) -> Bounds:
        return Bounds(0, 0, self.width - 1, self.height - 1)
