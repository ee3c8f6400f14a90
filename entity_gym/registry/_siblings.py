"""Make a game's file import the modules beside it, whatever the current folder holds."""

import ast
import sys
import warnings
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path

from entity_gym._util import is_users
from entity_gym.errors import InvalidArgument

# The folder that each name is imported from. `sys.path` cannot do this: a folder at its front would
# hide modules that the game never asked for, and one at its end loses to the current folder.
_folders: dict[str, Path] = {}


class _Finder:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return _spec_in(_folders[name], name) if name in _folders else None


def claim_siblings(file: Path) -> None:
    """Call it before the file runs. It also covers imports inside functions, and those of the
    modules that are imported."""
    folder, names, files = file.parent, set(), [file]
    for importer in files:
        for name in _imports_of(importer):
            # A file called as the package that it wraps does not mean itself.
            if name not in names and name != importer.stem and (found := _files_of(folder, name)):
                _require_unclaimed(name, file)
                names.add(name)
                files += found
    _folders.update(dict.fromkeys(names, folder))
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
    if str(folder) not in sys.path:
        sys.path.append(str(folder))  # For names that are computed.


def _imports_of(file: Path) -> Iterator[str]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(file.read_bytes())
    except (OSError, SyntaxError, ValueError):  # Importing the file will report it.
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]


def _spec_in(folder: Path, name: str) -> ModuleSpec | None:
    spec = PathFinder.find_spec(name, [str(folder)])
    if spec and spec.submodule_search_locations:
        spec.submodule_search_locations = [str(folder / name)]  # Or it would follow `sys.path`.
    return spec


def _files_of(folder: Path, name: str) -> list[Path]:
    """Those of the module `name` in the folder. None if the name means a library."""
    loaded = getattr(sys.modules.get(name), "__file__", None)
    is_library = name in sys.stdlib_module_names or (loaded and not is_users(loaded))
    if is_library or name == "__main__" or not (spec := _spec_in(folder, name)):
        return []
    if spec.origin and not spec.submodule_search_locations:
        return [Path(spec.origin)]
    # As in Python, a folder without `__init__.py` gives way to any real module of its name.
    if not spec.origin and (loaded or (name not in sys.modules and _is_real_module(name))):
        return []
    return sorted((folder / name).rglob("*.py"))


def _is_real_module(name: str) -> bool:
    return bool((spec := find_spec(name)) and spec.origin)


def _require_unclaimed(name: str, file: Path) -> None:
    module = sys.modules.get(name)
    places = list(getattr(module, "__path__", ())) or [getattr(module, "__file__", None)]
    other = Path(places[0]).parent.resolve() if places[0] else _folders.get(name, file.parent)
    if other != file.parent:
        raise InvalidArgument(
            f'"{file}" imports the module "{name}" beside it, but this process already uses the '
            f'"{name}" in "{other}"; rename one of them, or run the two in separate processes'
        )
