"""Find environments by name, and build them."""

import inspect
from dataclasses import dataclass
from typing import Any

from entity_gym._loading import Factory, absolute, load, suggest
from entity_gym.env import Environment, EnvList, ParallelEnvList, VecEnv
from entity_gym.env._arguments import at_least
from entity_gym.errors import InvalidArgument

__all__ = ["make", "make_vec", "register", "registered_names"]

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
)

# Name to backend to factory. A string is imported when it is needed.
_registry: dict[str, dict[str, Factory | str]] = {
    name: {"python": f"entity_gym.examples:{name}"} for name in _EXAMPLES
}


def register(name: str, factory: Factory | str, *, replace: bool = False) -> None:
    """Make an environment known to :func:`make`, :func:`make_vec` and the commands.

    :param factory: A class or function that builds the environment from keyword arguments, or
        where to find one: ``package.module:Class`` or ``file.py:Class``.
    :param replace: Allow a name that is already registered.
    """
    if not isinstance(name, str) or not name or ":" in name:
        raise InvalidArgument(f"a name must be a string without a colon, got {name!r}")
    if not (":" in factory if isinstance(factory, str) else callable(factory)):
        raise InvalidArgument(f'expected a class, a function or "module:Class", got {factory!r}')
    if not replace and _registry.get(name, {}).get("python", factory) != factory:
        raise InvalidArgument(f'"{name}" is already registered; pass replace=True to replace it')
    _registry[name] = {"python": factory}


def registered_names() -> list[str]:
    """The examples, then the names from :func:`register` and from installed packages."""
    return list(_entries())


def make(name: str, /, **kwargs: Any) -> Environment:
    """Build an environment.

    :param name: A registered name in any letter case, ``package.module:Class`` or
        ``file.py:Class``.
    :param kwargs: The arguments of its constructor.
    """
    return _Recipe.of(name, "python", kwargs)()


def make_vec(
    name: str,
    /,
    num_envs: int,
    *,
    processes: int = 0,
    backend: str = "python",
    seed: int | None = None,
    autoreset: bool = True,
    strict: bool = False,
    **kwargs: Any,
) -> VecEnv:
    """Build ``num_envs`` environments behind one :class:`~entity_gym.env.VecEnv`.

    :param name: As for :func:`make`.
    :param processes: The number of worker processes; 0 runs the environments in this one.
    :param backend: Which implementation of the environment to use.
    :param kwargs: The arguments of its constructor. ``seed``, ``autoreset`` and ``strict`` go to
        the vectorizer.
    """
    recipe = _Recipe.of(name, backend, kwargs)
    options: dict[str, Any] = {"seed": seed, "autoreset": autoreset, "strict": strict}
    if at_least(0, "processes", processes):
        return ParallelEnvList(recipe, num_envs, processes, **options)
    return EnvList(recipe, num_envs, **options)


@dataclass
class _Recipe:
    """Builds one environment. It holds where the factory is, so another process can load it."""

    name: str
    source: Factory | str
    kwargs: dict[str, Any]

    @classmethod
    def of(cls, name: str, backend: str, kwargs: dict[str, Any]) -> "_Recipe":
        backends = _backends_of(name)
        if backend not in backends:
            raise InvalidArgument(f'"{name}" has no backend "{backend}"; it has {list(backends)}')
        source = backends[backend]
        _check_arguments(name, load(source), kwargs)
        return cls(name, absolute(source) if isinstance(source, str) else source, kwargs)

    def __call__(self) -> Environment:
        env = load(self.source)(**self.kwargs)
        if not isinstance(env, Environment):
            raise InvalidArgument(f'"{self.name}" must give an Environment, got {env!r}')
        return env


def _entries() -> dict[str, dict[str, Factory | str]]:
    from importlib.metadata import entry_points  # Slow to import, and seldom needed.

    entries = dict(_registry)
    for point in entry_points(group=_ENTRY_POINT_GROUP):
        entries.setdefault(point.name, {"python": f"{point.module}:{point.attr}"})
    return entries


def _backends_of(name: str) -> dict[str, Factory | str]:
    if not isinstance(name, str):
        raise InvalidArgument(f"expected the name of an environment, got {name!r}")
    if ":" in name:
        return {"python": name}
    if name in _registry:
        return _registry[name]
    entries = _entries()
    matches = [known for known in entries if known.casefold() == name.strip().casefold()]
    if name in entries or len(matches) == 1:
        return entries[name if name in entries else matches[0]]
    if name.endswith(".py"):
        raise InvalidArgument(f'name the class too: "{name}:MyEnvironment"')
    raise InvalidArgument(f'unknown environment "{name}"; {suggest(name, list(entries))}')


def _check_arguments(name: str, factory: Factory, kwargs: dict[str, Any]) -> None:
    if inspect.isabstract(factory):
        missing = sorted(factory.__abstractmethods__)  # type: ignore[attr-defined]
        raise InvalidArgument(f'"{name}" lacks the methods {missing}')
    try:
        signature = inspect.signature(factory)
    except ValueError:  # A compiled class may have no signature.
        return
    try:
        signature.bind(**kwargs)
    except TypeError as error:
        raise InvalidArgument(
            f'"{name}" {str(error).replace("missing", "is missing")}; '
            f"its arguments are {list(signature.parameters)}"
        ) from None
