"""``entity-gym check``"""

from itertools import chain
from typing import Any

import click

from entity_gym.cli._options import Command, backend_option, env_options
from entity_gym.cli._tracebacks import short_tracebacks
from entity_gym.registry._internal import recipe_for
from entity_gym.testing._internal import DEFAULT_MAX_STEPS, run_backend_checks, run_env_checks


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
@short_tracebacks()
def check(
    name: str, kwargs: dict[str, Any], seed: int | None, backend: str | None, max_steps: int
) -> None:
    """Check that an environment keeps the rules.

    It plays random episodes, validates each observation, and makes sure that one seed gives one
    game.
    """
    recipe = recipe_for(name, backend, kwargs)
    checks = run_env_checks(recipe, seed or 0, max_steps, determinism=True)
    if recipe.backend != "python":
        checks = chain(run_backend_checks(recipe.vectorize, seed or 0, max_steps), checks)
    for passed in checks:
        click.echo(f"{click.style('ok', fg='green')}  {passed}")
    click.secho(f"{name} passed all checks.", bold=True)
