"""Keep old pickles loading. A pickle names each class by the private module that defined it."""

import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

#: A module of an earlier release, and the module that has its contents now.
_MODULES = {
    "_agents": "_play.agents",
    "_prompts": "_play.prompts",
    "_recipe": "registry._recipe",
    "adapters._from_gymnasium": "adapters.gymnasium._from_env",
    "adapters._keep_rules": "adapters.padding._keep_rules",
    "adapters._padded_actions": "adapters.padding._actions",
    "adapters._sb3_extractor": "adapters.sb3._extractor",
    "adapters._sb3_policy": "adapters.sb3._policy",
    "adapters._sb3_spaces": "adapters.sb3._spaces",
    "adapters._sequence_spaces": "adapters.gymnasium._sequence_spaces",
    "adapters._slots": "adapters.padding._placing",
    "adapters._tensors": "adapters.torch._tensors",
    "adapters._to_gymnasium": "adapters.gymnasium._to_env",
    "adapters._to_gymnasium_vector": "adapters.gymnasium._to_vector",
    "adapters._to_pettingzoo": "adapters.pettingzoo._parallel_env",
    "adapters._to_sb3": "adapters.sb3._vec_env",
    "adapters._trace_dataset": "adapters.torch._trace_dataset",
    "env._action_checks": "env._vec_obs.action_checks",
    "env._batch_actors": "env.batch_env._actors",
    "env._batch_entities": "env.batch_env._entities",
    "env._batch_random": "env.batch_env._random",
    "env._batch_scene": "env.batch_env._observations",
    "env._batch_state": "env.batch_env._state",
    "env._batch_types": "env.batch_env._types",
    "env._batching": "env._convert.batching",
    "env._checks": "env._observation.checks",
    "env._filter": "env._observation.filter",
    "env._lean_env_list": "env.env_list",
    "env._mask_batching": "env._convert.mask_batching",
    "env._metric": "env._vec_obs.metric",
    "env._random_actions": "env._vec_obs.random_play",
    "env._shard_host": "env._workers.host",
    "env._single_decoding": "env._convert.single_decoding",
    "env._single_game": "registry._single_game",
    "env._vec_masks": "env._vec_obs.masks",
    "env._worker_pool": "env._workers.pool",
    "learn._network": "learn._attention",
    "learn._tokens": "learn._reading",
    "serialization._chunks": "serialization._load.chunks",
    "serialization._episodes": "serialization._load.episodes",
    "serialization._frames": "serialization._load.frames",
    "serialization._header": "serialization._format.header",
    "serialization._ledger": "serialization._load.ledger",
    "serialization._merged": "serialization._load.merged",
    "serialization._minibatches": "serialization._load.minibatching",
    "serialization._reader": "serialization._load.reader",
    "serialization._recorder": "serialization._record.recorder",
    "serialization._recording_env": "serialization._record.recording_env",
    "serialization._sample": "serialization._format.sample",
    "serialization._source": "serialization._load.source",
    "serialization._version2": "serialization._format.version2",
}
#: The exceptions: things that have another name now, or that went to another module.
_NAMES = {
    "_agents.Seat": "_play.agents.PlayerView",
    "env._batch_scene.SceneReader": "env.batch_env._observations.ObservationReader",
    "env._lean_env_list.LeanEnvList": "env.env_list.EnvList",
    "learn._tokens.Tokenizer": "learn._reading.RaggedReader",
}


def register_old_modules() -> None:
    """Add an empty stand-in for each old module. It imports nothing until pickle asks it."""
    for old in _MODULES:
        stand_in = ModuleType(f"entity_gym.{old}")
        vars(stand_in)["__getattr__"] = partial(_find, old)
        sys.modules.setdefault(stand_in.__name__, stand_in)


def renaming_attributes(**new_names: str) -> Callable[[Any, dict[str, Any]], None]:
    """A `__setstate__` for a class whose old pickles have other names for some attributes."""

    def set_state(instance: Any, state: dict[str, Any]) -> None:
        vars(instance).update({new_names.get(name, name): each for name, each in state.items()})

    return set_state


def _find(old: str, name: str) -> Any:
    # Tools such as `inspect` ask every module for `__file__`, which must not import an extra.
    if name.startswith("__"):
        raise AttributeError(name)
    module, _, new_name = _NAMES.get(f"{old}.{name}", f"{_MODULES[old]}.{name}").rpartition(".")
    return getattr(import_module(f"entity_gym.{module}"), new_name)
