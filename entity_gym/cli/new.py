"""``entity-gym new``"""

import ast
import builtins
import keyword
import re
import sys
from importlib.resources import files

import click

from entity_gym.cli._options import Command, backend_choice
from entity_gym.errors import InvalidArgument
from entity_gym.registry._internal import CUDA

_PLACEHOLDER = "__NAME__"
# A file of such a name would be imported in place of the real module.
_TAKEN_MODULES = {*sys.stdlib_module_names, "entity_gym", "numpy", "torch", "click"}


@click.command(cls=Command)
@click.argument("name")
@click.option(
    "--backend",
    type=backend_choice,
    default="python",
    show_default=True,
    help="A class for one game, arrays for all games, or a C file, which cuda also runs.",
)
def new(name: str, backend: str) -> None:
    """Write a small game called NAME, to start from.

    The file goes into this folder, and never replaces another.
    """
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_ -]*", name):
        raise InvalidArgument(f'NAME needs letters and digits, such as "CoinHunt", got "{name}"')
    words = re.findall(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z0-9]+", name)
    class_name = "".join(word[0].upper() + word[1:] for word in words)
    option = f" --backend {CUDA}" * (backend == CUDA)
    backend = "c" if backend == CUDA else backend
    stem, suffix = "_".join(words).lower(), "c" if backend == "c" else "py"
    template = (files(__package__) / "starters" / f"{backend}.{suffix}.template").read_text()
    if suffix == "py" and (stem in _TAKEN_MODULES or _is_taken(class_name, template)):
        raise InvalidArgument(f'"{name}" would hide a name that the game needs; choose another')
    path = f"{stem}.{suffix}"
    try:
        with open(path, "x", encoding="utf-8") as file:
            file.write(template.replace(_PLACEHOLDER, class_name))
    except OSError as error:
        raise click.ClickException(f"cannot write {path}: {error.strerror}") from None
    env = path if backend == "c" else f"{path}:{class_name}"
    click.echo(f"Wrote {path}. Next:")
    for command in (f"check --env {env}", f"play --env {env}", f"train --env {env} --out run"):
        click.echo(f"  entity-gym {command}{option}")


def _is_taken(class_name: str, template: str) -> bool:
    in_code = {node.id for node in ast.walk(ast.parse(template)) if isinstance(node, ast.Name)}
    return class_name in in_code or keyword.iskeyword(class_name) or hasattr(builtins, class_name)
