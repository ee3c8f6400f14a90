"""``entity-gym list``"""

import inspect
import json

import click

from entity_gym._util import printable
from entity_gym.cli._options import Command
from entity_gym.registry._internal import all_entries, by_backend, factory_of, own_parameters
from entity_gym.rendering._internal import say


@click.command("list", cls=Command)
def list_envs() -> None:
    """Describe the registered environments and their arguments."""
    for name, entry in all_entries().items():
        say(name, bold=True)
        try:
            sources = by_backend(entry)
            backend, source = next(iter(sources.items()))
            factory = factory_of(source)
            parameters = own_parameters(factory, backend)
        except Exception as error:  # One broken plugin must not hide the others.
            click.echo(f"  Cannot be loaded: {error!r}")
            continue
        summary = (factory.__doc__ or "No description.").strip().split("\n\n")[0]
        arguments = [text for parameter in parameters if (text := _describe(parameter))]
        for paragraph in (
            summary,
            f"Arguments: {', '.join(arguments)}" if arguments else "",
            f"Backends: {', '.join(sources)}" if list(sources) != ["python"] else "",
        ):
            if paragraph:
                click.echo(click.wrap_text(printable(" ".join(paragraph.split())), 80, "  ", "  "))


def _describe(parameter: inspect.Parameter) -> str | None:
    """A parameter as `name=default`, or None if its default is not a simple JSON value."""
    if parameter.default is parameter.empty:
        return parameter.name
    if isinstance(parameter.default, int | float | str | None):
        return f"{parameter.name}={json.dumps(parameter.default)}"
    return None
