"""Print lines that hold users' text."""

from typing import Any

import click

from entity_gym._util import printable


def say(*lines: str, **style: Any) -> None:
    """Print each on one line, with its control characters escaped. `style` is for `click.secho`."""
    click.secho("\n".join(map(printable, lines)), **style)


def warn(message: object) -> None:
    say(*f"Warning: {message}".split("\n"), fg="yellow", err=True)
