"""Our side of backends.py: seconds in `act` per game step, under random play."""

from stepping import time_steps

import entity_gym


def step_time(game, backend, num_envs, steps, **kwargs):
    with entity_gym.make_vec(game, num_envs, backend=backend, seed=0, **kwargs) as vec:
        return time_steps(vec, steps)
