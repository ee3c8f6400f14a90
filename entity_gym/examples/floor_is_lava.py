"""A task that only relative positions can solve."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from entity_gym.dataclass_utils import obs_space_from_dataclasses
from entity_gym.env import (
    ActionSpace,
    CategoricalActionMask,
    CategoricalActionSpace,
    Observation,
    ObsSpace,
)
from entity_gym.examples._support import FilterFirst

NEIGHBOURS = ((0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1))


@dataclass
class Lava:
    x: float
    y: float

    hints: ClassVar = {"position": ["x", "y"]}


@dataclass
class HighGround:
    x: float
    y: float

    hints: ClassVar = {"position": ["x", "y"]}


@dataclass
class Player:
    x: float
    y: float

    hints: ClassVar = {"position": ["x", "y"]}


class FloorIsLava(FilterFirst):
    """Step onto the one neighbouring cell that is high ground, anywhere on a huge map."""

    def __init__(self) -> None:
        self.player = Player(0, 0)
        self.high_ground = HighGround(0, 1)
        self.lava: list[Lava] = []

    def obs_space(self) -> ObsSpace:
        return obs_space_from_dataclasses(Lava, HighGround, Player)

    def action_space(self) -> dict[str, ActionSpace]:
        return {"move": CategoricalActionSpace(["n", "ne", "e", "se", "s", "sw", "w", "nw"])}

    def reset_filter(self, obs_space: ObsSpace) -> Observation:
        random = self.rng.random
        x, y = int(random() * 2001) - 1000, int(random() * 2001) - 1000
        self.player = Player(x, y)
        (dx, dy), *lava = sorted(NEIGHBOURS, key=lambda _: random())[: 1 + int(random() * 8)]
        self.high_ground = HighGround(x + dx, y + dy)
        self.lava = [Lava(x + dx, y + dy) for dx, dy in lava]
        return self.observe(obs_space)

    def act_filter(self, action: Mapping[str, Any], obs_filter: ObsSpace) -> Observation:
        dx, dy = NEIGHBOURS[action["move"].indices[0]]
        self.player.x += dx
        self.player.y += dy
        return self.observe(obs_filter, True)

    def observe(self, obs_filter: ObsSpace | None = None, done: bool = False) -> Observation:
        player = self.player.x, self.player.y
        high_ground = self.high_ground.x, self.high_ground.y
        coordinates = [*player, *high_ground]
        for lava in self.lava:
            coordinates += lava.x, lava.y
        cells = np.array(coordinates, np.float32).reshape(-1, 2)
        obs = Observation(
            features={"Lava": cells[2:], "HighGround": cells[1:2], "Player": cells[:1]},
            ids={"Player": [0]},
            actions={} if done else {"move": CategoricalActionMask(actor_types=["Player"])},
            reward=1.0 if player == high_ground else 0.0,
            done=done,
        )
        return self._filtered(obs, obs_filter)
