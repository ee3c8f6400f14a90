"""``entity-gym train``"""

from __future__ import annotations

import ctypes
import json
import platform
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from entity_gym._util import counted
from entity_gym.cli import _learning
from entity_gym.cli._options import Command, backend_choice, env_options
from entity_gym.cli._tracebacks import short_tracebacks
from entity_gym.env._internal import derive_seed, seed_global_generators
from entity_gym.registry._internal import CUDA
from entity_gym.rendering._internal import say

if TYPE_CHECKING:
    import torch

    from entity_gym.learn import Config

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


@click.command(cls=Command)
@env_options()
@_learning.out_option
@click.option(
    "--steps",
    type=click.IntRange(min=1),
    help="The samples to train on, over all environments.  [default: an example's own, or 200000]",
)
@click.option(
    "--resume",
    is_flag=True,
    help="Continue the run in DIR, with its own settings, backend and workers.",
)
@_learning.config_option
@_learning.settings_option
@click.option(
    "--backend",
    type=backend_choice,
    help="Which implementation of the environment.  [default: the fastest for --device]",
)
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
    config_file: str | None,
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
    _keep_freed_memory()
    from entity_gym import learn
    from entity_gym.learn._internal import CHECKPOINT, configured, require_same_network

    settings |= {key: n for key, n in (("seed", seed), ("steps", steps)) if n is not None}
    last_backend = None
    if resume:
        run = _learning.load_run(out, threads)
        name, kwargs = _learning.environment_of(run, name, kwargs)
        config, given = configured(run.policy.config, config_file, settings)
        require_same_network(run.policy.config, config)
        if run.method == "ppo" and run.steps >= config.steps:
            click.echo(f"The run in {out} has its {run.steps:,} steps. Raise --steps to go on.")
            return
        if _learning.is_game_of(run, name):
            last_backend = run.env_backend
        if _is_default("processes") and backend != CUDA:
            processes = run.env_processes
    else:
        assert name is not None
        config, given = configured(learn.Config.for_env(name), config_file, settings)

    seed_global_generators(derive_seed(config.seed, "global"))  # Also without `--seed`.
    place = _exact_device(device)
    gpu = str(place) if place.type == "cuda" else None
    # Workers are for games on the CPU.
    up_to = last_backend or (CUDA if gpu and not processes else None)
    recipe = _learning.fastest_recipe(name, backend, kwargs, up_to, gpu)
    if gpu and not resume:
        config = _suited_to_card(config, given, recipe.backend, place)
    workers = f", in {counted(min(processes, config.num_envs), 'worker')}" if processes else ""
    try:
        with recipe.vectorize(config.num_envs, processes, seed=config.seed) as vec:
            trained: Any = vec
            if recipe.backend == CUDA and not processes:
                on_device = trained.device_env
                if last_backend == CUDA and _is_default("device"):
                    place = on_device.device  # The policy goes back to its games.
                if on_device.device == place:
                    trained = on_device
            games = counted(len(vec) // vec.num_players, "game")
            arguments = f" {json.dumps(kwargs)}" if kwargs else ""
            say(f"{name}{arguments}: {games} on the {recipe.backend} backend{workers}", err=True)
            if resume:  # The games are built as before, but must not replay their episodes.
                seed_global_generators(derive_seed(config.seed, f"global {run.steps}"))
            learn.train(
                trained,
                config,
                out,
                resume=resume,
                device=str(place),
                progress_bar=True,
                env_name=name,
                env_kwargs=recipe.game_kwargs,
                env_backend=recipe.backend,
                env_processes=processes,
            )
    except KeyboardInterrupt:
        if Path(out, CHECKPOINT).exists():
            options = f"--out {out} --resume" + f" --device {device}" * (device != "cpu")
            click.echo(f"\nStopped. Continue with: entity-gym train {options}", err=True)
        raise SystemExit(130) from None
    click.echo(f"Saved to {out}. Measure it with: entity-gym eval {out}")


def _keep_freed_memory() -> None:
    """glibc hands large blocks back at once, so each update would fault their pages in again."""
    if platform.libc_ver()[0] == "glibc":
        for option in (_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, 1 << 30)


def _is_default(option: str) -> bool:
    return click.get_current_context().get_parameter_source(option) is ParameterSource.DEFAULT


def _exact_device(name: str) -> torch.device:
    """Named as a tensor names it: "cuda" is not equal to "cuda:0"."""
    import torch

    from entity_gym.learn._internal import usable_device

    return torch.empty(0, device=usable_device(name)).device


def _suited_to_card(config: Config, given: set[str], backend: str, gpu: torch.device) -> Config:
    import torch

    from entity_gym.learn._internal import changed, gpu_settings

    card = torch.cuda.get_device_properties(gpu)
    changes = gpu_settings(config, given, backend, card.multi_processor_count)
    if changes:
        listed = ", ".join(f"{name}={value}" for name, value in changes.items())
        say(f"Settings for the {card.name}: {listed}", err=True)
    return changed(config, changes)
