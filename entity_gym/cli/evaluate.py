"""``entity-gym eval``"""

import json
from dataclasses import asdict
from typing import Any

import click
import numpy as np

from entity_gym._play import BatchPlayer, RandomPlayer
from entity_gym._util import counted
from entity_gym.cli import _learning
from entity_gym.cli._options import Command, env_options
from entity_gym.cli._tracebacks import short_tracebacks
from entity_gym.env import VecEnv
from entity_gym.env._internal import derive_seed
from entity_gym.rendering._internal import warn

_MOST_GAMES = 128


@click.command("eval", cls=Command, short_help="Measure the mean return of a trained policy.")
@click.argument("folder", metavar="DIR")
@click.option("--episodes", type=click.IntRange(min=1), default=1000, show_default=True)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--greedy", is_flag=True, help="Take the likeliest action instead of drawing one.")
@click.option(
    "--max-steps",
    type=click.IntRange(min=1),
    default=10_000,
    show_default=True,
    help="Stop an episode that lasts this long.",
)
@click.option(
    "--opponent",
    metavar="DIR",
    help='A run, or "random", for every player but the first.  [default: the policy itself]',
)
@env_options()
@_learning.fastest_backend_option
@_learning.processes_option
@_learning.device_option
@_learning.threads_option
@short_tracebacks()
def evaluate(
    folder: str,
    episodes: int,
    as_json: bool,
    greedy: bool,
    max_steps: int,
    opponent: str | None,
    name: str | None,
    kwargs: dict[str, Any],
    seed: int | None,
    backend: str | None,
    processes: int,
    device: str,
    threads: int,
) -> None:
    """Measure the mean return of the policy in DIR, by default on its own environment."""
    run = _learning.load_run(folder, threads)
    from entity_gym import learn
    from entity_gym.learn._internal import usable_device

    policy = run.policy.to(usable_device(device))
    name, kwargs = _learning.environment_of(run, name, kwargs)
    recipe = _learning.fastest_recipe(name, backend, kwargs)
    with recipe.vectorize(min(episodes, _MOST_GAMES), processes, seed=seed) as vec:
        rival = None if opponent is None else _opponent(opponent, vec, seed, device)
        result = learn.evaluate(
            policy, vec, episodes, seed=seed, greedy=greedy, max_steps=max_steps, opponent=rival
        )

    if result.unfinished:
        warn(
            f"{result.unfinished} of {counted(episodes, 'episode')} had not ended after "
            f"--max-steps {max_steps}, and count with their return so far"
        )
    if as_json:
        click.echo(json.dumps(asdict(result)))
        return
    error = "" if result.standard_error is None else f" +/- {result.standard_error:.2g}"
    click.echo(f"mean_return {result.mean_return:.4g}{error} over {counted(episodes, 'episode')}")
    click.echo(f"mean_length {result.mean_length:.4g}")
    if len(result.player_returns) > 1:
        click.echo("player_returns " + " ".join(f"{each:.4g}" for each in result.player_returns))


def _opponent(source: str, vec: VecEnv, seed: int | None, device: str) -> BatchPlayer:
    from entity_gym.learn import load_policy
    from entity_gym.learn._internal import PolicyPlayer

    rng = np.random.default_rng(None if seed is None else derive_seed(seed, "opponent"))
    if source == "random":
        return RandomPlayer(vec.action_space(), rng)
    return PolicyPlayer(load_policy(source, vec, device=device), rng)
