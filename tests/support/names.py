"""Games whose names are not plain words."""

from enum import Enum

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


class Name(str, Enum):
    UNIT, X, MOVE, LEFT, SCORE = "unit", "x", "move", "left", "score"


class ByEnum(Environment):
    names = tuple(Name)

    def obs_space(self):
        return ObsSpace(entities={self.names[0]: Entity([self.names[1], "y"])})

    def action_space(self):
        return {self.names[2]: CategoricalActionSpace([self.names[3], "right"])}

    def reset(self):
        self.steps = 0
        return self.observe()

    def act(self, actions):
        [name] = actions
        assert type(name) is type(self.names[2]), "a game gets its own names back"
        self.steps += 1
        return self.observe()

    def observe(self):
        unit, _, move, _, score = self.names
        return Observation(
            features={unit: [[self.steps, 0]]},
            actions={move: CategoricalActionMask(actor_types=[unit])},
            metrics={score: 1},
            reward=0,
            done=self.steps == 2,
        )


class Unruly(ByEnum):
    names = "u\x1b[2J\nv", "x", "go\x1b]0;x\x07", "le\x9bft", "level1\r"


class ArraysByEnum(BatchEnv):
    def obs_space(self):
        return ByEnum().obs_space()

    def action_space(self):
        return ByEnum().action_space()

    def reset_games(self, games):
        pass

    def step_games(self, actions):
        assert next(iter(actions)) is Name.MOVE, "a game gets its own names back"
        return BatchOutcome(reward=actions[Name.MOVE][:, 0], done=np.ones(len(self), bool))

    def observe_games(self, games):
        return BatchObservation(
            entities={Name.UNIT: DenseEntities(np.zeros((len(games), 1, 2)))},
            actions={Name.MOVE: Actors(Name.UNIT)},
        )
