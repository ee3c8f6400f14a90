"""Games and helpers for the tests of the trainer."""

import csv
from pathlib import Path

import torch

from entity_gym.env import (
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
from entity_gym.learn import Config, Policy, _ppo
from entity_gym.learn._host_games import HostGames

TINY = {"width": 8, "layers": 1, "num_envs": 8, "rollout_steps": 4, "epochs": 1}
ENCODERS = ["views", "attention"]


def scrambled(env, **settings):
    """A policy whose every output depends on every input, unlike a new one's."""
    policy = Policy(env.obs_space(), env.action_space(), Config(**{"hidden": 32} | settings))
    rng = generator()
    for parameter in policy.parameters():
        parameter.data += 0.2 * torch.randn(parameter.shape, generator=rng)
    return policy.requires_grad_(False)


def generator():
    return torch.Generator().manual_seed(0)


def started(vec, policy):
    """The games of `vec` as PPO sees them, after a reset."""
    games = HostGames(vec, policy.obs_space, torch.device("cpu"))
    games.reset(0)
    return games


def rollout_of(policy, vec, games=None, **settings):
    memory = policy.new_memory(len(vec)).state
    games = games or started(vec, policy)
    return _ppo.collect(policy, games, memory, Config(**settings), generator())


def numbers(distributions):
    return {n: d.probs if hasattr(d, "probs") else d.mean for n, d in distributions.items()}


def same_weights(a, b):
    pairs = zip(a.state_dict().values(), b.state_dict().values(), strict=True)
    return all(torch.equal(*pair) for pair in pairs)


def metrics_of(folder):
    rows = csv.DictReader(Path(folder, "metrics.csv").read_text().splitlines())
    return [{name: float(value) for name, value in row.items() if value} for row in rows]


class Hunt(Environment):
    """Each hunter should pick the prey of its own colour. A mask rules out one of the others."""

    def __init__(self, prey=4, pay=1.0):
        self.prey, self.pay = prey, pay

    def obs_space(self):
        return ObsSpace(entities={"Prey": Entity(["colour"]), "Hunter": Entity(["colour"])})

    def action_space(self):
        return {"aim": SelectEntityActionSpace()}

    def reset(self):
        self.colours = self.rng.sample(range(self.prey), self.rng.randint(3, self.prey))
        self.hunters = self.rng.sample(self.colours, 2)
        banned = [self.rng.choice([c for c in self.colours if c != h]) for h in self.hunters]
        mask = [[colour != each for colour in self.colours] for each in banned]
        return self.observe({"aim": SelectEntityActionMask(None, ["Hunter"], ["Prey"], None, mask)})

    def act(self, actions):
        hits = [a == b for a, b in zip(actions["aim"].actees, self.hunters, strict=True)]
        return self.observe({}, self.pay * sum(hits) / 2)

    def observe(self, actions, reward=0.0):
        return Observation(
            features={"Prey": [[c] for c in self.colours], "Hunter": [[c] for c in self.hunters]},
            ids={"Prey": self.colours},
            actions=actions,
            reward=reward,
            done=not actions,
        )


class Lottery(Environment):
    """Half of the episodes last one step and pay 0. The others last `long` steps and pay 1."""

    def __init__(self, long=20):
        self.long = long

    def obs_space(self):
        return ObsSpace()

    def action_space(self):
        return {"wait": GlobalCategoricalActionSpace(["a", "b"])}

    def reset(self):
        self.lucky = self.rng.random() < 0.5
        self.left = self.long if self.lucky else 1
        return self.observe()

    def act(self, actions):
        self.left -= 1
        return self.observe()

    def observe(self):
        done = self.left == 0
        actions = {"wait": GlobalCategoricalActionMask()}
        return Observation(actions=actions, reward=float(done and self.lucky), done=done)


class Nim(MultiAgentEnvironment):
    """Take one or two stones in turn. The last one wins, and pays a player who is not on turn."""

    num_players = 2

    def obs_space(self):
        return ObsSpace(["on turn"], {"Stone": Entity([])})

    def action_space(self):
        return {"take": GlobalCategoricalActionSpace(["one", "two"])}

    def reset(self):
        self.stones, self.turn = self.rng.choice([4, 5]), 0
        return self.observe()

    def act(self, actions):
        self.stones = max(0, self.stones - 1 - actions[self.turn]["take"].index)
        self.turn = 1 - self.turn
        return self.observe()

    def observe(self):
        return [
            Observation(
                features={"Stone": [()] * self.stones},
                global_features=[player == self.turn],
                actions={"take": GlobalCategoricalActionMask()} if player == self.turn else {},
                reward=float(self.stones == 0 and player != self.turn),
                done=self.stones == 0,
            )
            for player in range(2)
        ]


class Fog(Environment):
    """One to four things are visible, and `hidden` others lie at `far`. Say how many you see."""

    def __init__(self, hidden=40, far=1000):
        self.hidden, self.far = hidden, far

    def obs_space(self):
        return ObsSpace(entities={"Thing": Entity(["x"]), "Ghost": Entity(["x"])})

    def action_space(self):
        return {"count": GlobalCategoricalActionSpace(list("1234"))}

    def reset(self):
        self.seen = self.rng.randint(1, 4)
        return self.observe(0.0, False)

    def act(self, actions):
        return self.observe(float(actions["count"].index + 1 == self.seen), True)

    def observe(self, reward, done):
        things = [[x] for x in range(self.seen)] + [[self.far]] * self.hidden
        return Observation(
            features={"Thing": things, "Ghost": [[self.far]]},
            visible={"Thing": [True] * self.seen + [False] * self.hidden, "Ghost": [False]},
            actions={"count": GlobalCategoricalActionMask()},
            reward=reward,
            done=done,
        )
