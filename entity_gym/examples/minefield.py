"""A space made from dataclasses, and positions relative to the actor."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import chain, repeat
from math import cos, dist, pi, sin, tau
from typing import Any, ClassVar

import numpy as np

from entity_gym._util import at_least
from entity_gym.dataclass_utils import obs_space_from_dataclasses
from entity_gym.env import (
    ActionSpace,
    CategoricalActionMask,
    CategoricalActionSpace,
    Observation,
    ObsSpace,
)
from entity_gym.examples._arguments import flag, real, require, step_limit
from entity_gym.examples._support import FilterFirst
from entity_gym.rendering import Bounds


@dataclass
class Vehicle:
    x_pos: float = 0.0
    y_pos: float = 0.0
    direction: float = 0.0
    step: int = 0

    hints: ClassVar = {"position": ["x_pos", "y_pos"], "heading": "direction"}


@dataclass
class Target:
    x_pos: float = 0.0
    y_pos: float = 0.0

    hints: ClassVar = {"position": ["x_pos", "y_pos"]}


@dataclass
class Mine:
    x_pos: float = 0.0
    y_pos: float = 0.0

    hints: ClassVar = {"position": ["x_pos", "y_pos"]}


@dataclass
class Minefield(FilterFirst):
    """Drive to the target, which pays 1, without coming near a mine."""

    vehicle: Vehicle = field(default_factory=Vehicle)
    target: Target = field(default_factory=Target)
    mine: Mine = field(default_factory=Mine)
    max_mines: int = 10
    max_steps: int = 200
    translate: bool = False
    width: float = 200.0

    def __post_init__(self) -> None:
        at_least(0, "max_mines", self.max_mines)
        step_limit(self.max_steps)
        flag("translate", self.translate)
        wide_enough = real("width", self.width) > 5
        require(wide_enough, f"width must exceed 5, the reach of the target; got {self.width}")
        self.mines: list[Mine] = []
        self.step = 0

    def obs_space(self) -> ObsSpace:
        if not self.translate:
            edge = self.width / 2
            return obs_space_from_dataclasses(
                Vehicle, Mine, Target, bounds=[-edge, -edge, edge, edge]
            )
        # The field moves around the vehicle, so it has no fixed bounds.
        space = obs_space_from_dataclasses(Vehicle, Mine, Target)
        for name in ("Mine", "Target"):
            space.entities[name] = replace(space.entities[name], anchor="Vehicle")
        return space

    def action_space(self) -> dict[str, ActionSpace]:
        return {"move": CategoricalActionSpace(["turn left", "move forward", "turn right"])}

    def reset_filter(self, obs_space: ObsSpace) -> Observation:
        start = target = (0.0, 0.0)
        while dist(start, target) <= 5:
            start, target = self._random_point(), self._random_point()
        taken = [start, target]
        for _ in range(self.max_mines):
            point = self._random_point()
            if all(dist(point, other) >= 15 for other in taken):
                taken.append(point)
        self.vehicle = Vehicle(*start, direction=self.rng.random() * tau)
        self.target = Target(*target)
        self.mines = [Mine(*point) for point in taken[2:]]
        self.step = 0
        return self.observe(obs_space)

    def act_filter(self, action: Mapping[str, Any], obs_filter: ObsSpace) -> Observation:
        vehicle, move = self.vehicle, int(action["move"].indices[0])
        if move == 1:
            vehicle.x_pos += 3 * cos(vehicle.direction)
            vehicle.y_pos += 3 * sin(vehicle.direction)
        else:
            vehicle.direction = (vehicle.direction + (move - 1) * pi / 8) % tau
        self.step = vehicle.step = self.step + 1
        return self.observe(obs_filter)

    def observe(self, obs_filter: ObsSpace | None = None, done: bool = False) -> Observation:
        vehicle = self.vehicle
        position = vehicle.x_pos, vehicle.y_pos
        target = self.target.x_pos, self.target.y_pos
        mines = [(mine.x_pos, mine.y_pos) for mine in self.mines]
        arrived = dist(position, target) < 5
        ended = done or arrived or min(map(dist, mines, repeat(position)), default=5) < 5
        out_of_time = not ended and self.step >= self.max_steps
        points = [target, *mines]
        if self.translate:
            x, y = position
            points, position = [(px - x, py - y) for px, py in points], (0.0, 0.0)
        own = *position, vehicle.direction, vehicle.step
        numbers = np.fromiter(chain(own, *points), np.float32).reshape(-1, 2)
        obs = Observation(
            features={
                "Vehicle": numbers[:2].reshape(1, 4),
                "Mine": numbers[3:],
                "Target": numbers[2:3],
            },
            ids={"Vehicle": ["Vehicle"]},
            actions={"move": CategoricalActionMask(actor_types=["Vehicle"])},
            reward=1.0 if arrived else 0.0,
            done=ended or out_of_time,
            truncated=out_of_time,
        )
        return self._filtered(obs, obs_filter)

    def board_bounds(self) -> Bounds:
        edge = float(max(self.width / 2, abs(self.vehicle.x_pos), abs(self.vehicle.y_pos)))
        x, y = (self.vehicle.x_pos, self.vehicle.y_pos) if self.translate else (0.0, 0.0)
        return Bounds(-edge - x, -edge - y, edge - x, edge - y)

    def _random_point(self) -> tuple[float, float]:
        return (self.rng.random() - 0.5) * self.width, (self.rng.random() - 0.5) * self.width
