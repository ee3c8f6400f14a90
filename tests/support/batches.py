"""Build and read batches as plain lists."""

from itertools import accumulate, pairwise

import numpy as np

from entity_gym import random_actions
from entity_gym.ragged import RaggedBufferF32, RaggedBufferI64


def rows(buffer):
    """The rows of each sequence."""
    values = buffer.as_array().tolist()
    return [values[a:b] for a, b in pairwise(accumulate(buffer.size1().tolist(), initial=0))]


def column(buffer):
    """The values of each sequence of a buffer of width 1."""
    return [[value for [value] in sequence] for sequence in rows(buffer)]


def _buffer(cls, dtype, sequences, width):
    values = np.array([row for sequence in sequences for row in sequence], dtype)
    lengths = np.array([len(sequence) for sequence in sequences], np.int64)
    return cls.from_flattened(values.reshape(lengths.sum(), width), lengths)


def choices(*sequences):
    return _buffer(RaggedBufferI64, np.int64, sequences, 1)


def floats(*sequences, width=1):
    return _buffer(RaggedBufferF32, np.float32, sequences, width)


def rollout(vec, steps, seed=0):
    rng = np.random.default_rng(seed)
    batches = [vec.reset()]
    for _ in range(steps):
        batches.append(vec.act(random_actions(batches[-1], vec.action_space(), rng)))
    return batches
