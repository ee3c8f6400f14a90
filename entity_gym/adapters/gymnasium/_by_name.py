"""Find `gymnasium:ID`, also in a package that has not been imported yet."""

import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from difflib import get_close_matches
from functools import partial
from importlib.metadata import entry_points
from typing import Any

import gymnasium

from entity_gym.adapters._incoming import build, import_named
from entity_gym.errors import InvalidArgument

# By the first word of an id: modules that register it when imported, and have no entry point.
_MODULES = {"minigrid": "minigrid", "babyai": "minigrid", "ale": "ale_py"}
# Packages still declare these, though Gymnasium stopped loading them in 1.0.
_PLUGIN_GROUPS = ("gymnasium.envs", "gymnasium.envs.__root__")


def factory_named(name: str) -> Callable[..., Any]:
    """For `gymnasium:ID` or `gymnasium:module:ID`."""
    module, _, env_id = name.partition(":")[2].rpartition(":")
    if module:
        import_named(name, module)
    if not _is_registered(env_id):
        _register(name, env_id)
    if not _is_registered(env_id):
        advice = 'if a package registers it, install that and write "gymnasium:module:ID"'
        for close in get_close_matches(env_id, gymnasium.registry, n=1, cutoff=0.75):
            advice = f'did you mean "{name.removesuffix(env_id)}{close}"?'
        raise InvalidArgument(f'Gymnasium has no environment "{env_id}"; {advice}')
    return partial(build, name, partial(gymnasium.make, env_id))


def _is_registered(env_id: str) -> bool:
    """Without a version, an id means the latest."""
    known = gymnasium.registry
    return env_id in known or any(each.rpartition("-v")[0] == env_id for each in known)


def _register(name: str, env_id: str) -> None:
    word = re.split("[-/]", env_id)[0].casefold()
    if word in _MODULES:
        import_named(name, _MODULES[word])
        return
    plugins = [plugin for group in _PLUGIN_GROUPS for plugin in entry_points(group=group)]
    # Some take seconds to import, so the likely one comes first.
    for plugin in sorted(plugins, key=lambda each: word not in each.name.casefold()):
        # One that is broken or has run before must not spoil the search for another.
        with suppress(ImportError, AttributeError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if callable(register := plugin.load()):
                register()
        if _is_registered(env_id):
            return
