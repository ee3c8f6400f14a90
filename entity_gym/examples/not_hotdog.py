"""Information in an entity's type, and an action that nobody takes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from entity_gym.env import (
    ActionSpace,
    CategoricalActionMask,
    CategoricalActionSpace,
    Entity,
    Observation,
    ObsSpace,
)
from entity_gym.env._internal import categories_that_only_warn
from entity_gym.examples._support import featureless
from entity_gym.rendering import RenderedEnv


@dataclass
class NotHotdog(RenderedEnv):
    """Say whether it is a hotdog, which shows either in a feature or in the entity's type."""

    def __post_init__(self) -> None:
        self.step = self.is_hotdog = 0
        self.hotdog_object = False

    def obs_space(self) -> ObsSpace:
        return ObsSpace(
            entities={
                "Player": Entity(["step"]),
                "Object": Entity(
                    ["is_hotdog"],
                    categories=categories_that_only_warn({"is_hotdog": ["no", "yes"]}),
                ),
                "Hotdog": Entity([]),
            }
        )

    def action_space(self) -> dict[str, ActionSpace]:
        return {
            "classify": CategoricalActionSpace(["hotdog", "not_hotdog"]),
            "unused_action": CategoricalActionSpace(["0", "1"]),
        }

    def reset(self) -> Observation:
        self.step = 0
        self.is_hotdog = int(self.rng.random() < 0.5)
        self.hotdog_object = self.rng.random() < 0.5
        return self.observe()

    def act(self, actions: Mapping[str, Any]) -> Observation:
        self.step += 1
        said_hotdog = int(actions["classify"].indices[0]) == 0
        return self.observe(True, 1.0 if said_hotdog == self.is_hotdog else 0.0)

    def observe(self, done: bool = False, reward: float = 0.0) -> Observation:
        as_hotdog = int(self.is_hotdog and self.hotdog_object)
        values = np.array([[self.step], [self.is_hotdog]], np.float32)
        actions = {
            "classify": CategoricalActionMask(actor_types=["Player"]),
            "unused_action": CategoricalActionMask(actor_types=[]),
        }
        return Observation(
            features={
                "Player": values[:1],
                "Object": values[1 : 2 - as_hotdog],
                "Hotdog": featureless(as_hotdog),
            },
            ids={"Player": [0]},
            actions={} if done else actions,
            reward=reward,
            done=done,
        )
