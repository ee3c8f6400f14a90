"""Time vectorizers that use workers."""

import random
import time
from functools import cache
from pathlib import Path

import numpy as np
from games.arena import Masks

from entity_gym.env import EnvList, ParallelEnvList
from timers.stepping import legal_actions, time_steps


class Stuttering(Masks):
    """One step in 100 sleeps for 20 ms."""

    def act(self, actions):
        if random.random() < 0.01:
            time.sleep(0.02)
        return super().act(actions)


@cache
def vectorizer(num_envs, workers, ray):
    """Kept between runs, so that runs can be short and many. Idle workers sleep."""
    if ray:
        from entity_gym.distributed import RayEnvList

        return RayEnvList(Masks, num_envs, workers)
    return ParallelEnvList(Masks, num_envs, workers) if workers else EnvList(Masks, num_envs)


def step_time(num_envs, workers, steps, ray=False):
    return time_steps(vectorizer(num_envs, workers, ray), steps)


@cache
def grown_vectorizer(num_envs, workers):
    vec = ParallelEnvList(Masks, workers, workers)
    vec.reset()
    for size in range(workers + 1, num_envs + 1):
        vec.resize(size)
    return vec


def grown_step_time(num_envs, workers, steps):
    return time_steps(grown_vectorizer(num_envs, workers), steps)


def parent_time(num_envs, workers, steps):
    """The processor time that one call of `act` takes in this process."""
    return num_envs * time_steps(
        vectorizer(num_envs, workers, False), steps, clock=time.process_time
    )


def stuttering_step_time(num_envs, workers, seconds, min_workers):
    """Choosing the actions counts here, since it overlaps with the games."""
    rng = np.random.default_rng(0)
    with ParallelEnvList(Stuttering, num_envs, workers) as vec:
        batch, steps, start = vec.reset(), 0, time.perf_counter()
        while (elapsed := time.perf_counter() - start) < seconds:
            vec.send(legal_actions(batch, vec.action_space(), rng), batch.env_ids)
            batch = vec.recv(min_workers=min_workers)
            steps += len(batch)
    return elapsed / steps


def resident_memory(num_envs, workers, marks):
    """Bytes of this process and its workers after each number of steps. Needs Linux."""
    import multiprocessing
    import os

    rng, sizes = np.random.default_rng(0), []
    with ParallelEnvList(Masks, num_envs, workers) as vec:
        pids = [os.getpid(), *(child.pid for child in multiprocessing.active_children())]
        batch = vec.reset()
        for step in range(1, marks[-1] + 1):
            batch = vec.act(legal_actions(batch, vec.action_space(), rng))
            if step in marks:
                pages = [int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in pids]
                sizes.append(sum(pages) * os.sysconf("SC_PAGE_SIZE"))
    return sizes


def gymnasium_step_time(num_envs, steps):
    from games.padded import PaddedMasks
    from gymnasium.vector import AsyncVectorEnv

    vec = AsyncVectorEnv([PaddedMasks] * num_envs, shared_memory=True, copy=False)
    try:
        vec.reset(seed=0)
        actions = [vec.action_space.sample() for _ in range(steps)]
        start = time.perf_counter()
        for each in actions:
            vec.step(each)
        return (time.perf_counter() - start) / (steps * num_envs)
    finally:
        vec.close()
