"""A mask, and entities without features."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from entity_gym.dataclass_utils import obs_space_from_dataclasses
from entity_gym.env import (
    ActionSpace,
    CategoricalActionMask,
    CategoricalActionSpace,
    Observation,
    ObsSpace,
)
from entity_gym.examples._arguments import at_least, require
from entity_gym.rendering import RenderedEnv

# Entry n allows the answers whose bits are set in n.
_SUBSETS = [tuple(bool(n >> answer & 1) for answer in range(10)) for n in range(1 << 10)]


@dataclass
class Player:
    pass


@dataclass
class Bean:
    pass


class Count(RenderedEnv):
    """Count the beans. A mask allows the right answer and some wrong ones."""

    def __init__(self, masked_choices: int = 10) -> None:
        self.masked_choices = at_least(1, "masked_choices", masked_choices)
        require(masked_choices <= 10, f"masked_choices must be at most 10, got {masked_choices}")
        self.count = 0

    def obs_space(self) -> ObsSpace:
        return obs_space_from_dataclasses(Player, Bean)

    def action_space(self) -> dict[str, ActionSpace]:
        return {"count": CategoricalActionSpace([str(answer) for answer in range(10)])}

    def reset(self) -> Observation:
        self.count = int(self.rng.random() * self.masked_choices)
        allowed = self.rng.getrandbits(self.masked_choices) | 1 << self.count
        return self.observe(None, [_SUBSETS[allowed]])

    def act(self, actions: Mapping[str, Any]) -> Observation:
        right = int(actions["count"].indices[0]) == self.count
        return self.observe(None, None, True, 1.0 if right else 0.0)

    def observe(
        self,
        obs_filter: ObsSpace | None = None,
        mask: Any = None,
        done: bool = False,
        reward: float = 0.0,
    ) -> Observation:
        obs = Observation(
            features={"Player": [()], "Bean": [()] * self.count},
            ids={"Player": ["Player"]},
            actions={} if done else {"count": CategoricalActionMask(None, ["Player"], mask)},
            reward=reward,
            done=done,
        )
        return obs if obs_filter is None else self._filter_obs(obs, obs_filter)
