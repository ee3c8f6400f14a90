"""Find what a game needs that a GPU lacks, before a kernel is built for any device.

The host's compiler turns the game into assembly, in which the calls and the variables of each
function can be read. So `device="cpu"` refuses the same games, with no tool but that compiler.
"""

import json
import re
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from entity_gym.errors import NativeError
from entity_gym.native._builds import INCLUDE, Build
from entity_gym.native._cache import cached
from entity_gym.native._compiler import (
    DIALECT,
    find_compiler,
    get_include,
    preprocessor_options,
    run_compiler,
    sources_and_options,
)

#: A module is a set of kernels that are built together. Each has a root in gpu/roots.h.
MODULES = ("play", "render")

# Optimized, so that tables which nothing writes become constants, but with every call kept under
# the name that the source gives it.
_FLAGS = ("-S", "-O2", "-g0", "-w", "-fPIC", "-fdata-sections", "-fno-builtin", "-DEG__ROOTS")
_PLAIN_LIBC = ("-U_FORTIFY_SOURCE", "-D__NO_CTYPE")

_LABEL = re.compile(r"([\w.$]+):")
_ZEROED_VARIABLE = re.compile(r"\s*\.(?:l?comm\s+|zerofill __DATA,\w+,)([\w.$]+)")
_SECTION = re.compile(r"\s*(?:\.section\s+(\S+)|(\.(?:text|data|bss))\b)")
_WRITABLE_SECTION = re.compile(r"\.t?(?:bss|data)(?!\.rel\.ro)|__DATA,__(?:data|thread)")
_CALL = re.compile(r"\s*(?:callq?|j[a-z]+|bl?)\s+\*?([A-Za-z_][\w.$]*)")
_NO_REFERENCES = re.compile(r"\s*(?:[#;]|//|\.(?!quad|xword|long|word))")
# Labels that start like this belong to one file.
_LOCAL_PREFIX = re.compile(r"(?<![\w.$])(\.L|L(?=BB|_|JTI|CPI|tmp|loh)|l_)")


def require_only_what_a_gpu_has(build: Build, module: str) -> None:
    report = cached(
        f"{build.source.stem}-{build.portable_key()}.needs",
        lambda path: path.write_text(json.dumps(_problems(build, path.parent))),
    )
    if problems := json.loads(report.read_text())[module]:
        verb = "be drawn" if module == "render" else "run"
        raise NativeError(f'"{build.source}" cannot {verb} on a GPU: {"; ".join(problems)}')


def _problems(build: Build, scratch: Path) -> dict[str, list[str]]:
    sources, options = sources_and_options(build.source, build.flags)
    command = [*find_compiler(), *DIALECT, *_FLAGS, "-I", get_include()]
    command += [*preprocessor_options(options), *_PLAIN_LIBC]
    if len(sources) == 1:
        # Then gcc can tell that nothing writes a table, even if that is not static.
        command.append("-fwhole-program")
    texts, assembly = [], scratch / "game.s"
    for source in sources:
        run_compiler([*command, source, "-o", str(assembly)], build.source)
        texts.append(assembly.read_text(errors="replace"))
    program = Program(texts)
    own_files = [file for file in build.files if INCLUDE not in file.parents]
    everywhere = [
        f"{file.name} uses long double, which a GPU lacks"
        for file in own_files
        if file.suffix in (".c", ".h") and re.search(rb"\blong\s+double\b", _code_of(file))
    ]
    return {module: everywhere + program.problems_of(module) for module in MODULES}


def _code_of(file: Path) -> bytes:
    return re.sub(rb"(?s)/\*.*?\*/|//[^\n]*", b"", file.read_bytes())


class Program:
    """The symbols in the assembly of some files, for x86 or ARM, on Linux or macOS."""

    def __init__(self, texts: list[str]) -> None:
        self._references: dict[str, set[str]] = defaultdict(set)
        #: By function, whereas references are by label.
        self._calls: dict[str, set[str]] = defaultdict(set)
        self._writable: set[str] = set()
        for number, text in enumerate(texts):
            self._read(_LOCAL_PREFIX.sub(rf".L{number}_", text))
        # macOS puts an underscore before each name.
        self._prefix = "_" if "_eg_root_play" in self._references else ""
        if f"{self._prefix}eg_root_play" not in self._references:
            raise NativeError("the C compiler's assembly is in a form that cannot be read here")

    def problems_of(self, module: str) -> list[str]:
        reached = self._reached_from(f"{self._prefix}eg_root_{module}")
        called = {name for symbol in reached for name in self._calls[symbol]}
        # Names with an underscore are the compiler's own helpers, or those of a macro.
        outside = {self._name(each) for each in called - self._references.keys()}
        lacking = sorted(n for n in outside - _gpu_functions() if not n.startswith("_"))
        problems = []
        if lacking:
            problems.append(
                f"it calls {', '.join(lacking)}. A GPU has no heap, files or system calls, so only "
                "setup may use those; keep all else in game->state, at its largest size"
            )
        if variables := sorted(map(self._name, reached & self._writable)):
            problems.append(
                f"it uses the static or global variable {', '.join(variables)}. Make that static "
                "const, or move it to game->state or eg_shared"
            )
        try:
            TopologicalSorter({each: self._calls[each] & reached for each in reached}).prepare()
        except CycleError as error:
            problems.append(
                f"{self._name(error.args[1][0])} is recursive, and a GPU's threads have almost no "
                "stack. Write it as a loop over an array of fixed size"
            )
        return problems

    def _read(self, text: str) -> None:
        function = symbol = section = ""
        for line in text.splitlines():
            if found := _SECTION.match(line):
                symbol, section = "", found[1] or found[2]
            elif found := _ZEROED_VARIABLE.match(line):
                self._references.setdefault(found[1], set())
                self._writable.add(found[1])
            elif found := _LABEL.match(line):
                if symbol and found[1].startswith(".L"):  # The code before it runs on into it.
                    self._references[symbol].add(found[1])
                self._references.setdefault(symbol := found[1], set())
                function = function if symbol.startswith(".L") else symbol
                if _WRITABLE_SECTION.match(section):
                    self._writable.add(symbol)
            elif not _NO_REFERENCES.match(line):
                operands = "".join(line.split(None, 1)[1:])
                self._references[symbol].update(re.findall(r"[A-Za-z_.][\w.$]*", operands))
                if call := _CALL.match(line):
                    self._calls[function].add(call[1])

    def _reached_from(self, root: str) -> set[str]:
        reached, waiting = {root}, [root]
        while waiting:
            for symbol in self._references[waiting.pop()] & self._references.keys() - reached:
                # The header's own functions are those of the CPU backend here.
                if not self._name(symbol).startswith("eg_"):
                    reached.add(symbol)
                    waiting.append(symbol)
        return reached

    def _name(self, symbol: str) -> str:
        """As in the source, without the numbers that compilers add."""
        return re.sub(r"\.\d+$", "", symbol.removeprefix(self._prefix))


def _gpu_functions() -> set[str]:
    header = (INCLUDE / "entity_gym/gpu/libc.h").read_text()
    math = re.findall(r"(?<!#define )EG__MATH_\w+\((\w+)", header)
    others = re.findall(r"^(?:EG__NVIDIA\(\w+, |EG__LIBC [\w ]+? \*?(?=\w+\())(\w+)", header, re.M)
    return {*math, *(f"{name}f" for name in math), *others}
