"""A select-entity action."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from entity_gym._util import at_least
from entity_gym.env import (
    ActionSpace,
    Entity,
    Observation,
    ObsSpace,
    SelectEntityActionMask,
    SelectEntityActionSpace,
)
from entity_gym.examples._support import featureless, numbered_ids
from entity_gym.rendering import RenderedEnv


@dataclass
class CherryPick(RenderedEnv):
    """Pick the better half of the cherries. Each pays its quality; the best half adds up to 1."""

    num_cherries: int = 32
    cherries: list[float] = field(default_factory=list)
    last_reward: float = 0.0
    step: int = 0

    def __post_init__(self) -> None:
        at_least(2, "num_cherries", self.num_cherries)
        self.total_reward = 0.0

    def obs_space(self) -> ObsSpace:
        return ObsSpace(entities={"Cherry": Entity(["quality"]), "Player": Entity([])})

    def action_space(self) -> dict[str, ActionSpace]:
        return {"Pick Cherry": SelectEntityActionSpace()}

    def reset(self) -> Observation:
        qualities = self.np_rng.normal(size=self.num_cherries)
        best = np.sort(qualities)[-(self.num_cherries // 2) :]
        self.cherries = (qualities + (1 - best.sum()) / len(best)).tolist()
        self.last_reward = self.total_reward = 0.0
        self.step = 0
        return self.observe()

    def act(self, actions: Mapping[str, Any]) -> Observation:
        [(_, index)] = actions["Pick Cherry"].actees
        self.last_reward = self.cherries.pop(index)
        self.total_reward += self.last_reward
        self.step += 1
        return self.observe()

    def observe(self) -> Observation:
        return Observation(
            features={
                "Cherry": np.array(self.cherries, np.float32)[:, None],
                "Player": featureless(1),
            },
            ids={"Cherry": [*numbered_ids("Cherry", len(self.cherries))], "Player": ["Player"]},
            actions={
                "Pick Cherry": SelectEntityActionMask(
                    actor_types=["Player"], actee_types=["Cherry"]
                )
            },
            reward=self.last_reward,
            done=self.step >= self.num_cherries // 2,
        )
