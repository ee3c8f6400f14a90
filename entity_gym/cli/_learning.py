"""What the commands that make or use a trained policy share. Importing it loads no torch."""

from __future__ import annotations

import inspect
import json
import shlex
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from entity_gym.cli._options import backend_choice
from entity_gym.cli._values import parse_value
from entity_gym.errors import (
    DeviceError,
    InvalidArgument,
    MissingCompiler,
    MissingExtra,
    NativeError,
)
from entity_gym.registry import backends_of
from entity_gym.registry._internal import (
    CUDA,
    Recipe,
    absolute,
    is_guest,
    is_native,
    library_of,
    load,
    recipe_for,
)
from entity_gym.rendering._internal import say, warn

if TYPE_CHECKING:
    from entity_gym._play import Player
    from entity_gym.learn._internal import Checkpoint

_CANNOT_BUILD = (DeviceError, InvalidArgument, MissingCompiler, MissingExtra, NativeError)


def _parse_settings(
    ctx: click.Context, option: click.Parameter, texts: tuple[str, ...]
) -> dict[str, Any]:
    settings = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals:
            raise click.BadParameter(f"expected NAME=VALUE, such as gamma=0.9, got {text}")
        try:
            settings[name.strip()] = parse_value(value, words_are_text=True)
        except ValueError:
            settings[name.strip()] = value
    return settings


out_option = click.option(
    "--out", metavar="DIR", required=True, help="The folder for the checkpoint and the metrics."
)
config_option = click.option(
    "--config",
    "config_file",
    metavar="FILE.toml",
    help="Read settings from a file, such as a run's config.toml. Other options override it.",
)
settings_option = click.option(
    "--set",
    "settings",
    metavar="NAME=VALUE",
    multiple=True,
    callback=_parse_settings,
    help="Change a setting of entity_gym.learn.Config. Repeat it for several.",
)
fastest_backend_option = click.option(
    "--backend",
    type=backend_choice,
    help="Which implementation of the environment.  [default: the fastest on the CPU]",
)
processes_option = click.option(
    "--processes",
    type=click.IntRange(min=0),
    default=0,
    help="Step the games in this many workers.",
)
device_option = click.option(
    "--device", default="cpu", show_default=True, help="Torch's device, such as cuda."
)
threads_option = click.option(
    "--threads",
    type=click.IntRange(min=1),
    default=1,
    show_default=True,
    help="Torch's CPU threads. More help only a large network on idle cores.",
)


def start_torch(threads: int = 1) -> None:
    import entity_gym.learn  # noqa: F401  First, for the error that names the extra.

    # isort: split
    import torch

    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)  # A confident policy makes many slow denormal floats.
    click.get_current_context().call_on_close(lambda: torch.set_flush_denormal(False))


def is_default(option: str) -> bool:
    return click.get_current_context().get_parameter_source(option) is ParameterSource.DEFAULT


def load_run(folder: str, threads: int = 1) -> Checkpoint:
    start_torch(threads)
    from entity_gym.learn._internal import Checkpoint

    return Checkpoint.load(folder)


def environment_of(
    run: Checkpoint | Player, name: str | None, kwargs: dict[str, Any]
) -> tuple[str, dict[str, Any]]:
    """The name and arguments of the environment: the run's own, but for those that are given."""
    if name is None or is_default("name"):
        name = _stored_name(run)
    if is_game_of(run, name):
        if is_default("kwargs"):
            return name, run.env_kwargs
        if kwargs:  # An empty object asks for the game's defaults.
            kwargs = run.env_kwargs | kwargs
        say(f"Arguments: {json.dumps(kwargs)}", err=True)
    elif run.env_kwargs and is_default("kwargs"):
        warn(
            f'the run was made on "{run.env_name}", so "{name}" does not get its arguments; for '
            f"those, add --kwargs {shlex.quote(json.dumps(run.env_kwargs))}"
        )
    return name, kwargs


def is_game_of(run: Checkpoint | Player, name: str) -> bool:
    return absolute(name).casefold() == absolute(run.env_name or "").casefold()


def _stored_name(run: Checkpoint | Player) -> str:
    name = run.env_name
    if not name:
        raise InvalidArgument("the run does not name its environment; give --env")
    # A checkpoint must not get to call any installed function with arguments of its choice.
    if ":" in name and not (is_native(name) or is_guest(name)):
        factory = load(name)
        is_game = inspect.isclass(factory) and (
            hasattr(factory, "obs_space") or library_of(factory) is not None
        )
        home = getattr(factory, "__module__", None) or ""
        if not (is_game or home.startswith("_entity_gym_file_")):
            raise InvalidArgument(
                f'the run names "{name}", which is not the class of an environment; to call it '
                f'with {run.env_kwargs}, give --env "{name}"'
            )
    return name


def fastest_recipe(
    name: str,
    backend: str | None,
    kwargs: dict[str, Any],
    up_to: str | None = None,
    gpu: str | None = None,
) -> Recipe:
    """On `backend`, or else on the fastest one that builds on this machine with `kwargs`.

    :param up_to: The first backend to try. By default, the fastest on the CPU.
    :param gpu: The device for games on the backend "cuda".
    """

    def recipe_on(backend: str) -> Recipe:
        place = {"device": gpu} if gpu and backend == CUDA else {}
        return recipe_for(name, backend, place | kwargs)

    if backend is not None:
        return recipe_on(backend)
    backends = [*backends_of(name), CUDA]
    slowest, *others = backends[: backends.index(up_to) + 1 if up_to in backends else -1]
    failures = {}
    for backend in reversed(others):
        try:
            recipe = recipe_on(backend)
            recipe.vectorize(1, seed=0).close()
            break
        except _CANNOT_BUILD as error:
            failures[backend] = " ".join(str(error).split("\n")[:2])
    else:
        recipe = recipe_on(slowest)
    for backend, reason in failures.items():
        say(f"Not using the {backend} backend: {reason}", err=True)
    return recipe
