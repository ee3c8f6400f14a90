"""``entity-gym check``"""

import traceback
from collections.abc import Iterator
from contextlib import ExitStack, closing
from typing import Any

import click

from entity_gym._util import printable
from entity_gym.cli._options import Command, backend_option, env_options
from entity_gym.cli._tracebacks import short_tracebacks, show_from_users_code
from entity_gym.env import Environment, VecEnv
from entity_gym.env._internal import build_seeded
from entity_gym.errors import EntityGymError
from entity_gym.registry._internal import Recipe, recipe_for
from entity_gym.rendering._internal import say
from entity_gym.testing._internal import (
    CHECK_NAMES,
    DEFAULT_MAX_STEPS,
    GAMES,
    CannotCheck,
    Check,
    EnvChecks,
    backend_checks,
    foreign_checks,
)


@click.command(cls=Command)
@env_options(required=True)
@backend_option
@click.option(
    "--max-steps",
    type=click.IntRange(min=1),
    default=DEFAULT_MAX_STEPS,
    show_default=True,
    help="Stop waiting for episodes to end after this many steps.",
)
@click.option(
    "--skip",
    type=click.Choice(CHECK_NAMES, case_sensitive=False),
    multiple=True,
    help="Leave out a check. Repeat it for several.",
)
@short_tracebacks()
def check(
    name: str,
    kwargs: dict[str, Any],
    seed: int | None,
    backend: str | None,
    max_steps: int,
    skip: tuple[str, ...],
) -> None:
    """Check that an environment keeps the rules.

    It plays random episodes, validates each observation, and makes sure that one seed gives one
    game. A check that fails does not stop the others.
    """
    recipe = recipe_for(name, backend, kwargs)
    failed: dict[str, None] = {}
    known_faults: set[str] = set()
    with ExitStack() as built:
        for each in _checks(recipe, seed or 0, max_steps, built):
            if each.name in skip:
                _report("skipped", "yellow", each.name)
            elif not _passes(each, known_faults):
                failed[each.name] = None
    if failed:
        options = " ".join(f"--skip {each}" for each in failed)
        raise click.ClickException(
            f"{printable(name)} failed: {', '.join(failed)}. If that is meant, add {options}"
        )
    say(f"{name} passed all {'other ' if skip else ''}checks.", bold=True)


def _checks(recipe: Recipe, seed: int, max_steps: int, built: ExitStack) -> Iterator[Check]:
    def build() -> Environment:
        return built.enter_context(closing(build_seeded(recipe, seed)))

    first: Environment | VecEnv
    if recipe.backend == "python":
        first = build_seeded(lambda: recipe.game_or_vectorizer(GAMES, seed=seed), seed)
        built.callback(first.close)
    else:
        first = build()  # Now, so that a game that cannot be built is reported once.
        yield from backend_checks(recipe.vectorize, seed, max_steps)
    if isinstance(first, VecEnv):
        yield from foreign_checks(first, seed, max_steps)
    else:
        yield from EnvChecks(first, build, seed, max_steps).all()


def _passes(check: Check, known_faults: set[str]) -> bool:
    try:
        if found := check.run():
            _report("ok", "green", f"{check.name}: {found}")
    except CannotCheck as reason:
        _report("skipped", "yellow", f"{check.name}: {reason}")
    except (Exception, SystemExit) as error:  # A `render` without a display may exit.
        is_ours = isinstance(error, EntityGymError)
        fault = str(error) if is_ours else f"{type(error).__name__}: {error}"
        _report("FAILED", "red", f"{check.name}: {fault}")
        if not (is_ours or fault in known_faults or show_from_users_code(error)):
            traceback.print_exc()
        known_faults.add(fault)
        return False
    return True


def _report(verdict: str, colour: str, text: str) -> None:
    click.echo(f"{click.style(verdict, fg=colour)}  {printable(text)}")
