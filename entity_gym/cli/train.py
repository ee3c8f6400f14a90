"""``entity-gym train``"""

from __future__ import annotations

import ctypes
import json
import platform
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from entity_gym._play import CHECKPOINT
from entity_gym._util import counted
from entity_gym.cli import _learning
from entity_gym.cli._options import Command, backend_choice, env_options
from entity_gym.cli._players import PLAYER_HELP
from entity_gym.cli._tracebacks import short_tracebacks
from entity_gym.env._internal import derive_seed, seed_global_generators
from entity_gym.registry._internal import CUDA
from entity_gym.rendering._internal import say

if TYPE_CHECKING:
    import torch

    from entity_gym.learn import Config
    from entity_gym.learn._internal import Checkpoint

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
# A test of wins plays each of these games twice, with the seats swapped.
_TEST_GAMES = 32


@click.command(cls=Command, epilog=PLAYER_HELP)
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
@click.option(
    "--init",
    metavar="DIR",
    help="Start from the policy of a clone or another run, by default on its environment.",
)
@click.option(
    "--opponent",
    "opponents",
    metavar="PLAYER",
    multiple=True,
    help='Train against this player, or "past" for the run\'s own earlier policies. Repeat it for '
    "a mix.  [default: the policy plays every seat]",
)
@click.option(
    "--test-opponent",
    "test_opponents",
    metavar="PLAYER",
    multiple=True,
    help="Also show the wins against this player, without learning from it. Repeat it for "
    "several.  [default: random, if there is no fixed opponent]",
)
@click.option(
    "--snapshot-steps",
    type=click.IntRange(min=0),
    help="Keep the policy in DIR/snapshots after every so many samples.",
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
    init: str | None,
    opponents: tuple[str, ...],
    test_opponents: tuple[str, ...],
    snapshot_steps: int | None,
    config_file: str | None,
    settings: dict[str, Any],
    backend: str | None,
    processes: int,
    device: str,
    threads: int,
) -> None:
    """Train a policy with PPO. Ctrl-C stops, and keeps the last update."""
    if resume and init is not None:
        raise click.UsageError("--init starts a new run; leave it out with --resume")
    if name is None and not resume and init is None:
        raise click.UsageError("Missing option '--env'.")
    _learning.start_torch(threads)
    _keep_freed_memory()
    from entity_gym import learn
    from entity_gym.learn._internal import usable_device

    options = {"seed": seed, "steps": steps, "snapshot_steps": snapshot_steps}
    settings |= {key: n for key, n in options.items() if n is not None}
    earlier = None
    if (folder := out if resume else init) is not None:
        earlier = _learning.load_run(folder, threads)
        name, kwargs = _learning.environment_of(earlier, name, kwargs)
    assert name is not None
    config, given = _config_for(name, earlier, resume, config_file, settings)
    run, last_backend = earlier if resume else None, None
    if run is not None:
        if run.method == "ppo" and run.steps >= config.steps:
            click.echo(f"The run in {out} has its {run.steps:,} steps. Raise --steps to go on.")
            return
        if _learning.is_game_of(run, name):
            last_backend = run.env_backend
        if _learning.is_default("processes") and backend != CUDA:
            processes = run.env_processes

    seed_global_generators(derive_seed(config.seed, "global"))  # Also without `--seed`.
    place = usable_device(device)
    gpu = str(place) if place.type == "cuda" else None
    # Workers are for games on the CPU.
    up_to = last_backend or (CUDA if gpu and not processes else None)
    recipe = _learning.fastest_recipe(name, backend, kwargs, up_to, gpu)
    if gpu and not resume:
        config = _suited_to_card(config, given, recipe.backend, place)
    with _telling_how_to_resume(out, device), ExitStack() as stack:
        vec = stack.enter_context(recipe.vectorize(config.num_envs, processes, seed=config.seed))
        trained: Any = vec
        if recipe.backend == CUDA and not processes:
            on_device = trained.device_env
            if last_backend == CUDA and _learning.is_default("device"):
                place = on_device.device  # The policy goes back to its games.
            if on_device.device == place:
                trained = on_device
        test_vec = None
        if test_opponents or (vec.num_players > 1 and config.win_tests):
            size = min(config.num_envs, _TEST_GAMES)
            test_vec = stack.enter_context(recipe.vectorize(size, seed=config.seed))
        games = counted(len(vec) // vec.num_players, "game")
        arguments = f" {json.dumps(kwargs)}" if kwargs else ""
        workers = f", in {counted(min(processes, config.num_envs), 'worker')}" if processes else ""
        say(f"{name}{arguments}: {games} on the {recipe.backend} backend{workers}", err=True)
        if run is not None:  # The games are built as before, but must not replay their episodes.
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
            init=init,
            opponent=opponents or None,
            test_vec=test_vec,
            test_opponent=test_opponents or None,
        )
    click.echo(f"Saved to {out}. Measure it with: entity-gym eval {out}")


def _config_for(
    name: str, earlier: Checkpoint | None, resume: bool, file: str | None, settings: dict[str, Any]
) -> tuple[Config, set[str]]:
    """The settings in force, and the names of those that the user has given."""
    from entity_gym.learn import Config
    from entity_gym.learn._internal import configured, require_same_network, with_network_of

    usual = Config.for_env(name)
    if earlier is None:
        return configured(usual, file, settings)
    old = earlier.policy.config
    config, given = configured(
        old if resume else with_network_of(old, usual, [usual]), file, settings
    )
    require_same_network(old, config)
    return config, given


@contextmanager
def _telling_how_to_resume(out: str, device: str) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        if Path(out, CHECKPOINT).exists():
            options = f"--out {out} --resume" + f" --device {device}" * (device != "cpu")
            click.echo(f"\nStopped. Continue with: entity-gym train {options}", err=True)
        raise SystemExit(130) from None


def _keep_freed_memory() -> None:
    """glibc hands large blocks back at once, so each update would fault their pages in again."""
    if platform.libc_ver()[0] == "glibc":
        for option in (_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, 1 << 30)


def _suited_to_card(config: Config, given: set[str], backend: str, gpu: torch.device) -> Config:
    import torch

    from entity_gym.learn._internal import changed, gpu_settings

    card = torch.cuda.get_device_properties(gpu)
    changes = gpu_settings(config, given, backend, card.multi_processor_count)
    if changes:
        listed = ", ".join(f"{name}={value}" for name, value in changes.items())
        say(f"Settings for the {card.name}: {listed}", err=True)
    return changed(config, changes)
