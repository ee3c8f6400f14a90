"""``entity-gym play``"""

from contextlib import closing
from math import nan
from typing import Any

import click
import numpy as np

from entity_gym import make, random_actions
from entity_gym.cli._options import Command, env_options
from entity_gym.env import Action, Environment, Observation, action_index_to_actions, batch_obs
from entity_gym.env._seeding import build_seeded
from entity_gym.runner import Agent, CliRunner


class _RandomAgent(Agent):
    def __init__(self, env: Environment, seed: int | None) -> None:
        self._spaces = env.obs_space(), env.action_space()
        self._rng = np.random.default_rng(seed)

    def act(self, obs: Observation) -> tuple[dict[str, Action], float]:
        actions = random_actions(batch_obs([obs], *self._spaces), self._spaces[1], self._rng)
        return action_index_to_actions(*self._spaces, actions, obs), nan


@click.command(cls=Command)
@env_options(default="MoveToOrigin")
@click.option("--random", "at_random", is_flag=True, help="Watch a random agent play one episode.")
def play(name: str, kwargs: dict[str, Any], seed: int | None, at_random: bool) -> None:
    """Play an episode in the terminal. Answer with a number or a label; q quits."""
    with closing(build_seeded(lambda: make(name, **kwargs), seed)) as env:
        if seed is not None:
            env.reseed(seed)
        agent = _RandomAgent(env, seed) if at_random else None
        CliRunner(env, agent, interactive=not at_random).run()
