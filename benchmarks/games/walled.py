"""The arena with 60 walls that are new in each episode: as entities, or as a map."""

import random
from dataclasses import replace
from time import perf_counter

import numpy as np

from entity_gym.env import Entity, Grid
from games.arena import Arena

SIDE, WALLS, KINDS = 16, 60, ["stone", "water", "tree", "door"]


class WallsNotShown(Arena):
    """It draws the same random numbers as the two below, so all three play the same episodes."""

    def reset(self):
        start = perf_counter()
        cells = random.sample(range(SIDE**2), WALLS)
        self.walls = [(*divmod(cell, SIDE), random.randrange(len(KINDS))) for cell in cells]
        self.map = np.zeros((SIDE, SIDE, len(KINDS)), np.uint8)
        for x, y, kind in self.walls:
            self.map[y, x, kind] = 1
        self.seconds += perf_counter() - start
        return super().reset()


class WallsAsEntities(WallsNotShown):
    def obs_space(self):
        space = super().obs_space()
        return replace(space, entities=space.entities | {"Wall": Entity(["x", "y", "kind"])})

    def features(self):
        return super().features() | {"Wall": self.walls}


class WallsAsMap(WallsNotShown):
    def obs_space(self):
        return replace(super().obs_space(), grids={"map": Grid(KINDS, SIDE, SIDE)})

    def observe(self, done):
        obs = super().observe(done)
        obs.grids = {"map": self.map}
        return obs
