"""A game that uses every part of a policy, and the comparison of two agents."""

from math import pi

import numpy as np

from entity_gym.env import (
    CategoricalActionMask,
    ContinuousActionMask,
    Entity,
    GlobalCategoricalActionMask,
    GlobalContinuousActionMask,
    Grid,
    Observation,
    ObsSpace,
    SelectEntityActionMask,
)
from tests.adapters.games import Jumble

XY = ["x", "y"]


class Field(Jumble):
    """Jumble's actions, with every hint. Places are whole numbers, so distances often tie."""

    def obs_space(self):
        unit = Entity([*XY, "dx", "dy", "team"], XY, ["dx", "dy"], categories={"team": list("abc")})
        wall = Entity([*XY, "w", "h"], XY, extent=["w", "h"], anchor="Unit")
        return ObsSpace(
            ["direction"],
            {"Unit": unit, "Wall": wall, "Card": Entity(["team"])},
            {"map": Grid(["tile", "depth"], 5, 4, categories={"tile": ["land", "sea"]})},
            bounds=[-2, -2, 4, 4],
        )

    def observe(self, done):
        rng, types = self.np_rng, self.obs_space().entities
        features = {
            name: rng.integers(-1, 3, (rng.integers(self.most + 1), len(entity.features)))
            for name, entity in types.items()
        }
        everyone = [(name, row) for name, rows in features.items() for row in range(len(rows))]
        pickers, targets = self.some(everyone, 3), self.some(everyone, self.most)
        pairs = self.maybe_mask(len(pickers), len(targets)) if targets else None
        actions = {
            "move": CategoricalActionMask(
                None, ["Unit"], self.maybe_mask(len(features["Unit"]), 3)
            ),
            "pick": SelectEntityActionMask(pickers, None, None, targets, pairs),
            "push": ContinuousActionMask(self.some(everyone, 3)),
            "vote": GlobalCategoricalActionMask(self.maybe_mask(1, 2)),
            "tune": GlobalContinuousActionMask(),
        }
        return Observation(
            features=features,
            visible={name: rng.random(len(rows)) >= self.hide for name, rows in features.items()},
            global_features=[rng.integers(4) * pi / 2],
            grids={"map": rng.integers(2, size=(4, 5, 2), dtype=np.uint8)},
            actions={name: mask for name, mask in actions.items() if rng.random() < 0.7},
            reward=0,
            done=done,
        )


class PaidByVote(Jumble):
    def act(self, actions):
        obs = super().act(actions)
        obs.reward += "vote" in actions and actions["vote"].index
        return obs


def observations(env, count):
    env.reseed(0)
    return [env.reset() for _ in range(count)]


def assert_same_decision(found, expected):
    (actions, value), (wanted, wanted_value) = found, expected
    np.testing.assert_allclose(value, wanted_value, rtol=0, atol=1e-4)
    assert list(actions) == list(wanted)
    for name, action in actions.items():
        assert type(action) is type(wanted[name])
        for field, part in vars(wanted[name]).items():
            own = getattr(action, field)
            if isinstance(part, np.ndarray):
                assert (own.shape, own.dtype) == (part.shape, part.dtype)
                np.testing.assert_allclose(own, part, rtol=0, atol=1e-4, err_msg=name)
            else:
                assert own == part, (name, field)
