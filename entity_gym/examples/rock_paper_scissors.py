"""An entity that the value function sees and the policy does not."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from entity_gym.dataclass_utils import obs_space_from_dataclasses
from entity_gym.env import (
    ActionSpace,
    CategoricalActionMask,
    CategoricalActionSpace,
    Observation,
    ObsSpace,
)
from entity_gym.examples._arguments import flag
from entity_gym.examples._support import FilterFirst, featureless


@dataclass
class Player:
    pass


@dataclass
class Opponent:
    rock: float = 0.0
    paper: float = 0.0
    scissors: float = 0.0


class RockPaperScissors(FilterFirst):
    """Beat an opponent who favours rock. Its throw is hidden, unless you cheat. A win pays 2."""

    def __init__(self, cheat: bool = False) -> None:
        self.cheat = flag("cheat", cheat)
        self.opponent = Opponent()

    def obs_space(self) -> ObsSpace:
        return obs_space_from_dataclasses(Player, Opponent)

    def action_space(self) -> dict[str, ActionSpace]:
        return {"throw": CategoricalActionSpace(["rock", "paper", "scissors"])}

    def reset_filter(self, obs_space: ObsSpace) -> Observation:
        draw = self.rng.random()
        self.opponent = Opponent(float(draw < 0.5), float(0.5 <= draw < 0.8), float(draw >= 0.8))
        return self.observe(obs_space)

    def act_filter(self, action: Mapping[str, Any], obs_filter: ObsSpace) -> Observation:
        opponent = self.opponent
        beaten_by_throw = opponent.scissors, opponent.rock, opponent.paper
        return self.observe(obs_filter, True, 2 * beaten_by_throw[action["throw"].indices[0]])

    def observe(
        self, obs_filter: ObsSpace | None = None, done: bool = False, reward: float = 0.0
    ) -> Observation:
        opponent = self.opponent
        obs = Observation(
            features={
                "Player": featureless(1),
                "Opponent": np.array(
                    [(opponent.rock, opponent.paper, opponent.scissors)], np.float32
                ),
            },
            ids={"Player": [0]},
            visible={"Opponent": [self.cheat]},
            actions={} if done else {"throw": CategoricalActionMask(actor_types=["Player"])},
            reward=reward,
            done=done,
        )
        return self._filtered(obs, obs_filter)
