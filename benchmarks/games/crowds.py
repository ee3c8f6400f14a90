"""Games whose rules cost next to nothing, so that the trainer's cost for their size shows."""

import numpy as np

from entity_gym.env import (
    Actors,
    BatchEnv,
    BatchObservation,
    BatchOutcome,
    CategoricalActionMask,
    CategoricalActionSpace,
    DenseEntities,
    Entity,
    Environment,
    Observation,
    ObsSpace,
)

XY = ["x", "y"]
EPISODE_STEPS = 10


class Crowd(Environment):
    """Units that act and items that do not, all on one square, and equally dense at any size.

    :param surge: In one frame of `surge_every`, there are this many items instead.
    """

    def __init__(self, units, items, surge=None, surge_every=None):
        self.units, self.items, self.surge, self.surge_every = units, items, surge, surge_every
        self.numbers, self.frames = np.random.default_rng(0), 0

    def obs_space(self):
        return ObsSpace(entities={name: Entity(XY, position=XY) for name in ("Unit", "Item")})

    def action_space(self):
        return {"move": CategoricalActionSpace(["up", "down", "left", "right"])}

    def reset(self):
        self.steps = 0
        return self.observe(0.0)

    def act(self, actions):
        self.steps += 1
        return self.observe(float(actions["move"].indices[0] == 0))

    def observe(self, reward):
        done = self.steps == EPISODE_STEPS
        self.frames += not done
        surges = self.surge and not done and self.frames % self.surge_every == 0
        count = self.units + (self.surge if surges else self.items)
        places = self.numbers.random((count, 2), np.float32) * (2 * count**0.5)
        return Observation(
            features={"Unit": places[: self.units], "Item": places[self.units :]},
            actions={"move": CategoricalActionMask(actor_types=["Unit"])},
            reward=reward,
            done=done,
        )


class OneStep(BatchEnv):
    """Each step is an episode."""

    def __init__(self, num_envs, **options):
        super().__init__(num_envs, **options)
        self.x = self.per_game([0])

    def obs_space(self):
        return ObsSpace(entities={"Unit": Entity(["x"])})

    def action_space(self):
        return {"move": CategoricalActionSpace(["left", "right"])}

    def reset_games(self, games):
        self.x[games] = self.rng.distinct(games, 9, 1)

    def step_games(self, actions):
        return BatchOutcome(reward=np.zeros(len(self.x)), done=np.ones(len(self.x), np.bool_))

    def observe_games(self, games):
        units = DenseEntities({"x": self.x[games]})
        return BatchObservation(entities={"Unit": units}, actions={"move": Actors("Unit")})
