"""A game's kernels in the cache: PTX for a GPU, or a library for the CPU.

The name of the PTX depends on no compiler, so a machine that has none finds what another one built.
"""

import shutil
from functools import partial
from pathlib import Path

from entity_gym.device import _ptx
from entity_gym.device._compilers import warn_if_clang_plays_other_games
from entity_gym.device._game import Game
from entity_gym.device._layout import KernelLayout
from entity_gym.device._needs import require_only_what_a_gpu_has
from entity_gym.native import compile_library
from entity_gym.native._internal import Build, cached, digest_of


def kernel_file(game: Game, layout: KernelLayout, module: str, device_type: str) -> Path:
    """The file that holds one module of a game's kernels: "play" or "render"."""
    build, macros = game.build, [*layout.macros(), f"-DEG__MODULE_{module.upper()}"]
    require_only_what_a_gpu_has(build, module)
    if device_type == "cpu":
        # The library's name stands for the host's compiler.
        name = _name(build, [build.library.name, *macros])
        return cached(f"{name}.so", partial(_compile_loop, build, macros))
    name = _name(build, [*_ptx.OPTIONS, *macros])
    kernel = cached(f"{name}.ptx", partial(_ptx.compile_ptx, build, macros))
    if module == "play":
        warn_if_clang_plays_other_games(game)
    return kernel


def _name(build: Build, options: list[str]) -> str:
    key = digest_of(each.encode() for each in (build.portable_key(), *options))
    return f"{build.source.stem}-{key}"


def _compile_loop(build: Build, macros: list[str], output: Path) -> None:
    # The host's library has already shown the game's warnings.
    shutil.copy(compile_library(build.source, flags=[*build.flags, *macros, "-w"]), output)
