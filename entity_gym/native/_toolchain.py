"""Find a C compiler that works, and run it."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

from entity_gym.errors import InvalidArgument, MissingCompiler, NativeError

# Windows needs none of these, and LLVM's clang refuses them there.
POSIX_FLAGS = () if sys.platform == "win32" else ("-fPIC", "-pthread")
POSIX_LIBRARIES = () if sys.platform == "win32" else ("-lm",)
_PROBE = "#include <stdlib.h>\nvoid *probe(void) { return malloc(1); }\n"


def words_of(variable: str) -> list[str]:
    """An environment variable such as `CC` or `CFLAGS`, as the words of a command."""
    text = os.environ.get(variable, "")
    if os.path.isfile(text):  # Its path may have spaces.
        return [text]
    try:
        return shlex.split(text.replace("\\", "\\\\") if sys.platform == "win32" else text)
    except ValueError as error:
        raise InvalidArgument(f"cannot read {variable}={text}: {error}") from None


def find_compiler() -> list[str]:
    if chosen := words_of("CC"):
        if path := shutil.which(chosen[0]):
            return [path, *chosen[1:]]
        raise MissingCompiler(f'no C compiler was found: CC names "{chosen[0]}", which is missing')
    faults = []
    for path in filter(None, map(shutil.which, ("cc", "gcc", "clang"))):
        # A compiler may need a flag such as --sysroot. A wrong flag is not the compiler's fault.
        if (fault := _fault_of(path)) is None or _fault_of(path, *words_of("CFLAGS")) is None:
            return [path]
        faults.append(f"{path} cannot build ({fault})")
    if zig := zig_folder():
        return [str(zig / "zig"), "cc"]
    problem = f"no C compiler works: {faults[0]}" if faults else "no C compiler was found"
    raise MissingCompiler(
        f'{problem}: pip install "entity-gym[c]", install gcc or clang, or set CC to a compiler'
    )


@lru_cache
def _fault_of(*compiler: str) -> str | None:
    """Why it cannot build a library. A new Mac has a `cc` that only offers to install one."""
    with tempfile.TemporaryDirectory() as folder:
        (source := Path(folder, "probe.c")).write_text(_PROBE)
        command = [*compiler, *POSIX_FLAGS, "-shared", str(source), "-o", str(source) + ".so"]
        try:
            run_compiler(command, source)
        except NativeError as error:
            return next(iter(str(error).splitlines()[1:]), "it gave no reason")
    return None


def zig_folder() -> Path | None:
    """That of the package ziglang, which holds clang and the headers of several C libraries."""
    spec = find_spec("ziglang")
    return Path(spec.origin).parent if spec and spec.origin else None


def run_compiler(command: list[str], source: Path) -> subprocess.CompletedProcess[bytes]:
    try:
        result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    except OSError as error:
        report = str(error)
    else:
        if not result.returncode:
            return result
        report = result.stderr.decode(errors="replace")
    raise NativeError(f'{command[0]} could not compile "{source}":\n{report}'.rstrip())
