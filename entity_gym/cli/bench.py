"""``entity-gym bench``"""

from collections.abc import Iterator
from time import perf_counter
from typing import Any

import click
import numpy as np

from entity_gym import random_actions
from entity_gym.cli._options import Command, env_options
from entity_gym.env import EnvList
from entity_gym.ragged._arrays import Ints
from entity_gym.registry import _recipe


class _TimedEnvList(EnvList):
    """Times the loops over the environments: a timer around each call would slow small games."""

    seconds_in_games = 0.0

    def _act_all(self, turns: Iterator[Any]) -> None:
        decoded = iter(list(turns))  # Decoding is lazy, and is not the game's work.
        start = perf_counter()
        super()._act_all(decoded)
        self.seconds_in_games += perf_counter() - start

    def _restart(self, slots: Ints, reseed: bool) -> None:
        start = perf_counter()
        super()._restart(slots, reseed)
        self.seconds_in_games += perf_counter() - start


@click.command(cls=Command)
@env_options(required=True)
@click.option("--num-envs", type=click.IntRange(min=1), default=256, show_default=True)
@click.option("--seconds", type=click.FloatRange(0, min_open=True), default=2.0, show_default=True)
def bench(
    name: str, kwargs: dict[str, Any], seed: int | None, num_envs: int, seconds: float
) -> None:
    """Measure steps per second with random actions, and how much of the time is the game's."""
    rng = np.random.default_rng(seed)
    with _TimedEnvList(_recipe(name, "python", kwargs), num_envs, seed) as vec:
        batch = vec.reset()
        vec.seconds_in_games = total = 0.0
        steps = 0
        while not steps or total < seconds:
            actions = random_actions(batch, vec.action_space(), rng)
            start = perf_counter()
            batch = vec.act(actions)
            total += perf_counter() - start
            steps += len(vec)
    click.secho(f"{name}, {num_envs} environments: {steps / total:,.0f} steps/s", bold=True)
    in_games = vec.seconds_in_games
    for owner, spent in (("your code", in_games), ("Entity Gym", total - in_games)):
        click.echo(f"  {owner:<10} {spent / total:4.0%}  {spent / steps * 1e6:.2f} us per step")
