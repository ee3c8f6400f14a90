"""Time the games in C, and the one in Rust."""

import ctypes
from functools import cache
from pathlib import Path
from time import perf_counter

import numpy as np

from timers.stepping import legal_actions, time_steps


@cache
def _c_game(game, num_envs, **options):
    from entity_gym import make_vec

    return make_vec(game, num_envs, backend="c", seed=0, **options)


def c_step_time(game, num_envs, steps, **options):
    return time_steps(_c_game(game, num_envs, **options), steps)


@cache
def _rust_snake(num_envs, **config):
    from entity_gym_rs import RustVecEnv, multisnake

    return RustVecEnv(multisnake(num_envs, 1, **config))


def rust_step_time(num_envs, steps, **config):
    return time_steps(_rust_snake(num_envs, **config), steps)


def _restart(vec):
    vec.reseed(0)
    return vec.reset()


@cache
def _recording(game, num_envs, steps):
    """The actions of some steps from seed 0, and the batch that they lead to."""
    vec, rng, actions = _c_game(game, num_envs), np.random.default_rng(0), []
    batch = _restart(vec)
    for _ in range(steps):
        actions.append(legal_actions(batch, vec.action_space(), rng))
        batch = vec.act(actions[-1])
    return vec, actions, batch


def bound_time(game, num_envs, steps):
    """Seconds per game step of a recording, through `act`."""
    vec, recorded, expected = _recording(game, num_envs, steps)
    batch = _restart(vec)
    start = perf_counter()
    for actions in recorded:
        batch = vec.act(actions)
    seconds = perf_counter() - start
    assert batch == expected
    return seconds / (steps * num_envs)


def bare_time(game, num_envs, steps):
    """The same for a loop in C around the same library, which also checks the actions and writes
    every batch and its `final`."""
    from entity_gym.native import compile_library
    from entity_gym.native._actions import ActionTable

    vec, recorded, expected = _recording(game, num_envs, steps)
    loop = ctypes.CDLL(compile_library(Path(__file__).with_name("bare_loop.c"))).bare_loop
    loop.restype = ctypes.c_int64
    tables = [ActionTable(vec.action_space()) for _ in recorded]
    pairs = zip(tables, recorded, strict=True)
    _kept = [table.point_at_buffers(actions, len(vec)) for table, actions in pairs]
    buffers, handle = vec._entity_gym.backend.buffers, vec._entity_gym.backend.handle
    _restart(vec)
    other = buffers.shown
    _restart(vec)
    arenas = other, buffers.shown
    actions, outputs = (
        (ctypes.c_void_p * len(each))(*[one.address for one in each]) for each in (tables, arenas)
    )
    start = perf_counter()
    done = loop(handle._functions["step"], handle._pointer, actions, ctypes.c_int64(steps), outputs)
    seconds = perf_counter() - start
    buffers.shown, buffers.sizes = arenas[(steps - 1) % 2], buffers._sizes.tolist()
    assert done == steps
    assert vec._entity_gym.backend.reader.batch(buffers, len(vec)) == expected
    return seconds / (steps * num_envs)
