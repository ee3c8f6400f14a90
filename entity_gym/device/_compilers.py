"""Notice a game whose course depends on its compiler.

C leaves some things open, above all the order in which a call's arguments are computed. The host
usually has gcc and a GPU always has clang, so a line with two random draws can give them other
games. A build for the host with the GPU's clang shows that without a GPU.
"""

import os
import pickle
import subprocess
import sys
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path

from entity_gym.device._game import Game
from entity_gym.errors import NativeError
from entity_gym.native import NativeEnv
from entity_gym.native._internal import (
    DIALECT,
    INCLUDE,
    cache_folder,
    cached,
    run_compiler,
    sources_and_text_options,
    zig_folder,
)
from entity_gym.testing._internal import first_divergence, play_randomly

_GAMES, _MOST_STEPS, _MOST_SECONDS = 16, 300, 60


def warn_if_clang_plays_other_games(game: Game) -> None:
    name = f"{game.build.source.stem}-{game.build.portable_key()}-{game.description.digest.hex()}"
    if zig := zig_folder():
        cached(f"{name}.txt", partial(_compare, game, zig))
    report = cache_folder() / f"{name}.txt"
    if report.exists() and (divergence := report.read_text()):
        warnings.warn(
            f'a seed gives "{game.name}" other games on a GPU than on the C backend, since the two '
            f"compilers disagree {divergence}. The usual cause is two random draws in one "
            "statement, as in f(draw(), draw()), whose order C leaves open; give each its own",
            stacklevel=1,
        )


def _compare(game: Game, zig: Path, report: Path) -> None:
    """The report stays empty for a game that needs further libraries, or fails in random play."""
    build, library = game.build, report.with_name("clang.so")
    sources, options = sources_and_text_options(build)
    command = [str(zig / "zig"), "cc", "-O1", "-w", *DIALECT, "-fvisibility=hidden", "-shared"]
    command += ["-fPIC", f"-I{INCLUDE}", *options, *sources, "-o", str(library)]
    report.touch()
    with suppress(NativeError, subprocess.TimeoutExpired):
        run_compiler(command, build.source)
        # In a process of its own, since on the host a failed assert ends the process.
        subprocess.run(
            [sys.executable, "-c", f"from {__name__} import _play_both; _play_both()"],
            input=pickle.dumps((build.library, library, dict(game.config), report)),
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
            capture_output=True,
            timeout=_MOST_SECONDS,
            check=False,
        )


def _play_both() -> None:
    *libraries, config, report = pickle.load(sys.stdin.buffer)
    usual, by_clang = (
        play_randomly(NativeEnv(library, _GAMES, seed=0, **config), 0, _MOST_STEPS)
        for library in libraries
    )
    report.write_text(first_divergence(list(usual), by_clang) or "")
