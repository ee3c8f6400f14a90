"""Games whose names are not plain words."""

from enum import Enum

from entity_gym.env import (
    CategoricalActionMask,
    CategoricalActionSpace,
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
