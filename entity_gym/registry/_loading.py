"""Load a class or function from `package.module:Name` or `file.py:Name`."""

import importlib
import importlib.util
import inspect
import sys
from collections.abc import Callable
from functools import cache
from hashlib import sha1
from pathlib import Path
from types import ModuleType
from typing import Any

from entity_gym._util import is_users
from entity_gym.errors import InvalidArgument
from entity_gym.registry._siblings import claim_siblings

Factory = Callable[..., Any]

#: A name that starts with one of these and a colon is that library's name for an environment.
GUEST_LIBRARIES = ("gymnasium", "pettingzoo")


def suggest(name: str, known: list[str]) -> str:
    from difflib import get_close_matches

    by_folded = {each.casefold(): each for each in known}
    close = get_close_matches(name.casefold(), by_folded, n=1)
    return f'did you mean "{by_folded[close[0]]}"?' if close else f"the choices are {known}"


def is_guest(source: str) -> bool:
    library, colon, _ = source.partition(":")
    return bool(colon) and library in GUEST_LIBRARIES


def is_native(source: str) -> bool:
    """Whether `source` is the path of a C file or of a shared library."""
    return source.endswith((".c", ".so", ".dylib", ".dll")) and ".py:" not in source


def absolute(source: str) -> str:
    """`source` with its file path made absolute. Any other name is returned unchanged."""
    if is_guest(source):
        return source
    if is_native(source):
        return str(Path(source).expanduser().resolve())
    module_or_file, _, attribute = source.rpartition(":")
    return (
        f"{Path(module_or_file).expanduser().resolve()}:{attribute}"
        if module_or_file.endswith(".py")
        else source
    )


def load(source: Factory | str) -> Factory:
    if not isinstance(source, str):
        return source
    module_or_file, _, attribute = source.rpartition(":")
    found: Any = (
        _import_file(Path(module_or_file))
        if module_or_file.endswith(".py")
        else _import_module(module_or_file)
    )
    for part in attribute.split("."):
        if not hasattr(found, part):
            classes = [name for name, value in vars(found).items() if _is_concrete(value)]
            raise InvalidArgument(f'"{module_or_file}" has no "{part}"; {suggest(part, classes)}')
        found = getattr(found, part)
    if not callable(found):
        raise InvalidArgument(f'"{source}" must be a class or a function, got {found!r}')
    return found  # type: ignore[no-any-return]


def classes_in(file: str) -> list[str]:
    """The environments that a Python file defines, if there is such a file."""
    if not Path(file).expanduser().is_file():
        return []
    module = _import_file(Path(file))
    found = vars(module).items()
    return [name for name, cls in found if _is_concrete(cls) and cls.__module__ == module.__name__]


def _is_concrete(value: Any) -> bool:
    return inspect.isclass(value) and hasattr(value, "act") and not inspect.isabstract(value)


def _import_module(name: str) -> ModuleType:
    if not name or name.startswith("."):
        raise InvalidArgument(f'expected "package.module:Class" or "file.py:Class", got "{name}:"')
    if "." not in name:
        _claim_for_module(name)
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if f"{name}.".startswith(f"{error.name}."):
            raise InvalidArgument(
                f'there is no module "{name}"; for a file, write "{name}.py:Class"'
            ) from None
        raise


@cache
def _claim_for_module(name: str) -> None:
    """`game:Class` needs the modules beside it just as `game.py:Class` does."""
    found = sys.modules[name].__spec__ if name in sys.modules else importlib.util.find_spec(name)
    if found and found.origin and not found.submodule_search_locations and is_users(found.origin):
        claim_siblings(Path(found.origin).resolve())


def _import_file(path: Path) -> ModuleType:
    path = path.expanduser().resolve()
    name = f"_entity_gym_file_{sha1(bytes(path)).hexdigest()[:8]}_{path.stem.replace('.', '_')}"
    if name in sys.modules:
        return sys.modules[name]
    spec = importlib.util.spec_from_file_location(name, path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise InvalidArgument(f'there is no file "{path}"')
    claim_siblings(path)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module
