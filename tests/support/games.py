"""Environments for tests. They work in other processes too."""

import pickle
from copy import deepcopy

import numpy as np

from entity_gym.env import (
    CategoricalActionMask,
    CategoricalActionSpace,
    ContinuousActionSpace,
    Entity,
    Environment,
    GlobalCategoricalActionSpace,
    GlobalContinuousActionSpace,
    MultiAgentEnvironment,
    Observation,
    ObsSpace,
    SelectEntityActionSpace,
)
from entity_gym.env._seeding import derive_seed

SPACE = ObsSpace(entities={"A": Entity(["x", "y"]), "B": Entity(["z"])})
GLOBAL_SPACE = ObsSpace(["g", "h"], SPACE.entities)
MOVE = {"Move": CategoricalActionSpace(["a", "b", "c"])}
PICK = {"Pick": SelectEntityActionSpace()}
VOTE = {"Vote": GlobalCategoricalActionSpace(["yes", "no"])}
PUSH = {"Push": ContinuousActionSpace(["dx", "dy"], [-1, 0], [1, 5])}
TILT = {"Tilt": GlobalContinuousActionSpace(["angle"], [-2], [2])}


def obs(a=0, b=0, **fields):
    """An observation with `a` entities of type A and `b` of type B, unless `fields` says more."""
    if "entities" not in fields:
        features = {"A": [[i, 10 + i] for i in range(a)], "B": [[20 + i] for i in range(b)]}
        fields.setdefault("features", features)
    return Observation(**{"done": False, "reward": 0.0, **fields})


def movers(a, **fields):
    return obs(a, actions={"Move": CategoricalActionMask(actor_types=["A"])}, **fields)


class Game(Environment):
    """Learns its id from the seed that a vectorizer with `seed=0` gives it."""

    id = 0
    space = SPACE
    actions = MOVE

    def obs_space(self):
        return deepcopy(self.space)

    def action_space(self):
        return deepcopy(self.actions)

    def reseed(self, seed):
        super().reseed(seed)
        self.id = next((i for i in range(64) if derive_seed(0, i) % 2**32 == seed), self.id)


class Scripted(Game):
    """Each call of `reset` or `act` returns the next observation of its script, then the last."""

    def __init__(self, scripts, space=SPACE, actions=MOVE, log=None):
        self.scripts, self.space, self.actions, self.log = scripts, space, actions, log
        self.calls = 0

    def reset(self):
        script = self.scripts[self.id % len(self.scripts)]
        self.calls += 1
        shown = script[min(self.calls, len(script)) - 1]
        if isinstance(shown, BaseException):
            raise shown
        return shown

    def act(self, actions):
        self._note(actions)
        return self.reset()

    def close(self):
        self._note("closed")

    def _note(self, event):
        if self.log is not None:
            with open(self.log / f"{self.id}.log", "ab") as file:
                pickle.dump(event, file)


def events(log, env_id):
    """What a `Scripted` environment was given."""
    path, found = log / f"{env_id}.log", []
    if path.exists():
        with open(path, "rb") as file:
            while file.peek(1):
                found.append(pickle.load(file))
    return found


class Counter(Game):
    """Shows its step and a random number. Episodes last `length + id * stagger` steps."""

    def __init__(self, length=3, stagger=0):
        self.length, self.stagger = length, stagger

    def reset(self):
        self.step = 0
        return self.observe()

    def act(self, actions):
        self.step += 1
        return self.observe()

    def observe(self):
        return movers(
            0,
            features={"A": [[self.step, self.rng.random()]], "B": [[self.np_rng.random()]]},
            reward=float(self.step),
            done=self.step >= self.length + self.id * self.stagger,
        )

    def render(self, shade=0):
        return np.full((2, 2, 3), self.id + shade, np.uint8)


class Relay(Game, MultiAgentEnvironment):
    """Three players take turns, and player p is out after p + 2 + id steps.

    Each sees the step and its number, and is paid the choice that it made, plus 1.
    """

    num_players = 3

    def reset(self):
        self.step = 0
        return self.observe([0] * 3)

    def act(self, actions):
        self.step += 1
        return self.observe([1 + int(each["Move"].indices.sum()) for each in actions])

    def observe(self, rewards):
        return [
            obs(
                features={"A": [[self.step, player]], "B": [[self.rng.random()]]},
                actions={"Move": CategoricalActionMask(None, ["A"])}
                if self.step % 3 == player
                else {},
                reward=reward,
                done=self.step >= player + 2 + self.id,
            )
            for player, reward in enumerate(rewards)
        ]

    def render(self):
        return np.full((1, 1, 3), self.id, np.uint8)
