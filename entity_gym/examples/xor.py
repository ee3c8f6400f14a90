"""Global features together with entities."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from entity_gym.dataclass_utils import obs_space_from_dataclasses
from entity_gym.env import (
    ActionSpace,
    GlobalCategoricalActionMask,
    GlobalCategoricalActionSpace,
    Observation,
    ObsSpace,
)
from entity_gym.examples._support import FilterFirst


@dataclass
class Input:
    is_set: float


class Xor(FilterFirst):
    """Give the xor of two input entities and a global feature."""

    bit1 = bit2 = negate = 0

    def obs_space(self) -> ObsSpace:
        return ObsSpace(["negate"], obs_space_from_dataclasses(Input).entities)

    def action_space(self) -> dict[str, ActionSpace]:
        return {"output": GlobalCategoricalActionSpace(["0", "1"])}

    def reset_filter(self, obs_space: ObsSpace) -> Observation:
        bits = int(self.rng.random() * 8)
        self.bit1, self.bit2, self.negate = bits & 1, bits >> 1 & 1, bits >> 2
        return self.observe(obs_space)

    def act_filter(self, action: Mapping[str, Any], obs_filter: ObsSpace) -> Observation:
        answer = (self.bit1 + self.bit2 + self.negate) % 2
        return self.observe(obs_filter, True, 1.0 if action["output"].index == answer else 0.0)

    def observe(
        self, obs_filter: ObsSpace | None = None, done: bool = False, reward: float = 0.0
    ) -> Observation:
        obs = Observation(
            global_features=[self.negate],
            features={"Input": [[self.bit1], [self.bit2]]},
            actions={} if done else {"output": GlobalCategoricalActionMask()},
            reward=reward,
            done=done,
        )
        return self._filtered(obs, obs_filter)
