"""Random play that is long enough to see episodes end, and that can be repeated."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from entity_gym.env import ObsSpace, VecEnv, VecObs
from entity_gym.env._internal import random_actions, whole_games
from entity_gym.testing._compare import first_difference

DEFAULT_MAX_STEPS = 5000
_MIN_STEPS = 200
_MIN_EPISODES = 3


def play_randomly(
    vec: VecEnv, seed: int, max_steps: int, obs_filter: ObsSpace | None = None
) -> Iterator[VecObs]:
    """The batch after the reset, then the batch after each step."""
    rng = np.random.default_rng(seed)
    space = obs_filter or vec.obs_space()
    batch = vec.reset(space)
    yield batch
    episodes = 0
    for step in range(max_steps):
        if step >= _MIN_STEPS and episodes >= _MIN_EPISODES:
            return
        batch = vec.act(random_actions(batch, vec.action_space(), rng), space)
        yield batch
        over = whole_games(batch.done, vec.num_players)
        episodes += int(over.sum()) // vec.num_players
        if not vec.autoreset and over.any():
            batch = vec.reset_where(over)


def first_divergence(expected: Sequence[VecObs], actual: Iterator[VecObs]) -> str | None:
    for step, (left, right) in enumerate(zip(expected, actual, strict=False)):
        if difference := first_difference(_without_metrics(left), _without_metrics(right)):
            return f"at step {step}, {difference}"
    return None


def _without_metrics(batch: VecObs) -> VecObs:
    """The batch without its metrics, which may hold timings that no seed repeats."""
    final = None if batch.final is None else _without_metrics(batch.final)
    return replace(batch, metrics={}, final=final)
