"""Make a game's file import the modules beside it, whatever the current folder holds."""

import ast
import sys
import warnings
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path
from pkgutil import iter_modules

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
    """Call it before the file runs."""
    folder, names = file.parent, _siblings_of(file)
    needed_by_script = _folders_for_script() if names else {}
    for name in sorted(names):
        other = _folder_in_use(name) or needed_by_script.get(name, folder)
        if other != folder:
            raise InvalidArgument(
                f'"{file}" imports the module "{name}" beside it, but this process already uses '
                f'the "{name}" in "{other}"; rename one of them, or run the two in separate '
                "processes"
            )
    _folders.update(dict.fromkeys(names, folder))
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
    if str(folder) not in sys.path:
        sys.path.append(str(folder))  # For modules that a library imports, as `pickle` does.


def _folders_for_script() -> dict[str, Path]:
    """The main script may import a module of its own later, and must not get a game's instead."""
    script = getattr(sys.modules["__main__"], "__file__", None)
    if not script or not is_users(script):
        return {}
    file = Path(script).resolve()
    return dict.fromkeys(_siblings_of(file), file.parent)


def _siblings_of(file: Path) -> set[str]:
    """The modules beside the file that it may import: also in functions, and through each other."""
    names, files = set(), [file]
    for importer in files:
        for name in _imports_of(importer, file.parent):
            # A file called as the package that it wraps does not mean itself.
            is_new = name not in names and name != importer.stem
            if is_new and (found := _files_of(file.parent, name)):
                names.add(name)
                files += found
    return names


def _imports_of(file: Path, folder: Path) -> Iterator[str]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(file.read_bytes())
    except (OSError, SyntaxError, ValueError):  # Importing the file will report it.
        return
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=aliases):
                yield from (alias.name.partition(".")[0] for alias in aliases)
            case ast.ImportFrom(module=str(name), level=0):
                yield name.partition(".")[0]
            case ast.Call(
                func=ast.Name(id=called) | ast.Attribute(attr=called), args=[argument, *_]
            ) if called in ("import_module", "__import__"):
                if isinstance(argument, ast.Constant):
                    yield str(argument.value).partition(".")[0]
                else:  # A computed name may be any of them.
                    yield from (module.name for module in iter_modules([str(folder)]))


def _spec_in(folder: Path, name: str) -> ModuleSpec | None:
    spec = PathFinder.find_spec(name, [str(folder)])
    if spec and spec.submodule_search_locations:
        spec.submodule_search_locations = [str(folder / name)]  # Or it would follow `sys.path`.
    return spec


def _files_of(folder: Path, name: str) -> list[Path]:
    """Those of the module `name` in the folder. None if the name means a library."""
    loaded = getattr(sys.modules.get(name), "__file__", None)
    is_library = name in sys.stdlib_module_names or (loaded and not is_users(loaded))
    if is_library or name in ("", "__main__") or not (spec := _spec_in(folder, name)):
        return []
    if spec.origin and not spec.submodule_search_locations:
        return [Path(spec.origin)]
    # As in Python, a folder without `__init__.py` gives way to any real module of its name.
    if not spec.origin and (loaded or (name not in sys.modules and _is_real_module(name))):
        return []
    return sorted((folder / name).rglob("*.py"))


def _is_real_module(name: str) -> bool:
    return bool((spec := find_spec(name)) and spec.origin)


def _folder_in_use(name: str) -> Path | None:
    module = sys.modules.get(name)
    places = list(getattr(module, "__path__", ())) or [getattr(module, "__file__", None)]
    return Path(places[0]).parent.resolve() if places[0] else _folders.get(name)
