"""The cost of `train` and `clone` on games and traces of extreme sizes."""

import resource
import sys
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
from games.crowds import Crowd, OneStep
from training.commands import metrics

from entity_gym import random_actions
from entity_gym.env import EnvList
from entity_gym.learn import Config, clone, train
from entity_gym.serialization import SampleRecordingVecEnv

_GAMES_IN_A_TRACE = 1000


def update_time(encoder, sizes, updates):
    """Seconds for a rollout and its update. `sizes` has the units and the items of each game."""
    games, ends = iter([Crowd(*size) for size in sizes]), []

    def note_time(policy, row):
        ends.append(perf_counter())
        return len(ends) > updates  # The first one warms up.

    with EnvList(games.__next__, len(sizes)) as vec:
        train(vec, Config(encoder=encoder, num_envs=len(sizes), steps=10**9), callback=note_time)
    return median(np.diff(ends).tolist())


def record_surges(path, entities, every, frames):
    _record(EnvList(lambda: Crowd(1, 4, entities - 1, every), 1), frames, path)


def record_episodes(path, episodes):
    _record(OneStep(_GAMES_IN_A_TRACE, seed=0), -(-episodes // _GAMES_IN_A_TRACE), path)


def cloning_memory(encoder, path):
    """The peak bytes of this whole process, before and after."""
    before = _peak_bytes()
    clone(path, Config(encoder=encoder), epochs=1)
    return before, _peak_bytes()


def minibatch_time(path):
    """By the run's own clock, which starts once the trace is split and counts the tests."""
    config = Config()
    with TemporaryDirectory() as folder:
        clone(path, config, folder, epochs=1)
        last = metrics(folder)[-1]
    return last["seconds"] / last["steps"] * config.minibatch_size


def _record(games, steps, path):
    rng = np.random.default_rng(0)
    with SampleRecordingVecEnv(games, path) as vec:
        batch = vec.reset()
        for _ in range(steps):
            batch = vec.act(random_actions(batch, vec.action_space(), rng))


def _peak_bytes():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
