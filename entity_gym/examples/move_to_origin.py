"""Two categorical actions for one actor."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import cos, hypot, sin, tau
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
from entity_gym.examples._arguments import real
from entity_gym.rendering import Bounds, RenderedEnv

THRUST = (0.01, 0.001, 0.0, -0.001, -0.01)


@dataclass
class MoveToOrigin(RenderedEnv):
    """Steer a spaceship from the unit circle to the origin. A step pays the distance gained."""

    x_pos: float = 0.0
    y_pos: float = 0.0
    x_velocity: float = 0.0
    y_velocity: float = 0.0
    step: int = 0

    def __post_init__(self) -> None:
        for name in ("x_pos", "y_pos", "x_velocity", "y_velocity"):
            real(name, getattr(self, name))
        at_least(0, "step", self.step)
        self.last_x_pos, self.last_y_pos = self.x_pos, self.y_pos

    @classmethod
    def obs_space(cls) -> ObsSpace:
        features = ["x_pos", "y_pos", "x_velocity", "y_velocity", "step"]
        ship = Entity(features, position=["x_pos", "y_pos"], heading=["x_velocity", "y_velocity"])
        return ObsSpace(entities={"Spaceship": ship})

    @classmethod
    def action_space(cls) -> dict[str, ActionSpace]:
        return {
            "horizontal_thruster": CategoricalActionSpace(
                ["100% right", "10% right", "hold", "10% left", "100% left"]
            ),
            "vertical_thruster": CategoricalActionSpace(
                ["100% up", "10% up", "hold", "10% down", "100% down"]
            ),
        }

    def reset(self) -> Observation:
        angle = self.rng.random() * tau
        self.x_pos = self.last_x_pos = cos(angle)
        self.y_pos = self.last_y_pos = sin(angle)
        self.x_velocity = self.y_velocity = 0.0
        self.step = 0
        return self.observe()

    def act(self, actions: Mapping[str, Any]) -> Observation:
        self.x_velocity += THRUST[actions["horizontal_thruster"].indices[0]]
        self.y_velocity += THRUST[actions["vertical_thruster"].indices[0]]
        self.last_x_pos, self.last_y_pos = self.x_pos, self.y_pos
        self.x_pos += self.x_velocity
        self.y_pos += self.y_velocity
        self.step += 1
        return self.observe(self.step >= 32)

    def observe(self, done: bool = False) -> Observation:
        x, y = self.x_pos, self.y_pos
        row = x, y, self.x_velocity, self.y_velocity, self.step
        return Observation(
            features={"Spaceship": np.array([row], np.float32)},
            ids={"Spaceship": [0]},
            # With neither ids nor types, every entity acts.
            actions={
                "horizontal_thruster": CategoricalActionMask(),
                "vertical_thruster": CategoricalActionMask(),
            },
            reward=hypot(self.last_x_pos, self.last_y_pos) - hypot(x, y),
            done=done,
            truncated=done,
        )

    def board_bounds(self) -> Bounds:
        edge = max(1.25, abs(self.x_pos), abs(self.y_pos))
        return Bounds(-edge, -edge, edge, edge)
