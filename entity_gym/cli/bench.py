"""``entity-gym bench``"""

from collections.abc import Callable, Iterator
from time import perf_counter
from typing import Any, NamedTuple

import click
import numpy as np

from entity_gym import random_actions
from entity_gym.cli._options import Command, backend_option, env_options
from entity_gym.cli._tracebacks import short_tracebacks
from entity_gym.env import BatchEnv, EnvList, VecEnv
from entity_gym.native import NativeEnv
from entity_gym.registry._internal import CUDA, Recipe, recipe_for

_DEFAULT_NUM_ENVS = {"python": 256, "numpy": 4096, "c": 4096, CUDA: 65536}


class _Stopwatch:
    """Adds up the time spent in some methods."""

    seconds = 0.0

    def watch(self, owner: object, *methods: str) -> None:
        for name in methods:
            vars(owner)[name] = self._timed(getattr(owner, name))

    def _timed(self, method: Callable[..., Any]) -> Callable[..., Any]:
        def timed(*arguments: Any, **options: Any) -> Any:
            # Decoding actions is lazy, and is not the game's work.
            given = [iter(list(each)) if isinstance(each, Iterator) else each for each in arguments]
            start = perf_counter()
            result = method(*given, **options)
            self.seconds += perf_counter() - start
            return result

        return timed


def _watch_games(vec: VecEnv) -> _Stopwatch | None:
    """Start timing the game's own code in `vec`. None for an unknown class of vectorizer."""
    stopwatch = _Stopwatch()
    if isinstance(vec, EnvList):
        # Time the loops over all games, since a timer around each call would slow small games.
        stopwatch.watch(vec._entity_gym.backend.games, "act_all", "start")
    elif isinstance(vec, BatchEnv):
        stopwatch.watch(vec, "reset_games", "step_games", "observe_games")
    elif isinstance(vec, NativeEnv):
        stopwatch.watch(vec._entity_gym.backend.handle, "call")
    else:
        return None
    return stopwatch


class _Timing(NamedTuple):
    #: Another library's vectorizer may choose its own size.
    games: int
    steps: int
    seconds: float
    seconds_in_games: float | None


def _time_on_host(recipe: Recipe, num_envs: int, seed: int | None, seconds: float) -> _Timing:
    rng = np.random.default_rng(seed)
    with recipe.vectorize(num_envs, seed=seed) as vec:
        batch = vec.reset()
        stopwatch, total, steps = _watch_games(vec), 0.0, 0
        while not steps or total < seconds:
            actions = random_actions(batch, vec.action_space(), rng)
            start = perf_counter()
            batch = vec.act(actions)
            total += perf_counter() - start
            steps += len(vec)
        in_games = None if stopwatch is None else stopwatch.seconds
        return _Timing(len(vec) // vec.num_players, steps, total, in_games)


def _time_on_device(recipe: Recipe, num_envs: int, seed: int | None, seconds: float) -> _Timing:
    """Time each step until the device has finished it. The batches stay on the device."""
    with recipe.on_device(num_envs, seed=seed) as env:
        env.reset()
        total, steps = 0.0, 0
        while not steps or total < seconds:
            actions = env.random_actions()
            env.check()
            start = perf_counter()
            env.act(actions)
            env.check()
            total += perf_counter() - start
            steps += len(env)
    return _Timing(num_envs, steps, total, None)


@click.command(cls=Command, short_help="Measure steps per second, and the game's share.")
@env_options(required=True)
@backend_option
@click.option(
    "--num-envs", type=click.IntRange(min=1), help="[default: 256; 4096 vectorized; 65536 on cuda]"
)
@click.option("--seconds", type=click.FloatRange(0, min_open=True), default=2.0, show_default=True)
@short_tracebacks()
def bench(
    name: str,
    kwargs: dict[str, Any],
    seed: int | None,
    backend: str | None,
    num_envs: int | None,
    seconds: float,
) -> None:
    """Measure steps per second with random actions, and how much of the time is the game's."""
    recipe = recipe_for(name, backend, kwargs)
    num_envs = num_envs or _DEFAULT_NUM_ENVS[recipe.backend]
    measure = _time_on_device if recipe.backend == CUDA else _time_on_host
    games, steps, total, in_games = measure(recipe, num_envs, seed, seconds)
    click.secho(f"{name}, {games} environments: {steps / total:,.0f} steps/s", bold=True)
    if in_games is not None:
        for owner, spent in (("your code", in_games), ("Entity Gym", total - in_games)):
            click.echo(f"  {owner:<10} {spent / total:4.0%}  {spent / steps * 1e6:.3f} us per step")
