"""256 games of MinAtar's Breakout through `from_gymnasium` in an `EnvList`, against Gymnasium's
`SyncVectorEnv`. Run it where entity-gym, Gymnasium and MinAtar are installed."""

import argparse
from functools import partial
from time import process_time

import gymnasium
import minatar.gym
import numpy as np
from harness import Report, compare

from entity_gym import random_actions
from entity_gym.adapters.gymnasium import from_gymnasium
from entity_gym.env import EnvList

NUM_ENVS = 256
WARM_UP_STEPS = 5


def breakout():
    return gymnasium.make("MinAtar/Breakout-v1")


def ours():
    """For each batch, yields its seconds and how many games took a step."""
    vec = EnvList(lambda: from_gymnasium(breakout(), structured=True), NUM_ENVS, seed=0)
    batch, space, rng = vec.reset(), vec.action_space(), np.random.default_rng(0)
    while True:
        actions = random_actions(batch, space, rng)
        start = process_time()
        batch = vec.act(actions)
        yield process_time() - start, NUM_ENVS


def sync(mode):
    """With "NextStep", the default, a game that has ended only resets, which is not a step."""
    vec = gymnasium.vector.SyncVectorEnv([breakout] * NUM_ENVS, autoreset_mode=mode)
    vec.reset(seed=0)
    vec.action_space.seed(0)
    resetting = 0
    while True:
        actions = vec.action_space.sample()
        start = process_time()
        _, _, terminated, truncated, _ = vec.step(actions)
        yield process_time() - start, NUM_ENVS - resetting
        resetting = np.count_nonzero(terminated | truncated) if mode == "NextStep" else 0


def bare_loop():
    """The games alone, with no batch made. No vectorizer in one process can beat this."""
    envs, rng = [breakout() for _ in range(NUM_ENVS)], np.random.default_rng(0)
    for seed, env in enumerate(envs):
        env.reset(seed=seed)
    while True:
        actions = rng.integers(3, size=NUM_ENVS).tolist()
        start = process_time()
        for env, action in zip(envs, actions, strict=True):
            if env.step(action)[2]:
                env.reset()
        yield process_time() - start, NUM_ENVS


def seconds_per_game_step(batches, count):
    seconds, steps = np.sum([next(batches) for _ in range(count)], axis=0)
    return seconds / steps


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--runs", type=int, default=61)
    options = parser.parse_args()
    minatar.gym.register_envs()
    report = Report()
    rivals = {f"SyncVectorEnv, {mode}": sync(mode) for mode in ("SameStep", "NextStep")}
    print(f"{'Microseconds of CPU per game step':<36}   other  EnvList   ratio")
    for title, rival in {**rivals, "A bare loop over the games": bare_loop()}.items():
        sides = rival, ours()
        for batches in sides:
            seconds_per_game_step(batches, WARM_UP_STEPS)
        timers = [partial(seconds_per_game_step, batches, options.steps) for batches in sides]
        other, env_list, ratio = compare(*timers, options.runs)
        print(f"{title:<36}{other * 1e6:8.1f}{env_list * 1e6:9.1f}{ratio:8.2f}", flush=True)
        if title in rivals:
            report.at_least(f"Speed of from_gymnasium / {title}", ratio, 1, aim=1.5)
    report.finish()


if __name__ == "__main__":
    main()
