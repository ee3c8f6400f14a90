"""Compile a C game into the user's cache."""

import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from hashlib import blake2b
from itertools import pairwise
from pathlib import Path

from entity_gym.errors import InvalidArgument, MissingCompiler, NativeError

# No -march=native, since machines with other processors may share the cache, and no fused
# multiply-add, so that they all play the same game.
_FLAGS = ("-O3", "-std=gnu11", "-D_GNU_SOURCE", "-ffp-contract=off", "-fPIC", "-pthread")
# Older compilers only warn of these, although doubles passed as floats give a batch of nonsense.
_ERRORS = ("implicit-function-declaration", "incompatible-pointer-types", "int-conversion")
# Unless it is hidden, a game's `step` loses to the function of that name in glibc.
_STRICTNESS = ("-fvisibility=hidden", "-Wreturn-type", *(f"-Werror={name}" for name in _ERRORS))
# The preprocessor's note that it reads a file. Those of system headers end in 3.
_OWN_FILE = re.compile(rb'^# \d+ "(?!<)(.*[^/])"(?: [12])?\r?$', re.MULTILINE)

# By command and cache: the files that a build read, their digest, and the library.
_built: dict[tuple[str, ...], tuple[list[bytes], bytes | None, Path]] = {}


def get_include() -> str:
    """The directory of ``entity_gym.h``, for a compiler's ``-I``."""
    return str(Path(__file__).parent / "include")


def compile_library(source: str | os.PathLike[str], *, flags: Sequence[str] = ()) -> Path:
    """Compile a C file, unless the cache already holds it, and return the shared library's path.

    It uses ``$CC``, or else ``cc``, ``gcc`` or ``clang``, with ``$CFLAGS``. The cache is
    ``$ENTITY_GYM_CACHE``, or else ``entity-gym`` in the user's cache directory.

    :param flags: More options for the compiler and the linker, and more ``.c``, ``.o`` or ``.a``
        files.
    """
    source = Path(source).absolute()
    if not source.is_file():
        raise InvalidArgument(f'there is no file "{source}"')
    if isinstance(flags, str):
        raise InvalidArgument(f"flags must be a list of options, got {flags!r}")
    compiler, cache = _find_compiler(), _cache()
    options = [*shlex.split(os.environ.get("CFLAGS", "")), *map(os.fspath, flags)]
    command = [*compiler, *_FLAGS, *_STRICTNESS, "-I", get_include()]
    request = (str(cache), str(source), os.getcwd() if options else "", *command, *options)
    if request in _built:
        files, digest, library = _built[request]
        if digest and digest == _digest_of_files(files) and library.exists():
            return library

    sources = [str(source), *(each for each in options if each[-2:] == ".c" and each[0] != "-")]
    options = [each for each in options if each not in sources]
    # The key and the library both come from these texts, whatever happens to the files meanwhile.
    texts = [_run([*command, "-E", each, *options], source).stdout for each in sources]
    linked = _linked_files(options)
    files = sorted({*linked, *_OWN_FILE.findall(b"".join(texts))})
    digest = _digest_of_files(files)
    system = (sys.platform, platform.machine(), *compiler, *_FLAGS, *_STRICTNESS, *options)
    version = _run([*compiler, "--version"], source).stdout
    key = _digest([*texts, _digest_of_files(linked) or b"", version, repr(system).encode()])
    library = cache / f"{source.stem}-{key.hex()}.so"
    if not library.exists():
        with _scratch_in(cache) as scratch:
            expanded = [os.path.join(scratch, f"{number}.i") for number in range(len(texts))]
            for name, text in zip(expanded, texts, strict=True):
                Path(name).write_bytes(text)
            output = os.path.join(scratch, "game.so")
            built = _run([*command, "-shared", *expanded, "-o", output, *options, "-lm"], source)
            print(built.stderr.decode(errors="replace"), end="", file=sys.stderr)  # Its warnings.
            # In one step, so that a process that starts at the same time sees all or nothing.
            os.replace(output, library)
    _built[request] = files, digest, library
    return library


def _linked_files(options: list[str]) -> list[bytes]:
    """The objects and archives that the options name, by their path or by -L and -l."""
    pairs = list(pairwise([*options, ""]))
    folders, names = (
        [option[2:] or following for option, following in pairs if option.startswith(flag)]
        for flag in ("-L", "-l")
    )
    archives = [os.path.join(folder, f"lib{name}.a") for folder in folders for name in names]
    return [os.fsencode(each) for each in (*options, *archives) if os.path.isfile(each)]


def _find_compiler() -> list[str]:
    if chosen := shlex.split(os.environ.get("CC", "")):
        if path := shutil.which(chosen[0]):
            return [path, *chosen[1:]]
        raise MissingCompiler(f'no C compiler was found: CC names "{chosen[0]}", which is missing')
    for name in ("cc", "gcc", "clang"):
        if path := shutil.which(name):
            return [path]
    raise MissingCompiler(
        "no C compiler was found: install gcc or clang, or set CC to the path of one"
    )


def _cache() -> Path:
    if chosen := os.environ.get("ENTITY_GYM_CACHE"):
        return Path(chosen).expanduser().absolute()
    usual = "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
    return Path(os.environ.get("XDG_CACHE_HOME") or usual).expanduser().absolute() / "entity-gym"


def _scratch_in(cache: Path) -> "tempfile.TemporaryDirectory[str]":
    try:
        cache.mkdir(parents=True, exist_ok=True)
        return tempfile.TemporaryDirectory(dir=cache)
    except OSError as error:
        raise NativeError(
            f'cannot write to the cache "{cache}" ({error.strerror}); set ENTITY_GYM_CACHE to a '
            "directory of yours"
        ) from None


def _run(command: list[str], source: Path) -> subprocess.CompletedProcess[bytes]:
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if result.returncode:
        report = result.stderr.decode(errors="replace")
        raise NativeError(f'{command[0]} could not compile "{source}":\n{report}'.rstrip())
    return result


def _digest(parts: Iterable[bytes]) -> bytes:
    return blake2b(b"".join(blake2b(part).digest() for part in parts), digest_size=12).digest()


def _digest_of_files(files: list[bytes]) -> bytes | None:
    try:
        return _digest(Path(os.fsdecode(name)).read_bytes() for name in files) if files else None
    except OSError:
        return None
