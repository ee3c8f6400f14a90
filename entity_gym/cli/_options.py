"""The options and the error handling that commands share."""

import json
import os
import sys
from collections.abc import Callable
from typing import Any

import click

from entity_gym.env._internal import derive_seed, seed_global_generators
from entity_gym.errors import EntityGymError, InvalidArgument
from entity_gym.registry._internal import BACKENDS, CUDA


class Command(click.Command):
    """Shows our errors as messages. An error in the user's own code keeps its traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        if os.getcwd() not in sys.path:
            sys.path.append(os.getcwd())  # As `python -m` does, for `--env module:Class`.
        try:
            return super().invoke(ctx)
        except InvalidArgument as error:
            raise click.UsageError(str(error), ctx) from error
        except EntityGymError as error:
            raise click.ClickException(str(error)) from error


def _parse_kwargs(ctx: click.Context, option: click.Parameter, text: str) -> dict[str, Any]:
    example = """such as '{"width": 8}'"""
    try:
        kwargs = json.loads(text)
    except json.JSONDecodeError as error:
        raise click.BadParameter(
            f"{text} is not JSON ({error}); give an object {example}"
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
        help="A name from `entity-gym list`, file.py:Class, package.module:Class or file.c.",
        **env_settings,
    )
    kwargs = click.option(
        "--kwargs",
        metavar="JSON",
        default="{}",
        callback=_parse_kwargs,
        help="The environment's arguments, as a JSON object.",
    )
    seed = click.option(
        "--seed",
        type=click.IntRange(min=0),
        callback=_seed_globals,
        help="Makes the run repeatable.",
    )
    return lambda command: name(kwargs(seed(command)))
