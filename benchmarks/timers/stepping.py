"""Time the steps of one process."""

import gc
import random
import tracemalloc
from functools import cache
from time import perf_counter

import numpy as np
from games.arena import GAMES

from entity_gym.env import CategoricalAction, EnvList, SelectEntityAction, ValidatingEnv
from entity_gym.examples import ENV_REGISTRY

WARM_UP_STEPS = 3


def legal_actions(batch, action_space, rng):
    actions = {}
    for name, space in action_space.items():
        mask = batch.action_masks[name]
        lengths = mask.actors.size1()
        draws = rng.random(lengths.sum())
        if hasattr(mask, "actees"):
            picks = draws * mask.actees.size1().repeat(lengths)
        elif mask.mask is None:
            picks = draws * len(space)
        else:
            allowed = mask.mask.as_array()
            picks = (allowed * (1 + rng.random(allowed.shape))).argmax(axis=1)
        actions[name] = type(mask.actors).from_flattened(picks.astype(np.int64)[:, None], lengths)
    return actions


def factory(game, validate=False, **kwargs):
    cls = GAMES.get(game) or ENV_REGISTRY[game]
    return (lambda: ValidatingEnv(cls(**kwargs))) if validate else (lambda: cls(**kwargs))


def time_steps(vec, steps, after_warm_up=lambda: None, clock=perf_counter):
    """Seconds in `act` per environment step. Choosing the actions is left out."""
    random.seed(0)
    np.random.seed(0)
    rng = np.random.default_rng(0)
    space, action_space = vec.obs_space(), vec.action_space()
    batch = vec.reset(space)
    gc.collect()
    seconds = 0.0
    for step in range(-WARM_UP_STEPS, steps):
        if step == 0:
            seconds = 0.0
            after_warm_up()
        actions = legal_actions(batch, action_space, rng)
        start = clock()
        batch = vec.act(actions, space)
        seconds += clock() - start
    return seconds / (steps * len(vec))


def step_time(game, num_envs, steps, validate=False, **options):
    return time_steps(EnvList(factory(game, validate, **options), num_envs), steps)


def backend_step_time(game, backend, num_envs, steps, **options):
    from entity_gym import make_vec

    with make_vec(game, num_envs, backend=backend, seed=0, **options) as vec:
        return time_steps(vec, steps)


@cache
def _kept(builder, game, num_envs, scale):
    if builder == "make_vec":
        from entity_gym import make_vec

        return make_vec(f"games.arena:{game}", num_envs, scale=scale)
    return EnvList(factory(game, scale=scale), num_envs)


def batch_time(builder, game, num_envs, scale, steps):
    """Seconds per call of `act`, on a vectorizer that lives on from run to run as in training."""
    vec = _kept(builder, game, num_envs, scale)
    if builder == "plain loop":
        return _loop_time(vec.envs, steps)
    return num_envs * time_steps(vec, steps)


def _loop_time(games, steps):
    """With no batching at all: only step each game and keep its last observation."""
    actions = {
        "move": CategoricalAction([("Unit", 0)], np.array([1]), []),
        "fetch": SelectEntityAction([("Unit", 0)], [("Item", 1)]),
    }
    shown = [game.reset() for game in games]
    gc.collect()
    for step in range(-WARM_UP_STEPS, steps):
        if step == 0:
            start = perf_counter()
        for slot, game in enumerate(games):
            shown[slot] = game.reset() if shown[slot].done else game.act(actions)
    return (perf_counter() - start) / steps


def overhead(game, num_envs, steps, validate=False):
    vec = EnvList(factory(game, validate), num_envs)
    games = [getattr(env, "env", env) for env in vec.envs]

    def restart_clocks():
        for each in games:
            each.seconds = 0.0

    total = time_steps(vec, steps, restart_clocks)
    return total - sum(each.seconds for each in games) / (steps * num_envs)


def peak_memory(game, num_envs, steps, **options):
    tracemalloc.start()
    try:
        step_time(game, num_envs, steps, **options)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
