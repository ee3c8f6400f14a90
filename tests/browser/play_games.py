"""Games and agents for the tests of playing in a browser."""

from math import inf, nan

import numpy as np

from entity_gym.env import (
    CategoricalAction,
    CategoricalActionMask,
    CategoricalActionSpace,
    ContinuousAction,
    ContinuousActionMask,
    ContinuousActionSpace,
    Entity,
    Environment,
    GlobalCategoricalActionMask,
    GlobalCategoricalActionSpace,
    MultiAgentEnvironment,
    Observation,
    ObsSpace,
    SelectEntityActionMask,
    SelectEntityActionSpace,
)
from entity_gym.runner import Agent

MARKUP = "<img src=x onerror=alert(1)>"
MOVES = ["left", "stay", "right", "fly"]


class Walkers(Environment):
    """Two walkers, who may not fly. It fails on a given step."""

    def __init__(self, fails_at=None):
        self.fails_at = fails_at

    def obs_space(self):
        return ObsSpace(entities={MARKUP: Entity(["place"])})

    def action_space(self):
        return {MARKUP: CategoricalActionSpace([*MOVES[:3], MARKUP])}

    def reset(self):
        self.places, self.steps = {"a": 0, "b": 0}, 0
        return self.observe()

    def act(self, actions):
        self.steps += 1
        if self.steps == self.fails_at:
            raise RuntimeError(f"tripped over {MARKUP}")
        for actor, index in zip(actions[MARKUP].actors, actions[MARKUP].indices, strict=True):
            self.places[actor] += index - 1
        return self.observe()

    def observe(self):
        return Observation(
            entities={MARKUP: ([[place] for place in self.places.values()], list(self.places))},
            actions={MARKUP: CategoricalActionMask(mask=[[True, True, True, False]] * 2)},
            reward=0,
            done=False,
        )


class Guide(Agent):
    """It lists the walkers in the reverse of their order."""

    def act(self, obs):
        assert list(obs.actions[MARKUP].actor_ids) == ["a", "b"], "the game names no actors"
        probs = np.array([[0.125, 0.25, 0.625, 0], [0.75, 0.25, 0, 0]], np.float32)
        return {MARKUP: CategoricalAction(["b", "a"], np.array([2, 0]), MOVES, probs)}, 1.5


class Reckless(Agent):
    """It suggests a masked choice, and then one that does not exist."""

    choices = (3, 7)

    def act(self, obs):
        choice, *self.choices = self.choices
        return {MARKUP: CategoricalAction(["a", "b"], np.array([choice, 0]), MOVES)}, nan


class Hovering(Agent):
    def act(self, obs):
        actors = obs.actions["fly"].actor_ids
        return {"fly": ContinuousAction(actors, np.zeros((len(actors), 4), np.float32))}, nan


class Gallery(Environment):
    """A gunner picks one of the ducks, which swap rows on every step. The third is masked."""

    def obs_space(self):
        return ObsSpace(entities={"Gunner": Entity([]), "Duck": Entity(["number"])})

    def action_space(self):
        return {
            "shoot": SelectEntityActionSpace(),
            "lean": ContinuousActionSpace(["x", "far"], low=[-2, 1], high=[2 / 3, inf]),
        }

    def reset(self):
        self.ducks = [0, 1, 2]
        return self.observe(0)

    def act(self, actions):
        self.ducks[:2] = self.ducks[1::-1]
        return self.observe(actions["shoot"].actees[0])

    def observe(self, reward):
        return Observation(
            entities={"Gunner": [[]], "Duck": ([[duck] for duck in self.ducks], list(self.ducks))},
            actions={
                "shoot": SelectEntityActionMask(
                    actor_types=["Gunner"], actee_types=["Duck"], mask=[[True, True, False]]
                ),
                "lean": ContinuousActionMask(actor_types=["Gunner"]),
            },
            reward=reward,
            done=False,
        )


class TakingTurns(MultiAgentEnvironment):
    num_players = 3

    def obs_space(self):
        return ObsSpace(global_features=["step"])

    def action_space(self):
        return {"say": GlobalCategoricalActionSpace(["yes", "no"])}

    def reset(self):
        self.steps = -1
        return self.act([])

    def act(self, actions):
        self.steps += 1
        return [
            Observation(
                global_features=[self.steps],
                actions={"say": GlobalCategoricalActionMask()} if self.steps % 3 == player else {},
                reward=0,
                done=False,
            )
            for player in range(3)
        ]
