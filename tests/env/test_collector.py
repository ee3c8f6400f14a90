"""Python's cycle collector goes on working while games step."""

import gc
import weakref

from entity_gym.env import EnvList
from tests.support.games import Game, obs

GAMES = 512


class Node:
    def __init__(self, parent=None):
        self.parent, self.children = parent, []


class Searcher(Game):
    """Each step drops a tree with parent links, and notes how many such trees are not yet freed."""

    def __init__(self, trees, counts):
        self.trees, self.counts = trees, counts

    def reset(self):
        return obs()

    def act(self, actions):
        root = Node()
        root.children = [Node(root) for _ in range(2000)]
        self.trees.add(root)
        self.counts.append(len(self.trees))
        return obs()


def test_garbage_does_not_pile_up_during_a_step():
    def most_trees(step):
        trees, counts = weakref.WeakSet(), []
        vec = EnvList(lambda: Searcher(trees, counts), GAMES)
        vec.reset()
        gc.collect()
        step(vec)
        return max(counts)

    in_a_plain_loop = most_trees(lambda vec: [env.act({}) for env in vec.envs])
    assert most_trees(lambda vec: vec.act({})) <= 3 * in_a_plain_loop < GAMES
