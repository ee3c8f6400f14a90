"""A policy reads the maps."""

from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("torch")
pytest.importorskip("matplotlib")

from entity_gym.env import (
    Environment,
    EnvList,
    GlobalCategoricalActionMask,
    GlobalCategoricalActionSpace,
    Grid,
    Observation,
    ObsSpace,
)
from entity_gym.errors import InvalidArgument
from entity_gym.learn import Config, Policy, PolicyAgent, clone, evaluate, load_policy, train
from tests.learn.support import ENCODERS, TINY, same_weights
from tests.learn.test_cloning import record
from tests.support.maze import Maze, maze_space


class Signpost(Environment):
    """One cell tells the way. The trainer reads this map in patches, the last of them partial."""

    def obs_space(self):
        return ObsSpace(grids={"map": Grid(["sign"], 17, 3, {"sign": ["none", "left", "right"]})})

    def action_space(self):
        return {"go": GlobalCategoricalActionSpace(["left", "right"])}

    def reset(self):
        self.way = self.rng.randrange(2)
        return self.observe(0, False)

    def act(self, actions):
        return self.observe(actions["go"].index == self.way, True)

    def observe(self, reward, done):
        cells = np.zeros((3, 17, 1), np.uint8)
        cells[2, 16] = 1 + self.way
        asked = {"go": GlobalCategoricalActionMask()}
        return Observation(grids={"map": cells}, actions=asked, reward=reward, done=done)


@pytest.mark.parametrize("encoder", ENCODERS)
def test_ppo_and_cloning_learn_what_only_the_map_tells(tmp_path, encoder):
    config = Config(encoder=encoder, layers=1, rollout_steps=4, minibatch_size=64, steps=2000)
    train(EnvList(Signpost, 32), config, tmp_path / "run")
    policy = load_policy(tmp_path / "run", game := Signpost())
    assert evaluate(policy, EnvList(Signpost, 50), 200, seed=0).mean_return > 0.95
    assert PolicyAgent(policy, greedy=True).act(game.reset())[0]["go"].index == game.way
    path = record(tmp_path / "t", EnvList(Signpost, 50, seed=0), 10, policy.act)
    assert clone(path, config, epochs=4)[1]["held_out_accuracy"] == 1


def test_a_checkpoint_keeps_hints_and_is_matched_by_grids_alone(tmp_path):
    train(EnvList(Maze, 8), Config(**TINY, steps=32), tmp_path)
    game = Maze()
    game.obs_space = lambda: replace(maze_space(), bounds=None)
    assert repr(load_policy(tmp_path, game).obs_space) == repr(maze_space())
    game.obs_space = lambda: replace(maze_space(), grids={"heat": Grid(["heat"], 2, 1)})
    with pytest.raises(InvalidArgument, match='grid "heat": 1 x 1 cells .*, 2 x 1 cells'):
        load_policy(tmp_path, game)


def test_a_run_resumes_alike_whatever_the_order_of_the_grids(tmp_path):
    class TwoMaps(Signpost):
        def __init__(self, names):
            self.names = names

        def obs_space(self):
            return ObsSpace(grids=dict.fromkeys(self.names, super().obs_space().grids["map"]))

        def observe(self, reward, done):
            obs = super().observe(reward, done)
            obs.grids = {"a": obs.grids["map"], "b": np.ones_like(obs.grids["map"])}
            return obs

    def resumed(names):
        train(EnvList(lambda: TwoMaps("ab"), 8), Config(**TINY, steps=32), tmp_path / names)
        vec = EnvList(lambda: TwoMaps(names), 8)
        return train(vec, Config(**TINY, steps=64), tmp_path / names, resume=True)

    assert same_weights(resumed("ab"), resumed("ba"))


def test_a_batch_that_lost_its_maps_is_refused():
    vec = EnvList(Maze, 1)
    with pytest.raises(InvalidArgument, match="the policy needs the grids"):
        Policy(vec.obs_space(), vec.action_space()).act(replace(vec.reset(), grids={}))
