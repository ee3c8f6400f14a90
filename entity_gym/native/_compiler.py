"""Compile a C game into the user's cache."""

import os
import platform
import re
import sys
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from entity_gym.errors import InvalidArgument, MissingCompiler
from entity_gym.native._builds import (
    INCLUDE,
    Build,
    digest_of_files,
    leave_note,
    read_note,
    text_options,
)
from entity_gym.native._cache import cache_folder, cached, digest_of
from entity_gym.native._toolchain import (
    POSIX_FLAGS,
    POSIX_LIBRARIES,
    find_compiler,
    run_compiler,
    words_of,
)

# No -march=native, since machines with other processors may share the cache, and no fused
# multiply-add, so that they all play the same game.
DIALECT = ("-std=gnu11", "-D_GNU_SOURCE", "-ffp-contract=off")
_FLAGS = ("-O3", *DIALECT, *POSIX_FLAGS)
# Older compilers only warn of these, although doubles passed as floats give a batch of nonsense.
_ERRORS = ("implicit-function-declaration", "incompatible-pointer-types", "int-conversion")
# Unless it is hidden, a game's `step` loses to the function of that name in glibc.
_STRICTNESS = ("-fvisibility=hidden", "-Wreturn-type", *(f"-Werror={name}" for name in _ERRORS))
# Preprocessing and linking are two runs with the same options, and the second sees macros expanded.
_QUIET_CLANG = (
    "-Qunused-arguments",
    "-Wno-parentheses-equality",
    "-Wno-gnu-line-marker",
    "-Wno-unknown-warning-option",
)
# The preprocessor's note that it reads a file. That of a system header has a 3 among its numbers.
_READ_FILE = re.compile(rb'^# \d+ "(?!<)(.*[^/])"(?: [12])?( 3)?(?: 4)?\r?$', re.MULTILINE)

# The builds of this process, by cache and command.
_built: dict[tuple[str, ...], Build] = {}


def get_include() -> str:
    """The directory of ``entity_gym.h``, for a compiler's ``-I``."""
    return str(INCLUDE)


def compile_library(source: str | os.PathLike[str], *, flags: Sequence[str] = ()) -> Path:
    """Compile a C file, unless the cache already holds it, and return the shared library's path.

    It uses ``$CC``, or else the first of ``cc``, ``gcc`` and ``clang`` that works, or else the
    compiler of the extra ``c``, with ``$CFLAGS``. The cache is ``$ENTITY_GYM_CACHE``, or else
    ``entity-gym`` in the user's cache directory.

    :param flags: More options for the compiler and the linker, and more ``.c``, ``.o`` or ``.a``
        files.
    """
    source = Path(source).absolute()
    if not source.is_file():
        raise InvalidArgument(f'there is no file "{source}"')
    if isinstance(flags, str):
        raise InvalidArgument(f"flags must be a list of options, got {flags!r}")
    flags = list(map(os.fspath, flags))
    try:
        build = _build(source, flags)
    except MissingCompiler:
        if (carried := read_note(source, flags)) is None:
            raise
        build = _built["carried", str(carried.library)] = carried
    leave_note(build)
    return build.library


def build_of(library: Path) -> Build | None:
    """What `compile_library` made this library from, if it did so in this process."""
    return next((build for build in reversed(_built.values()) if build.library == library), None)


def sources_and_text_options(build: Build) -> tuple[list[str], list[str]]:
    """What another compiler needs to build the same game."""
    return _sources_and_options(build.source, build.flags)[0], text_options(build.flags)


def _sources_and_options(source: Path, flags: list[str]) -> tuple[list[str], list[str]]:
    """All C files of a build, and its other options, `$CFLAGS` first."""
    options = [*words_of("CFLAGS"), *flags]
    sources = [str(source), *(each for each in options if each[-2:] == ".c" and each[0] != "-")]
    return sources, [each for each in options if each not in sources]


def _build(source: Path, flags: list[str]) -> Build:
    compiler = find_compiler()
    sources, options = _sources_and_options(source, flags)
    command = [*compiler, *_FLAGS, *_STRICTNESS]
    folder = os.getcwd() if options or flags else ""
    request = (str(cache_folder()), folder, *sources, *command, *options)
    if request in _built and _built[request].is_current():
        return _built[request]

    version = run_compiler([*compiler, "--version"], source).stdout
    if b"clang" in version:
        command += _QUIET_CLANG

    # The key and the library both come from these texts, whatever happens to the files meanwhile.
    expand = [*command, "-I", get_include(), "-E"]
    texts = [run_compiler([*expand, each, *options], source).stdout for each in sources]
    linked = _linked_files(options)
    files = [*linked, *_own_files(b"".join(texts), options)]
    digest = digest_of_files(files) if files else None
    system = (sys.platform, platform.machine(), *compiler, *_FLAGS, *_STRICTNESS, *options)
    key = digest_of([*texts, *map(Path.read_bytes, linked), version, repr(system).encode()])

    def link(output: Path) -> None:
        suffix = "c" if Path(compiler[0]).name == "zig" else "i"  # zig does not know ".i".
        expanded = [output.with_name(f"{number}.{suffix}") for number in range(len(texts))]
        for path, text in zip(expanded, texts, strict=True):
            path.write_bytes(text)
        paths = [*map(str, expanded), "-o", str(output)]
        rest = _without_includes(options)
        built = run_compiler([*command, "-shared", *paths, *rest, *POSIX_LIBRARIES], source)
        print(built.stderr.decode(errors="replace"), end="", file=sys.stderr)  # Its warnings.

    _built[request] = Build(cached(f"{source.stem}-{key}.so", link), source, flags, files, digest)
    return _built[request]


def _own_files(text: bytes, options: list[str]) -> list[Path]:
    """What the preprocessor read, but for the headers of the system and of this package."""
    # Files in these folders are the user's, although the compiler calls them system headers.
    folders = [
        *_values_of("-isystem", options),
        *os.environ.get("C_INCLUDE_PATH", "").split(os.pathsep),
    ]
    chosen = {Path(os.path.abspath(folder)) for folder in folders if folder}
    own = []
    for name, system in dict.fromkeys(_READ_FILE.findall(text)):
        file = Path(os.path.abspath(os.fsdecode(name)))
        if INCLUDE not in file.parents and (not system or chosen.intersection(file.parents)):
            own.append(file)
    return list(dict.fromkeys(own))


def _values_of(flag: str, options: list[str]) -> list[str]:
    """They may follow the flag directly, or as the next option."""
    pairs = pairwise([*options, ""])
    return [
        option[len(flag) :] or following for option, following in pairs if option.startswith(flag)
    ]


def _without_includes(options: list[str]) -> list[str]:
    """For expanded text. A compiler that takes it for C would include those files again."""
    pairs = pairwise(["", *options])
    return [
        each for before, each in pairs if before != "-include" and not each.startswith("-include")
    ]


def _linked_files(options: list[str]) -> list[Path]:
    """The objects and archives that the options name, by their path or by -L and -l."""
    folders, names = _values_of("-L", options), _values_of("-l", options)
    archives = [os.path.join(folder, f"lib{name}.a") for folder in folders for name in names]
    return [Path(each).absolute() for each in (*options, *archives) if os.path.isfile(each)]
