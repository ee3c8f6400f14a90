"""``entity-gym check``"""

from typing import Any

import click

from entity_gym.cli._options import Command, env_options
from entity_gym.registry import _Recipe
from entity_gym.testing._env_checks import DEFAULT_MAX_STEPS, run_env_checks


@click.command(cls=Command)
@env_options(required=True)
@click.option(
    "--max-steps",
    type=click.IntRange(min=1),
    default=DEFAULT_MAX_STEPS,
    show_default=True,
    help="Stop waiting for episodes to end after this many steps.",
)
def check(name: str, kwargs: dict[str, Any], seed: int | None, max_steps: int) -> None:
    """Run the conformance checks on an environment, seeded determinism included."""
    create_env = _Recipe.of(name, "python", kwargs)
    for passed in run_env_checks(create_env, seed or 0, max_steps, determinism=True):
        click.echo(f"{click.style('ok', fg='green')}  {passed}")
    click.secho(f"{name} passed all checks.", bold=True)
