"""The options and the error handling that commands share."""

import io
import os
import sys
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import click

from entity_gym._util import is_users, printable
from entity_gym.cli._values import parse_value
from entity_gym.env._internal import derive_seed, seed_global_generators
from entity_gym.errors import DeviceError, EntityGymError, InvalidArgument, NativeError, WorkerError
from entity_gym.registry._internal import BACKENDS, CUDA
from entity_gym.rendering._internal import warn


class Command(click.Command):
    """Shows our errors and warnings as messages. Errors in the user's code keep tracebacks."""

    def invoke(self, ctx: click.Context) -> Any:
        if os.getcwd() not in sys.path:
            sys.path.append(os.getcwd())  # As `python -m` does, for `--env module:Class`.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # On Windows, a pipe is not UTF-8.
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("default", RuntimeWarning)
                warnings.showwarning = partial(_show_warning, warnings.showwarning)
                return super().invoke(ctx)
        except EntityGymError as error:
            # Other messages have only indented lists, so a bare line break comes from a name.
            is_report = isinstance(error, WorkerError | NativeError | DeviceError)
            new_line = "\n" if is_report else "\n  "
            message = new_line.join(map(printable, str(error).split(new_line)))
            if isinstance(error, InvalidArgument):
                raise click.UsageError(message, ctx) from error
            raise click.ClickException(message) from error


def _show_warning(
    usual: Callable[..., None], message: object, category: type, filename: str, *origin: Any
) -> None:
    if is_users(filename):
        usual(message, category, filename, *origin)
    else:
        warn(message)


def _parse_kwargs(ctx: click.Context, option: click.Parameter, text: str) -> dict[str, Any]:
    example = "such as \"{'width': 8}\""
    try:
        kwargs = parse_value(text)
    except ValueError as error:
        raise click.BadParameter(
            f"{text} is not JSON or a Python dict ({error}); give an object {example}"
        ) from None
    if not isinstance(kwargs, dict):
        raise click.BadParameter(f"expected a JSON object {example}, got {text}")
    return kwargs


def _seed_globals(ctx: click.Context, option: click.Parameter, seed: int | None) -> int | None:
    if seed is not None:
        seed_global_generators(derive_seed(seed, "global"))
    return seed


backend_choice = click.Choice([*BACKENDS, CUDA])
backend_option = click.option(
    "--backend",
    type=backend_choice,
    help="Which implementation of the environment.  [default: the first of these that it has]",
)


def env_options(**env_settings: Any) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """`--env`, `--kwargs` and `--seed`."""
    name = click.option(
        "--env",
        "name",
        metavar="NAME",
        show_default=True,
        help="A name from `entity-gym list`, file.py:Class, package.module:Class, file.c, "
        "gymnasium:ID or pettingzoo:MODULE.",
        **env_settings,
    )
    kwargs = click.option(
        "--kwargs",
        metavar="JSON",
        default="{}",
        callback=_parse_kwargs,
        help="The environment's arguments, as a JSON object or a Python dict.",
    )
    seed = click.option(
        "--seed",
        type=click.IntRange(min=0),
        callback=_seed_globals,
        help="Makes the run repeatable.",
    )
    return lambda command: name(kwargs(seed(command)))
