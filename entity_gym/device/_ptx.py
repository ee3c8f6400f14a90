"""Compile C to PTX, with the clang of the package ziglang and NVIDIA's math library.

Clang's front end for NVIDIA's GPUs refuses every variable-length array, even one in `setup` or one
whose length is a `const int`. So the C goes through the front end for 64-bit WebAssembly, which
lays out data as the host does and passes arguments as a GPU does, and only its output is compiled
for the GPU.
"""

import platform
import re
from importlib.util import find_spec
from pathlib import Path

from entity_gym.errors import MissingCompiler, NativeError
from entity_gym.native._internal import (
    DIALECT,
    INCLUDE,
    Build,
    run_compiler,
    sources_and_text_options,
    zig_folder,
)

_FRONT_END = (
    *("--target=wasm64", "-DEG__ON_GPU", *DIALECT, "-ffreestanding", "-w", "-O3"),
    *("-emit-llvm", "-Xclang", "-disable-llvm-passes"),
    *("-include", "entity_gym/gpu/libc.h"),
    "-funsigned-char" if platform.machine() == "aarch64" else "-fsigned-char",  # As on the host.
)
# The driver translates this for its own card, from Volta on. PTX 7.3 is the first with alloca.
_BACK_END = (
    *("--target=nvptx64-nvidia-cuda", "-march=sm_70", "--cuda-feature=+ptx73"),
    *("-ffp-contract=off", "-w", "-O3"),
    # A game's variables stay in registers only if its functions are inlined into the kernel.
    *("-mllvm", "-inline-threshold=2000"),
    # As nvcc does by default. Otherwise libdevice takes quicker, rougher square roots.
    *("-mllvm", "-nvvm-reflect-add=__CUDA_PREC_SQRT=1"),
    *("-mllvm", "-nvvm-reflect-add=__CUDA_PREC_DIV=1"),
)
#: All that decides the PTX, beside the game and the headers.
OPTIONS = (*_FRONT_END, *_BACK_END)

# The declarations of musl suit any 64-bit target, so a game can include what it likes.
_SYSTEM_HEADERS = ("include", "libc/include/x86_64-linux-musl", "libc/include/generic-musl")
# From the front end's output to the back end's input, in this order.
_REWRITES = (
    (r'^target .*| "target-(?:cpu|features)"="[^"]*"', ""),
    (r"^define (?:hidden )?(void @eg_kernel_)", r"define ptx_kernel \1"),
    # Only the kernels stay visible, so that setup and all that it calls drop out, static or not.
    (r"^(define |@\S+ = )hidden ", r"\1internal "),
)
_UNDEFINED = re.compile(r"^\.extern .*?([\w$]+)(?:\(?\)?|\[\d*\]);?$", re.MULTILINE)


def compile_ptx(build: Build, macros: list[str], output: Path) -> None:
    """Leaves further files beside `output`."""
    zig, libdevice = zig_folder(), _libdevice()
    if zig is None or libdevice is None:
        raise MissingCompiler(
            f'the cache has no kernel for "{build.source}" with these arguments, and building one '
            'needs the extra "cuda": pip install "entity-gym[cuda]"'
        )
    clang = [str(zig / "zig"), "clang"]
    (main, *others), options = sources_and_text_options(build)
    front_end = [*clang, *_FRONT_END, f"-I{INCLUDE}", *macros, *options]
    front_end += [f"-isystem{zig / 'lib' / folder}" for folder in _SYSTEM_HEADERS]
    linked = []
    for number, source in enumerate(others):
        bitcode = str(output.with_name(f"{number}.bc"))
        run_compiler([*front_end, "-c", source, "-o", bitcode], build.source)
        linked += ["-Xclang", "-mlink-bitcode-file", "-Xclang", bitcode]
    program = run_compiler(
        [*front_end, *linked, "-S", main, "-o", "-"], build.source
    ).stdout.decode()

    for pattern, replacement in _REWRITES:
        program = re.sub(pattern, replacement, program, flags=re.MULTILINE)
    (rewritten := output.with_name("game.ll")).write_text(program)
    math = ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", str(libdevice)]
    run_compiler([*clang, *_BACK_END, *math, "-S", str(rewritten), "-o", str(output)], build.source)
    # What _needs.py cannot see, such as the function behind a macro like errno.
    if undefined := _UNDEFINED.findall(output.read_text()):
        raise NativeError(
            f'"{build.source}" cannot run on a GPU, which lacks {", ".join(undefined)}'
        )


def _libdevice() -> Path | None:
    """NVIDIA's math library, from the package nvidia-nvvm."""
    spec = find_spec("nvidia")
    folders = [] if spec is None else spec.submodule_search_locations or []
    found = (each for f in folders for each in Path(f).glob("cu*/nvvm/libdevice/libdevice.10.bc"))
    return next(found, None)
