"""Find `pettingzoo:MODULE`."""

import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from entity_gym.adapters._incoming import build, import_named
from entity_gym.errors import InvalidArgument

_FAMILIES = ("atari.", "butterfly.", "classic.", "sisl.")


@cache
def factory_named(name: str) -> Callable[..., Any]:
    """The module's `parallel_env` or, if its agents can only take turns, its `env`."""
    path = name.partition(":")[2]
    with warnings.catch_warnings():
        # PettingZoo's own modules advise whoever imports them to use its registry.
        warnings.filterwarnings("ignore", "The old environment creation API", DeprecationWarning)
        module = import_named(name, f"pettingzoo.{path}" if path.startswith(_FAMILIES) else path)
    for function in ("parallel_env", "env"):
        if callable(create := getattr(module, function, None)):
            return partial(build, name, create)
    raise InvalidArgument(
        f'the module "{path}" has no function "parallel_env" or "env"; name the module of one '
        'game, as in "pettingzoo:classic.tictactoe_v3"'
    )
