"""A C game under one configuration, as its `setup` describes it on the host."""

import shutil
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from entity_gym.device._needs import require_only_what_a_gpu_has
from entity_gym.device._shared import SharedImage
from entity_gym.errors import InvalidArgument
from entity_gym.native import NativeEnv
from entity_gym.native._internal import Description, Handle, build_of, cached, portable_builds
from entity_gym.registry._internal import Recipe

# A kernel has only the C code, so it would play another game than a class that changes these.
_RULE_METHODS = ("reset", "act", "send", "recv", "reset_where", "obs_space", "action_space")


class Game:
    """Refuses a game that cannot run on a GPU. `library` must come from `compile_library`."""

    def __init__(self, name: str, library: Path, config: Mapping[str, Any]) -> None:
        self.name, self.config = name, config
        if (build := build_of(library)) is None:
            raise InvalidArgument(
                f'"{name}" is a compiled library, but a kernel is built from the source; give the '
                "game's .c file, or the result of compile_library"
            )
        self.build = build
        require_only_what_a_gpu_has(build, "play")
        twin = cached(f"{library.stem}-twin.so", lambda path: shutil.copy(library, path))
        with (
            closing(Handle(library, config, 0, 1)) as handle,
            closing(Handle(twin, config, 0, 1)) as second_handle,
        ):
            self.description = Description(handle, config)
            self.shared = SharedImage(handle, second_handle, name)

    @classmethod
    def of(cls, recipe: Recipe) -> "Game":
        """The recipe's factory picks the source and the keys, so it builds one game on the host."""
        with portable_builds(), recipe.vectorize(1, seed=0) as vec:
            if not isinstance(vec, NativeEnv):
                raise InvalidArgument(f'"{recipe.name}" must give a NativeEnv, got {vec!r}')
            for method in _RULE_METHODS:
                if getattr(type(vec), method) is not getattr(NativeEnv, method):
                    raise InvalidArgument(
                        f"{type(vec).__name__} overrides {method} in Python, which a device "
                        "cannot run; move that code into the C file"
                    )
            handle = vec._entity_gym.backend.handle
            return cls(Path(recipe.name).name, handle.path, handle.config)
