"""Games that use only the API of 0.1.10, so that both libraries run the same source.

Each keeps the time spent in its own methods; the rest of a step is the library's overhead.
"""

import random
from time import perf_counter

import numpy as np

from entity_gym.env import (
    CategoricalActionMask,
    CategoricalActionSpace,
    Entity,
    Environment,
    Observation,
    ObsSpace,
    SelectEntityActionMask,
    SelectEntityActionSpace,
)

MOVES = ((0, 1), (0, -1), (-1, 0), (1, 0), (0, 0))
MEAN_EPISODE_STEPS = 50


class Arena(Environment):
    """One to three units walk among four to twelve items, times `scale`."""

    def __init__(self, scale=1):
        self.scale = scale
        self.seconds = 0.0

    def obs_space(self):
        return ObsSpace(
            entities={"Item": Entity(["x", "y", "value"]), "Unit": Entity(["x", "y", "health"])}
        )

    def action_space(self):
        return {"move": CategoricalActionSpace(["up", "down", "left", "right", "stay"])}

    def reset(self):
        start = perf_counter()
        self.items = self.scatter(random.randint(4, 12) * self.scale)
        self.units = self.scatter(random.randint(1, 3) * self.scale)
        obs = self.observe(done=False)
        self.seconds += perf_counter() - start
        return obs

    def act(self, actions):
        start = perf_counter()
        self.apply(actions)
        obs = self.observe(done=random.random() < 1 / MEAN_EPISODE_STEPS)
        self.seconds += perf_counter() - start
        return obs

    def scatter(self, count):
        return [(random.randrange(8), random.randrange(8), random.random()) for _ in range(count)]

    def apply(self, actions):
        move = actions["move"]
        for (_, unit), choice in zip(move.actors, move.indices.tolist(), strict=True):
            (x, y, health), (dx, dy) = self.units[unit], MOVES[choice]
            self.units[unit] = (x + dx) % 8, (y + dy) % 8, health

    def observe(self, done):
        return Observation(
            features=self.features(), ids=self.ids(), actions=self.masks(), reward=0.0, done=done
        )

    def features(self):
        return {"Item": list(self.items), "Unit": list(self.units)}

    def ids(self):
        return {"Unit": [("Unit", unit) for unit in range(len(self.units))]}

    def masks(self):
        return {"move": CategoricalActionMask(actor_types=["Unit"])}


class ListRows(Arena):
    pass


class ArrayRows(Arena):
    def features(self):
        return {"Item": np.array(self.items, np.float32), "Unit": np.array(self.units, np.float32)}


class Masks(Arena):
    def masks(self):
        legal = [[y < 7, y > 0, x > 0, x < 7, True] for x, y, _ in self.units]
        return {"move": CategoricalActionMask(actor_types=["Unit"], mask=legal)}


class ActorIds(Arena):
    """Only some of the units act, so their ids have to be looked up."""

    def masks(self):
        ready = [("Unit", unit) for unit in range(0, len(self.units), 2)]
        return {"move": CategoricalActionMask(actor_ids=ready)}


class SelectEntity(Arena):
    def action_space(self):
        return {"fetch": SelectEntityActionSpace()}

    def apply(self, actions):
        fetch = actions["fetch"]
        for (_, unit), (_, item) in zip(fetch.actors, fetch.actees, strict=True):
            self.units[unit] = self.items[item]

    def ids(self):
        return {**super().ids(), "Item": [("Item", item) for item in range(len(self.items))]}

    def masks(self):
        return {"fetch": SelectEntityActionMask(actor_types=["Unit"], actee_types=["Item"])}


GAMES = {game.__name__: game for game in (ListRows, ArrayRows, Masks, ActorIds, SelectEntity)}
