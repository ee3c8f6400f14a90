"""Record and load traces with whichever entity_gym is installed."""

import gc
import os
import random
import tracemalloc
from collections import deque
from operator import attrgetter
from time import perf_counter, process_time

import numpy as np

from entity_gym.env import EnvList
from entity_gym.serialization import SampleRecordingVecEnv, Trace
from timers.stepping import factory, legal_actions

BUFFERS = attrgetter("entities", "visible", "actions", "masks", "logprobs", "logits")


def log_probabilities(batch, actions, rng):
    """What a trainer records with each action. Being random, they do not compress."""
    floats = type(next(iter(batch.features.values())))
    return {
        name: floats.from_flattened(-rng.random((buffer.items(), 1), np.float32), buffer.size1())
        for name, buffer in actions.items()
    }


def record(game, num_envs, steps, path):
    """Returns the file's size."""
    random.seed(0)
    np.random.seed(0)
    rng = np.random.default_rng(0)
    vec = SampleRecordingVecEnv(EnvList(factory(game), num_envs), path)
    space, action_space = vec.obs_space(), vec.action_space()
    batch = vec.reset(space)
    for _ in range(steps):
        actions = legal_actions(batch, action_space, rng)
        batch = vec.act(actions, space, log_probabilities(batch, actions, rng))
    vec.close()
    return os.path.getsize(path)


def load_time(path):
    """Reading every field of buffers counts too, so that no work can be put off."""
    gc.collect()
    start = perf_counter()
    episodes = Trace.load(path).episodes(include_incomplete=True)
    deque(map(BUFFERS, episodes), maxlen=0)
    return perf_counter() - start


def added_time(game, num_envs, steps, path, turn_steps=16):
    """The shares of elapsed and of processor time that recording adds to `act`.

    A plain and a recorded vectorizer play the same games, in turns of `turn_steps` steps. Choosing
    actions is left out. After each turn the writer thread is waited for, and that wait counts, so
    that none of its work goes unmeasured or lands in the other side's turn.
    """
    plain, inner = (EnvList(factory(game), num_envs, seed=0) for _ in range(2))
    rng = np.random.default_rng(0)
    batch, script = plain.reset(), []
    for _ in range(steps):
        actions = legal_actions(batch, plain.action_space(), rng)
        script.append((actions, log_probabilities(batch, actions, rng)))
        batch = plain.act(actions)
    plain = EnvList(factory(game), num_envs, seed=0)
    totals = np.zeros((2, 2))
    with SampleRecordingVecEnv(inner, path) as recorded:
        plain.reset()
        recorded.reset()
        gc.collect()
        for start in range(0, steps, turn_steps):
            turn = script[start : start + turn_steps]
            before = np.array([perf_counter(), process_time()])
            for actions, _ in turn:
                plain.act(actions)
            between = np.array([perf_counter(), process_time()])
            for actions, probs in turn:
                recorded.act(actions, None, probs)
            recorded.sample_recorder.flush()
            totals += between - before, [perf_counter(), process_time()] - between
    os.remove(path)
    return (totals[1] / totals[0] - 1).tolist()


def peak_memory(path, method, **options):
    gc.collect()
    tracemalloc.start()
    try:
        assert sum(1 for _ in getattr(Trace.load(path), method)(**options))
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
