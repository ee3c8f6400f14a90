"""Print lines that hold users' text."""

from collections.abc import Iterable
from typing import Any

import click

from entity_gym._util import printable
from entity_gym.rendering._palette import COLOURS, Colour

# The terminal's own colours, since they suit its background.
_TERMINAL_COLOURS = {
    COLOURS["red"]: "red",
    COLOURS["blue"]: "cyan",
    COLOURS["yellow"]: "yellow",
    COLOURS["green"]: "green",
    COLOURS["purple"]: "magenta",
    COLOURS["orange"]: "bright_red",
    COLOURS["pink"]: "bright_magenta",
}


class _Coloured(str):
    """A line whose only control characters are its colours."""


def coloured(pieces: Iterable[tuple[str, Colour | None]]) -> str:
    """One line for `say`. Colours that a terminal lacks are left out."""
    texts = []
    for text, colour in pieces:
        name = _TERMINAL_COLOURS.get(colour) if colour else None
        word = printable(text.rstrip(" "))
        texts += [click.style(word, fg=name) if name else word, text[len(text.rstrip(" ")) :]]
    return _Coloured("".join(texts).rstrip())


def say(*lines: str, **style: Any) -> None:
    """Print each on one line, with its control characters escaped. `style` is for `click.secho`."""
    safe = (line if isinstance(line, _Coloured) else printable(line) for line in lines)
    click.secho("\n".join(safe), **style)


def warn(message: object) -> None:
    say(*f"Warning: {message}".split("\n"), fg="yellow", err=True)
