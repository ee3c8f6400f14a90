"""``entity-gym train``"""

import json
from pathlib import Path
from typing import Any

import click

from entity_gym._util import counted
from entity_gym.cli import _learning
from entity_gym.cli._options import Command, env_options
from entity_gym.cli._tracebacks import short_tracebacks
from entity_gym.env._internal import derive_seed, seed_global_generators
from entity_gym.rendering._internal import say


@click.command(cls=Command)
@env_options()
@_learning.out_option
@click.option(
    "--steps",
    type=click.IntRange(min=1),
    help="The samples to train on, over all environments.  [default: an example's own, or 200000]",
)
@click.option("--resume", is_flag=True, help="Continue the run in DIR, with its own settings.")
@_learning.settings_option
@_learning.fastest_backend_option
@_learning.processes_option
@_learning.device_option
@_learning.threads_option
@short_tracebacks()
def train(
    name: str | None,
    kwargs: dict[str, Any],
    seed: int | None,
    out: str,
    steps: int | None,
    resume: bool,
    settings: dict[str, Any],
    backend: str | None,
    processes: int,
    device: str,
    threads: int,
) -> None:
    """Train a policy with PPO. Ctrl-C stops, and keeps the last update."""
    if name is None and not resume:
        raise click.UsageError("Missing option '--env'.")
    _learning.start_torch(threads)
    from entity_gym import learn
    from entity_gym.learn._internal import CHECKPOINT, changed

    settings |= {key: n for key, n in (("seed", seed), ("steps", steps)) if n is not None}
    if resume:
        run = _learning.load_run(out, threads)
        name, kwargs = _learning.environment_of(run, name, kwargs)
        config = changed(run.policy.config, settings)
        if run.method == "ppo" and run.steps >= config.steps:
            click.echo(f"The run in {out} has its {run.steps:,} steps. Raise --steps to go on.")
            return
    else:
        assert name is not None
        config = learn.Config.for_env(name, **settings)

    seed_global_generators(derive_seed(config.seed, "global"))  # Also without `--seed`.
    recipe = _learning.fastest_recipe(name, backend, kwargs)
    workers = f", in {counted(min(processes, config.num_envs), 'worker')}" if processes else ""
    try:
        with recipe.vectorize(config.num_envs, processes, seed=config.seed) as vec:
            games = counted(len(vec) // vec.num_players, "game")
            arguments = f" {json.dumps(kwargs)}" if kwargs else ""
            say(f"{name}{arguments}: {games} on the {recipe.backend} backend{workers}", err=True)
            if resume:  # The games are built as before, but must not replay their episodes.
                seed_global_generators(derive_seed(config.seed, f"global {run.steps}"))
            learn.train(
                vec,
                config,
                out,
                resume=resume,
                device=device,
                progress_bar=True,
                env_name=name,
                env_kwargs=recipe.game_kwargs,
            )
    except KeyboardInterrupt:
        if Path(out, CHECKPOINT).exists():
            click.echo(f"\nStopped. Continue with: entity-gym train --out {out} --resume", err=True)
        raise SystemExit(130) from None
    click.echo(f"Saved to {out}. Measure it with: entity-gym eval {out}")
