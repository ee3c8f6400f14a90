"""Small batched games."""

import numpy as np

from entity_gym.env import Actors, BatchEnv, BatchObservation, BatchOutcome, RaggedEntities
from tests.support.games import GLOBAL_SPACE, MOVE, PICK, PUSH, SPACE, VOTE


class Fixed(BatchEnv):
    """Shows and returns what it is given, and keeps the actions."""

    def __init__(self, num_envs, shown=None, outcome=None, space=SPACE, players=1, **options):
        self.shown, self.outcome, self.space = shown or BatchObservation(), outcome, space
        self.num_players = players
        super().__init__(num_envs, **options)

    def obs_space(self):
        return self.space

    def action_space(self):
        return MOVE | PICK | PUSH | VOTE

    def reset_games(self, games):
        pass

    def step_games(self, actions):
        self.given, shape = actions, (self.num_envs, 1)[: self.num_players]
        return self.outcome or BatchOutcome(np.zeros(shape), np.zeros(shape, bool))

    def observe_games(self, games):
        return self.shown


class Swarm(BatchEnv):
    """Each game gains a walker per step. They are in flat arrays, which `per_game` cannot guard."""

    def __init__(self, num_envs, **options):
        super().__init__(num_envs, **options)
        self.owner, self.position = np.zeros(0, int), np.zeros((0, 2))
        self.age, self.lifetime = self.per_game(0), self.per_game(100)
        self.asked = []

    def obs_space(self):
        return GLOBAL_SPACE

    def action_space(self):
        return MOVE

    def close_games(self, games):
        kept = ~np.isin(self.owner, games)
        self.owner, self.position = self.owner[kept], self.position[kept]

    def spawn(self, games):
        owner = np.concatenate([self.owner, games])
        order = owner.argsort(kind="stable")
        self.position = np.concatenate([self.position, self.rng.random(games, 2)])[order]
        self.owner = owner[order]

    def reset_games(self, games):
        self.close_games(games)
        self.spawn(games)
        self.age[games] = 0

    def step_games(self, actions):
        self.position += self.rng.normal(self.owner, 2) + actions["Move"][:, None]
        self.spawn(np.arange(self.num_envs))
        self.age += 1
        self.lifetime = self.lifetime + 1
        done = self.rng.random(np.arange(self.num_envs)) < 0.3
        return BatchOutcome(self.age, done, metrics={"age": self.age, "last": (self.age, done)})

    def observe_games(self, games):
        self.asked.append(games.tolist())
        position = self.position[np.isin(self.owner, games)]
        lengths = np.bincount(self.owner, minlength=self.num_envs)[games]
        return BatchObservation(
            entities={"A": RaggedEntities(position, lengths, visible=position[:, 0] > 0.5)},
            global_features={"h": self.lifetime[games], "g": self.age[games]},
            actions={"Move": Actors("A")},
        )


def always(batch, choice=0):
    """The same choice for every actor of every action, so that no game depends on another."""
    actors = {name: mask.actors for name, mask in batch.action_masks.items()}
    return {name: buffer * 0 + choice for name, buffer in actors.items()}


def play(vec, steps, batch=None, choice=1):
    batches = [vec.reset() if batch is None else batch]
    for _ in range(steps):
        batches.append(vec.act(always(batches[-1], choice)))
    return batches
