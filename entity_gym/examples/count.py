"""A mask, and entities without features."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from entity_gym._util import at_least
from entity_gym.dataclass_utils import obs_space_from_dataclasses
from entity_gym.env import (
    ActionSpace,
    CategoricalActionMask,
    CategoricalActionSpace,
    Observation,
    ObsSpace,
)
from entity_gym.examples._arguments import require
from entity_gym.examples._support import FilterFirst, featureless


@cache
def _masks(choices: int, answer: int, size: int) -> NDArray[np.bool_]:
    """Every mask that allows `answer` and `size - 1` other answers below `choices`."""
    wrong = [each for each in range(choices) if each != answer]
    subsets = [(answer, *others) for others in combinations(wrong, size - 1)]
    return np.array([[[each in subset for each in range(10)]] for subset in subsets])


@dataclass
class Player:
    pass


@dataclass
class Bean:
    pass


class Count(FilterFirst):
    """Count the beans. A mask allows the right answer and some wrong ones."""

    def __init__(self, masked_choices: int = 10) -> None:
        self.masked_choices = at_least(1, "masked_choices", masked_choices)
        require(masked_choices <= 10, f"masked_choices must be at most 10, got {masked_choices}")
        self.count = 0

    def obs_space(self) -> ObsSpace:
        return obs_space_from_dataclasses(Player, Bean)

    def action_space(self) -> dict[str, ActionSpace]:
        return {"count": CategoricalActionSpace([str(answer) for answer in range(10)])}

    def reset_filter(self, obs_space: ObsSpace) -> Observation:
        random, choices = self.rng.random, self.masked_choices
        self.count = int(random() * choices)
        masks = _masks(choices, self.count, 1 + int(random() * choices))
        return self.observe(obs_space, masks[int(random() * len(masks))].copy())

    def act_filter(self, action: Mapping[str, Any], obs_filter: ObsSpace) -> Observation:
        right = int(action["count"].indices[0]) == self.count
        return self.observe(obs_filter, None, True, 1.0 if right else 0.0)

    def observe(
        self,
        obs_filter: ObsSpace | None = None,
        mask: Any = None,
        done: bool = False,
        reward: float = 0.0,
    ) -> Observation:
        obs = Observation(
            features={"Player": featureless(1), "Bean": featureless(self.count)},
            ids={"Player": ["Player"]},
            actions={} if done else {"count": CategoricalActionMask(None, ["Player"], mask)},
            reward=reward,
            done=done,
        )
        return self._filtered(obs, obs_filter)
