"""``entity-gym play``"""

from contextlib import closing
from math import nan
from typing import Any

import click
import numpy as np

from entity_gym import make, random_actions
from entity_gym.cli._options import env_options
from entity_gym.cli._recording import RecordedEnv, append_option
from entity_gym.cli._trace_files import TraceCommand, trace_to_write
from entity_gym.env import Action, Environment, Observation, action_index_to_actions, batch_obs
from entity_gym.env._observation import counted
from entity_gym.env._seeding import build_seeded
from entity_gym.runner import Agent, CliRunner


class _RandomAgent(Agent):
    def __init__(self, env: Environment, seed: int | None) -> None:
        self._spaces = env.obs_space(), env.action_space()
        self._rng = np.random.default_rng(seed)

    def act(self, obs: Observation) -> tuple[dict[str, Action], float]:
        actions = random_actions(batch_obs([obs], *self._spaces), self._spaces[1], self._rng)
        return action_index_to_actions(*self._spaces, actions, obs), nan


@click.command(cls=TraceCommand)
@env_options(default="MoveToOrigin")
@click.option("--random", "at_random", is_flag=True, help="Watch a random agent play one episode.")
@click.option("--record", "file", type=trace_to_write, help="Record the episode to this trace.")
@append_option
def play(
    name: str,
    kwargs: dict[str, Any],
    seed: int | None,
    at_random: bool,
    file: str | None,
    append: bool,
) -> None:
    """Play an episode in the terminal. Answer with a number or a label; q quits."""
    if append and file is None:
        raise click.UsageError("--append needs --record FILE")
    with closing(build_seeded(lambda: make(name, **kwargs), seed)) as env:
        if seed is not None:
            env.reseed(seed)
        agent = _RandomAgent(env, seed) if at_random else None
        if file is None:
            CliRunner(env, agent, interactive=not at_random).run()
            return
        recorded = RecordedEnv(
            env, file, append=append, env_name=name, env_kwargs=kwargs, seed=seed
        )
        with closing(recorded):
            CliRunner(recorded, agent, interactive=not at_random).run()
        click.echo(f"Recorded {counted(recorded.steps, 'step')} to {file}")
