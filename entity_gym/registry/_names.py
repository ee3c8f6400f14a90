"""Find environments by name, and build them."""

import os
import re
from typing import Any

from entity_gym.env import Environment, VecEnv
from entity_gym.errors import InvalidArgument
from entity_gym.registry._foreign import require_size
from entity_gym.registry._loading import Factory, absolute, classes_in, is_native, suggest
from entity_gym.registry._recipe import BACKENDS, CUDA, Recipe, backend_of

__all__ = ["backends_of", "make", "make_vec", "register", "registered_names"]

_ENTRY_POINT_GROUP = "entity_gym.envs"

_EXAMPLES = (
    "MoveToOrigin",
    "CherryPick",
    "PickMatchingBalls",
    "Minefield",
    "MultiSnake",
    "MultiArmedBandit",
    "NotHotdog",
    "Xor",
    "Count",
    "FloorIsLava",
    "MineSweeper",
    "RockPaperScissors",
    "TreasureHunt",
    "ReachTarget",
    "SnakeDuel",
    "Skirmish",
    "Recall",
)

_VECTORIZED_EXAMPLES: dict[str, dict[str, str]] = {
    "numpy": {
        "Minefield": "entity_gym.examples.batched:Minefield",
        "MultiSnake": "entity_gym.examples.batched:MultiSnake",
        "MineSweeper": "entity_gym.examples.batched:MineSweeper",
    },
    "c": {
        "MineSweeper": "entity_gym.examples.native:MineSweeper",
        "MultiSnake": "entity_gym.examples.native:MultiSnake",
        "DroneArena": "entity_gym.examples.native:DroneArena",
        "Skirmish": "entity_gym.examples.native:Skirmish",
    },
}

# In place of the backend of a factory that has not been imported yet.
_UNKNOWN = "unknown"

# Name to backend to factory. A string is imported when it is needed.
_registry: dict[str, dict[str, Factory | str]] = {
    name: {"python": f"entity_gym.examples:{name}"} for name in _EXAMPLES
}
for _backend, _sources in _VECTORIZED_EXAMPLES.items():
    for _name, _source in _sources.items():
        _registry.setdefault(_name, {})[_backend] = _source


def register(
    name: str,
    factory: Factory | str | os.PathLike[str],
    *,
    replace: bool = False,
    backend: str | None = None,
) -> None:
    """Make an environment known to :func:`make`, :func:`make_vec` and the commands.

    :param factory: A class or function that builds the environment from keyword arguments, or
        where to find one: ``package.module:Class`` or ``file.py:Class``. It may also be a subclass
        of ``BatchEnv`` or ``NativeEnv``, or the path of a C file or shared library.
    :param replace: Allow a name that is already registered. Without ``backend``, all its backends
        are forgotten, since they may no longer be the same game.
    :param backend: Add the factory to the name as ``"python"``, ``"numpy"`` or ``"c"``. The last
        two are called with ``num_envs``, the keywords of a vectorizer, and ``first_id``.
    """
    if not isinstance(name, str) or not name or ":" in name or is_native(name):
        raise InvalidArgument(f"a name must be a string without a colon or a suffix, got {name!r}")
    factory = os.fspath(factory) if isinstance(factory, os.PathLike) else factory
    if not (_is_import_path(factory) if isinstance(factory, str) else callable(factory)):
        raise InvalidArgument(
            f'expected a class, a function, "module:Class" or "file.c", got {factory!r}'
        )
    if backend is not None and backend not in BACKENDS:
        raise InvalidArgument(f"backend must be one of {list(BACKENDS)}, got {backend!r}")
    known = _registry.get(name, {})
    if backend is not None:
        known = by_backend(all_entries().get(name, {}))
    rivals = [source for kind, source in known.items() if backend in (None, kind)]
    if factory in rivals and not replace:
        return
    if rivals and not replace:
        raise InvalidArgument(f'"{name}" is already registered; pass replace=True to replace it')
    _registry[name] = {_UNKNOWN: factory} if backend is None else {**known, backend: factory}


def registered_names() -> list[str]:
    """The examples, then the names from :func:`register` and from installed packages."""
    return list(all_entries())


def backends_of(name: str | Factory) -> list[str]:
    """The backends that :func:`make_vec` has for an environment, slowest first.

    An environment with ``"c"`` can also run on ``"cuda"``, which is not listed.
    """
    return list(_sources_of(name))


