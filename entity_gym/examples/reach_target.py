"""A continuous action."""

from collections.abc import Mapping
from math import cos, dist, sin, tau
from typing import Any

from entity_gym.env import (
    ActionSpace,
    ContinuousActionMask,
    ContinuousActionSpace,
    Entity,
    Observation,
    ObsSpace,
)
from entity_gym.examples._arguments import step_limit
from entity_gym.rendering import Bounds, RenderedEnv

SPEED = 0.1
REACH = 0.1


class ReachTarget(RenderedEnv):
    """Fly a drone to a target at distance 1. A step pays the distance gained."""

    def __init__(self, max_steps: int = 32) -> None:
        self.max_steps = step_limit(max_steps)
        self.drone, self.target = (0.0, 0.0), (1.0, 0.0)
        self.step = 0

    def obs_space(self) -> ObsSpace:
        types = ("Drone", "Target")
        return ObsSpace(entities={name: Entity(["x", "y"], position=["x", "y"]) for name in types})

    def action_space(self) -> dict[str, ActionSpace]:
        return {"velocity": ContinuousActionSpace(["dx", "dy"], low=[-1, -1], high=[1, 1])}

    def reset(self) -> Observation:
        angle = self.rng.random() * tau
        self.drone, self.target = (0.0, 0.0), (cos(angle), sin(angle))
        self.step = 0
        return self.observe()

    def act(self, actions: Mapping[str, Any]) -> Observation:
        [(dx, dy)] = actions["velocity"].values.tolist()
        before = dist(self.drone, self.target)
        self.drone = self.drone[0] + SPEED * dx, self.drone[1] + SPEED * dy
        self.step += 1
        return self.observe(before - dist(self.drone, self.target))

    def observe(self, reward: float = 0.0) -> Observation:
        arrived = dist(self.drone, self.target) < REACH
        out_of_time = self.step >= self.max_steps and not arrived
        return Observation(
            features={"Drone": [self.drone], "Target": [self.target]},
            actions={"velocity": ContinuousActionMask(actor_types=["Drone"])},
            reward=reward,
            done=arrived or out_of_time,
            truncated=out_of_time,
        )

    def board_bounds(self) -> Bounds:
        edge = max(1.25, *map(abs, self.drone))
        return Bounds(-edge, -edge, edge, edge)
