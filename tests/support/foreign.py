"""A vectorizer as other libraries wrote them for 0.1.10, and ways to name it."""

from entity_gym.env import EnvList, VecEnv, VecObs
from entity_gym.examples import Xor


class Foreign(VecEnv):
    def __init__(self, num_envs, seed=None):
        self.games = EnvList(Xor, num_envs, seed)

    def obs_space(self):
        return self.games.obs_space()

    def action_space(self):
        return self.games.action_space()

    def reset(self, obs_config):
        return old(self.games.reset(obs_config))

    def act(self, actions, obs_filter):
        return old(self.games.act(actions, obs_filter))

    def render(self, **kwargs):
        raise NotImplementedError

    def __len__(self):
        return len(self.games)


def old(batch):
    return VecObs(batch.features, batch.visible, batch.action_masks, batch.reward, batch.done, {})


def eight():
    return Foreign(8)


def sized(num_envs=8, seed=None):
    return Foreign(num_envs, seed)


def seeded(seed=None):
    return Foreign(32, seed)


def one_game(num_envs=3, seed=7):
    game = Xor()
    game.given = num_envs, seed
    return game
