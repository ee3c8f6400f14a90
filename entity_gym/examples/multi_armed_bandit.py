"""The smallest environment: one global action and no entities."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from entity_gym.env import (
    ActionSpace,
    GlobalCategoricalActionMask,
    GlobalCategoricalActionSpace,
    Observation,
    ObsSpace,
)
from entity_gym.rendering import RenderedEnv


@dataclass
class MultiArmedBandit(RenderedEnv):
    """Pull one of five arms, 32 times. Only A pays."""

    def __post_init__(self) -> None:
        self.step = 0

    @classmethod
    def obs_space(cls) -> ObsSpace:
        return ObsSpace(global_features=["step"])

    @classmethod
    def action_space(cls) -> dict[str, ActionSpace]:
        return {"pull": GlobalCategoricalActionSpace(["A", "B", "C", "D", "E"])}

    def reset(self) -> Observation:
        self.step = 0
        return self.observe()

    def act(self, actions: Mapping[str, Any]) -> Observation:
        self.step += 1
        return self.observe(self.step >= 32, 1 / 32 if actions["pull"].index == 0 else 0.0)

    def observe(self, done: bool = False, reward: float = 0.0) -> Observation:
        return Observation(
            global_features=[self.step],
            actions={"pull": GlobalCategoricalActionMask()},
            reward=reward,
            done=done,
            truncated=done,
        )
