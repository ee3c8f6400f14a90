"""The game `Masks` as a Gymnasium user would write it: one padded array, and no adapter."""

from types import SimpleNamespace

import gymnasium
import numpy as np

from games.arena import Masks

MAX_ITEMS, MAX_UNITS = 12, 3


class PaddedMasks(gymnasium.Env):
    # A row is a presence flag, three features and five mask flags.
    observation_space = gymnasium.spaces.Box(0, 8, (MAX_ITEMS + MAX_UNITS, 9), np.float32)
    action_space = gymnasium.spaces.MultiDiscrete([5] * MAX_UNITS)

    def __init__(self):
        self.game = Masks()

    def reset(self, *, seed=None, options=None):
        return self.padded(self.game.reset()), {}

    def step(self, action):
        actors = self.shown.ids["Unit"]
        obs = self.game.act({"move": SimpleNamespace(actors=actors, indices=action[: len(actors)])})
        return self.padded(obs), obs.reward, obs.done, False, {}

    def padded(self, obs):
        self.shown = obs
        rows = np.zeros(self.observation_space.shape, np.float32)
        items, units = obs.features["Item"], obs.features["Unit"]
        item_rows, unit_rows = rows[: len(items)], rows[MAX_ITEMS : MAX_ITEMS + len(units)]
        item_rows[:, 0] = unit_rows[:, 0] = 1
        item_rows[:, 1:4], unit_rows[:, 1:4] = items, units
        unit_rows[:, 4:] = obs.actions["move"].mask
        return rows
