"""What the environments of both libraries share: how they are built, seeded, drawn and closed."""

import pkgutil
import sys
from collections.abc import Callable
from difflib import get_close_matches
from importlib import import_module
from types import ModuleType
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from entity_gym.env import Environment
from entity_gym.env._internal import shortened
from entity_gym.errors import InvalidArgument


class Guest(Environment):
    """Holds another library's environment, which takes its seed in `reset`."""

    def __init__(self, env: Any) -> None:
        self._env = env
        self._seeded = False
        self._next_seed: int | None = None

    @property
    def _entity_gym_name(self) -> str:
        game = self._env.unwrapped
        return str(getattr(getattr(game, "spec", None), "id", None) or type(game).__name__)

    def reseed(self, seed: int) -> None:
        super().reseed(seed)
        self._seeded, self._next_seed = True, int(shortened(seed))

    def render(self, **kwargs: Any) -> NDArray[np.uint8]:
        if getattr(self._env, "render_mode", None) != "rgb_array":
            raise NotImplementedError('the wrapped environment lacks render_mode="rgb_array"')
        image = np.asarray(self._env.render())
        if image.dtype.kind == "f" and image.max() <= 1:  # As MinAtar gives it.
            image = (image * 255).round()
        return np.asarray(image, np.uint8)

    def close(self) -> None:
        self._env.close()

    def _take_seed(self) -> int | None:
        """The seed for this reset, or None to go on with the environment's stream."""
        seed = self._next_seed if self._seeded else self.rng.getrandbits(32)
        self._seeded, self._next_seed = True, None
        return seed


def build(name: str, create: Callable[..., Any], /, **kwargs: Any) -> Any:
    """Call a library's factory. It passes keywords on, so only the call shows which are wrong."""
    try:
        return create(**kwargs)
    except (TypeError, gymnasium.error.Error) as error:
        if isinstance(error, TypeError) and "keyword argument" not in str(error):
            raise
        raise InvalidArgument(f'"{name}" cannot be built: {error}') from error


def import_named(name: str, module: str) -> ModuleType:
    """Import the `module` that is part of an environment's `name`."""
    if module.endswith(".py") or not all(map(str.isidentifier, module.split("."))):
        raise InvalidArgument(
            f'"{name}" needs the name of a module, got "{module}"; for a function in a file, '
            'write just "file.py:function"'
        )
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise InvalidArgument(f'"{name}" needs a package that is missing: {error}') from error
        parent, _, missing = str(error.name).rpartition(".")
    # PettingZoo's modules have versions in their names, and releases drop the old ones.
    others = pkgutil.iter_modules(getattr(sys.modules.get(parent), "__path__", []))
    advice = "is its package installed?"
    for close in get_close_matches(missing, [each.name for each in others], n=1):
        meant = name.replace(f"{parent}.{missing}", f"{parent}.{close}")
        advice = f'did you mean "{meant}"?'
    raise InvalidArgument(f'there is no module "{module}"; {advice}')
