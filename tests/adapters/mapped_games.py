"""Games with grids, for the tests of the adapters."""

import numpy as np

from entity_gym.env import (
    CategoricalActionMask,
    CategoricalActionSpace,
    Entity,
    Environment,
    GlobalCategoricalActionMask,
    GlobalCategoricalActionSpace,
    Grid,
    MultiAgentEnvironment,
    Observation,
    ObsSpace,
)

#: The names are also those of a type, of an action and of a key of the observation.
DTYPES = {"Unit": np.bool_, "go": np.uint8, "global_features": np.float32}


class Mosaic(Environment):
    """A random map of each dtype, beside units or alone. The second step is cut off.

    The shapes are those that SB3 would take for images with the channels last and first.
    """

    def __init__(self, alone=False):
        self.alone = alone
        #: The maps of every observation so far.
        self.shown = []

    def obs_space(self):
        grids = {
            "Unit": Grid(["wall"], 3, 2),
            "go": Grid(["tile", "height"], 5, 3, categories={"tile": ["a", "b", "c"]}),
            "global_features": Grid(["a", "b", "c"], 2, 1),
        }
        if self.alone:
            return ObsSpace(grids=grids)
        return ObsSpace(["step"], {"Unit": Entity(["x", "y"], position=["x", "y"])}, grids)

    def action_space(self):
        kind = GlobalCategoricalActionSpace if self.alone else CategoricalActionSpace
        return {"go": kind(["left", "right"])}

    def reset(self):
        self.step = 0
        return self.observe()

    def act(self, actions):
        self.step += 1
        return self.observe()

    def maps(self):
        rng = self.np_rng
        cells = rng.integers([3, 256], size=(3, 5, 2), dtype=np.uint8)
        cells[0, 0, 1] = 255
        floats = rng.normal(size=(1, 2, 3)).astype(np.float32)
        return {"Unit": rng.random((2, 3, 1)) < 0.5, "go": cells, "global_features": floats}

    def observe(self):
        self.shown.append(maps := self.maps())
        over = self.step == 2
        results = {"grids": maps, "reward": 0, "done": over, "truncated": over}
        if self.alone:
            return Observation(actions={"go": GlobalCategoricalActionMask()}, **results)
        return Observation(
            global_features=[self.step],
            features={"Unit": [(x, 1) for x in range(self.rng.randint(1, 2))]},
            actions={"go": CategoricalActionMask()},
            **results,
        )


class MosaicDuel(Mosaic, MultiAgentEnvironment):
    num_players = 2

    def reset(self):
        return [super().reset(), self.observe()]

    def act(self, actions):
        return [super().act(actions), self.observe()]


class Signpost(Environment):
    """One step, which pays 1 for naming the tile under the walker, or without one, at (2, 1)."""

    LABELS = ("a", "b", "c")

    def __init__(self, walker):
        self.walker = walker

    def obs_space(self):
        entities = {"Walker": Entity(["y", "x"], position=["x", "y"])} if self.walker else {}
        return ObsSpace([], entities, {"map": Grid(["tile"], 4, 3, {"tile": self.LABELS})})

    def action_space(self):
        kind = CategoricalActionSpace if self.walker else GlobalCategoricalActionSpace
        return {"name": kind(list(self.LABELS))}

    def reset(self):
        self.tiles = self.np_rng.integers(3, size=(3, 4, 1), dtype=np.uint8)
        self.cell = (self.rng.randrange(3), self.rng.randrange(4)) if self.walker else (1, 2)
        return Observation(
            features={"Walker": [self.cell]} if self.walker else {},
            actions={
                "name": CategoricalActionMask() if self.walker else GlobalCategoricalActionMask()
            },
            grids={"map": self.tiles},
            reward=0,
            done=False,
        )

    def act(self, actions):
        named = actions["name"].indices[0] if self.walker else actions["name"].index
        right = named == self.tiles[self.cell].item()
        return Observation(grids={"map": self.tiles}, reward=float(right), done=True)


def assert_same_maps(found, expected, prefix=""):
    for name, maps in expected.items():
        np.testing.assert_array_equal(np.asarray(found[prefix + name]), maps, strict=True)


def stacked(shown):
    return {name: np.stack([maps[name] for maps in shown]) for name in shown[0]}
