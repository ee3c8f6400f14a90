"""Compile a game's kernels into the cache: to PTX for a GPU, or to a library for the CPU.

The names in the cache do not depend on the compiler for the GPU, so a machine that has none finds
what another one built.
"""

import re
import shutil
from importlib.util import find_spec
from pathlib import Path

from entity_gym.errors import MissingCompiler, NativeError
from entity_gym.native._builds import INCLUDE, Build
from entity_gym.native._cache import cached, digest_of
from entity_gym.native._compiler import (
    DIALECT,
    compile_library,
    preprocessor_options,
    run_compiler,
    sources_and_options,
    zig_folder,
)

# The driver translates this for its own card, from Volta on. PTX 7.3 is the first with alloca.
_TARGET = ("--target=nvptx64-nvidia-cuda", "-march=sm_70", "--cuda-feature=+ptx73", "-O3", "-w")
_BACKEND_OPTIONS = (
    # A game's variables stay in registers only if its functions are inlined into the kernel.
    "-inline-threshold=2000",
    # As nvcc does by default. Otherwise libdevice takes quicker, rougher square roots.
    "-nvvm-reflect-add=__CUDA_PREC_SQRT=1",
    "-nvvm-reflect-add=__CUDA_PREC_DIV=1",
)
# The declarations of musl suit any 64-bit target, so a game can include what it likes.
_SYSTEM_HEADERS = ("include", "libc/include/x86_64-linux-musl", "libc/include/generic-musl")
_EXTERNAL_DEFINITION = re.compile(
    r"^(define |@\S+ = )(?:dso_local |hidden )+(?!.*\bptx_kernel\b)", re.MULTILINE
)
_UNDEFINED_IN_PTX = re.compile(r"^\.extern .*?([\w$]+)(?:\(?\)?|\[\d*\]);?$", re.MULTILINE)


def kernel_file(build: Build, macros: list[str], module: str, device_type: str) -> Path:
    """The file that holds one module of a game's kernels, for the layout in `macros`."""
    macros = [*macros, f"-DEG__MODULE_{module.upper()}"]
    if device_type == "cpu":
        # The library's name stands for the host's compiler.
        key = digest_of(
            each.encode() for each in (build.library.name, build.portable_key(), *macros)
        )
        return cached(f"{build.source.stem}-{key}.so", lambda path: _for_cpu(build, macros, path))
    options = (*_TARGET, *_BACKEND_OPTIONS, *macros)
    key = digest_of(each.encode() for each in (build.portable_key(), *options))
    return cached(f"{build.source.stem}-{key}.ptx", lambda path: _for_gpu(build, macros, path))


def _for_cpu(build: Build, macros: list[str], output: Path) -> None:
    # The host's library has already shown the game's warnings.
    shutil.copy(compile_library(build.source, flags=[*build.flags, *macros, "-w"]), output)


def _for_gpu(build: Build, macros: list[str], output: Path) -> None:
    zig, libdevice = zig_folder(), _libdevice()
    if zig is None or libdevice is None:
        raise MissingCompiler(
            f'the cache has no kernel for "{build.source}" with these arguments, and building one '
            'needs the extra "cuda": pip install "entity-gym[cuda]"'
        )
    clang = [str(zig / "zig"), "clang", *_TARGET]
    (main, *others), options = sources_and_options(build.source, build.flags)
    front_end = [
        *clang,
        *DIALECT,
        "-ffreestanding",
        "-emit-llvm",
        "-Xclang",
        "-disable-llvm-passes",
    ]
    front_end += [f"-isystem{zig / 'lib' / folder}" for folder in _SYSTEM_HEADERS]
    front_end += [f"-I{INCLUDE}", "-include", "entity_gym/gpu/libc.h", *macros]
    front_end += preprocessor_options(options)
    linked = []
    for number, source in enumerate(others):
        bitcode = str(output.with_name(f"{number}.bc"))
        run_compiler([*front_end, "-c", source, "-o", bitcode], build.source)
        linked += ["-Xclang", "-mlink-bitcode-file", "-Xclang", bitcode]
    linked += ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", str(libdevice)]
    program = run_compiler([*front_end, *linked, "-S", main, "-o", "-"], build.source).stdout

    # Only the kernels stay visible, so that setup and all that it calls drop out, static or not.
    private = output.with_name("game.ll")
    private.write_text(_EXTERNAL_DEFINITION.sub(r"\1internal ", program.decode()))
    back_end = [each for option in _BACKEND_OPTIONS for each in ("-mllvm", option)]
    command = [*clang, "-ffp-contract=off", *back_end, "-S", str(private), "-o", str(output)]
    run_compiler(command, build.source)
    # What _needs.py cannot see, such as the variable behind a macro like errno.
    if undefined := _UNDEFINED_IN_PTX.findall(output.read_text()):
        raise NativeError(
            f'"{build.source}" cannot run on a GPU, which lacks {", ".join(undefined)}'
        )


def _libdevice() -> Path | None:
    """NVIDIA's math library, from the package nvidia-nvvm."""
    spec = find_spec("nvidia")
    folders = [] if spec is None else spec.submodule_search_locations or []
    found = (each for f in folders for each in Path(f).glob("cu*/nvvm/libdevice/libdevice.10.bc"))
    return next(found, None)