def make(name: str | Factory, /, **kwargs: Any) -> Environment:
    """Build an environment. If it has only vectorized backends, a batch of one is wrapped.

    :param name: A registered name in any letter case, ``package.module:Class``,
        ``file.py:Class``, the path of a C file or shared library, ``gymnasium:ID`` or
        ``pettingzoo:MODULE``; or a class or a function itself. An environment of Gymnasium or
        PettingZoo is wrapped with ``structured=True``.
    :param kwargs: The arguments of its constructor.
    """
    return recipe_for(name, None, kwargs)()


def make_vec(
    name: str | Factory,
    /,
    num_envs: int,
    *,
    processes: int = 0,
    backend: str | None = None,
    seed: int | None = None,
    autoreset: bool = True,
    strict: bool = False,
    **kwargs: Any,
) -> VecEnv:
    """Build ``num_envs`` environments behind one :class:`~entity_gym.env.VecEnv`.

    :param name: As for :func:`make`.
    :param processes: The number of worker processes; 0 runs the environments in this one.
    :param backend: ``"python"``, ``"numpy"`` or ``"c"``. The default is ``"python"``, or the
        next that the environment has. ``"cuda"`` runs the C backend on a GPU, and takes the
        arguments of :class:`~entity_gym.device.DeviceEnv` too.
    :param kwargs: The arguments of the environment's constructor. ``seed``, ``autoreset`` and
        ``strict`` go to the vectorizer.
    """
    recipe = recipe_for(name, backend, kwargs)
    vec = recipe.vectorize(num_envs, processes, seed=seed, autoreset=autoreset, strict=strict)
    return require_size(recipe.name, vec, num_envs) if recipe.backend == "python" else vec


def recipe_for(name: str | Factory, backend: str | None, kwargs: dict[str, Any]) -> Recipe:
    sources = _sources_of(name)
    if not isinstance(name, str):
        name = str(getattr(name, "__name__", name))
    backend = next(iter(sources)) if backend is None else backend
    written_in = "c" if backend == CUDA else backend
    if written_in not in sources:
        reason = ", which a GPU needs" * (backend == CUDA)
        raise InvalidArgument(
            f'"{name}" has no backend "{written_in}"{reason}; it has {list(sources)}'
        )
    source = sources[written_in]
    recipe = Recipe(name, backend, absolute(source) if isinstance(source, str) else source, kwargs)
    recipe.check_arguments()
    return recipe


def all_entries() -> dict[str, dict[str, Factory | str]]:
    from importlib.metadata import entry_points  # Slow to import, and seldom needed.

    entries = dict(_registry)
    for point in entry_points(group=_ENTRY_POINT_GROUP):
        entries.setdefault(point.name, {_UNKNOWN: f"{point.module}:{point.attr}"})
    return entries


def _is_import_path(name: str) -> bool:
    return ":" in name or is_native(name)


def by_backend(entry: dict[str, Factory | str]) -> dict[str, Factory | str]:
    """A registry entry's factories, slowest first. It imports any whose backend is unknown."""
    sources = {backend_of(s) if kind == _UNKNOWN else kind: s for kind, s in entry.items()}
    return {backend: sources[backend] for backend in BACKENDS if backend in sources}


def _sources_of(name: str | Factory) -> dict[str, Factory | str]:
    return by_backend(_entry_of(name))


def _entry_of(name: str | Factory) -> dict[str, Factory | str]:
    if callable(name):
        return {_UNKNOWN: name}
    if not isinstance(name, str):
        raise InvalidArgument(
            f"expected the name of an environment, or a class or a function; got {name!r}"
        )
    if _is_import_path(name):
        return {_UNKNOWN: name}
    if name in _registry:
        return _registry[name]
    entries = all_entries()
    matches = [known for known in entries if known.casefold() == name.strip().casefold()]
    if name in entries or len(matches) == 1:
        return entries[name if name in entries else matches[0]]
    if name.endswith(".py"):
        choices = [f'"{name}:{each}"' for each in classes_in(name) or ["MyEnvironment"]]
        raise InvalidArgument(f"name the class too: {' or '.join(choices)}")
    version = re.search(r"([-_])v\d+$", name)
    if version and not any(known.startswith(name[: version.start()]) for known in entries):
        library = "gymnasium" if version[1] == "-" else "pettingzoo"
        raise InvalidArgument(f'unknown environment "{name}"; did you mean "{library}:{name}"?')
    raise InvalidArgument(f'unknown environment "{name}"; {suggest(name, list(entries))}')
