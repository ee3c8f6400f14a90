"""Find what a game needs that a GPU lacks, before a kernel is built for any device.

The host's compiler turns the game into assembly, in which the calls and the variables of each
function can be read. So `device="cpu"` refuses such games too, with no tool but that compiler.
"""

import json
import re
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from entity_gym.errors import NativeError
from entity_gym.native import get_include
from entity_gym.native._internal import (
    DIALECT,
    INCLUDE,
    Build,
    cached,
    find_compiler,
    run_compiler,
    sources_and_text_options,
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


def require_only_what_a_gpu_has(build: Build, module: str) -> None:
    report = cached(
        f"{build.source.stem}-{build.portable_key()}.needs",
        lambda path: path.write_text(json.dumps(_problems(build, path.parent))),
    )
    if problems := json.loads(report.read_text())[module]:
        verb = "be drawn" if module == "render" else "run"
        raise NativeError(f'"{build.source}" cannot {verb} on a GPU: {"; ".join(problems)}')


def _problems(build: Build, scratch: Path) -> dict[str, list[str]]:
    sources, options = sources_and_text_options(build)
    command = [*find_compiler(), *DIALECT, *_FLAGS, "-I", get_include()]
    command += [*options, *_PLAIN_LIBC]
    if len(sources) == 1:
        # Then gcc can tell that nothing writes a table, even if that is not static.
        command.append("-fwhole-program")
    texts, assembly = [], scratch / "game.s"
    for source in sources:
        run_compiler([*command, source, "-o", str(assembly)], build.source)
        texts.append(assembly.read_text(errors="replace"))
    program = Program(texts)
    return {module: program.problems_of(module) for module in MODULES}


class Program:
    """The symbols in the assembly of some files, for x86 or ARM, on Linux or macOS."""

    def __init__(self, texts: list[str]) -> None:
        self._references: dict[str, set[str]] = defaultdict(set)
        #: By function, whereas references are by label.
        self._calls: dict[str, set[str]] = defaultdict(set)
        self._writable: set[str] = set()
        #: macOS puts an underscore before each name from the source.
        self._prefix = "_" if "\n_eg_root_play:" in texts[0] else ""
        for file, text in enumerate(texts):
            self._read(text, file)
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
                f"it calls {', '.join(lacking)}. A GPU has no heap, no files and only a small part "
                "of the C library. Do such work in setup, and give arrays their largest size"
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

    def _read(self, text: str, file: int) -> None:
        function = symbol = section = ""
        for line in text.splitlines():
            if found := _SECTION.match(line):
                symbol, section = "", found[1] or found[2]
            elif found := _ZEROED_VARIABLE.match(line):
                self._references.setdefault(found[1], set())
                self._writable.add(found[1])
            elif found := _LABEL.match(line):
                label = self._unique(found[1], file)
                if label == found[1]:
                    function = label
                elif symbol:  # The code before a local label runs on into it.
                    self._references[symbol].add(label)
                self._references.setdefault(symbol := label, set())
                if _WRITABLE_SECTION.match(section):
                    self._writable.add(symbol)
            elif not _NO_REFERENCES.match(line):
                operands = re.findall(r"[A-Za-z_.][\w.$]*", "".join(line.split(None, 1)[1:]))
                self._references[symbol].update(self._unique(each, file) for each in operands)
                if call := _CALL.match(line):
                    self._calls[function].add(self._unique(call[1], file))

    def _unique(self, label: str, file: int) -> str:
        """A label that the compiler made up may stand in several files."""
        made_up = label.startswith(".L") or not label.startswith(self._prefix)
        return f"__{file}:{label}" if made_up else label

    def _reached_from(self, root: str) -> set[str]:
        helpers = set(re.findall(r"\beg_\w+(?=\()", (INCLUDE / "entity_gym.h").read_text()))
        reached, waiting = {root}, [root]
        while waiting:
            for symbol in self._references[waiting.pop()] & self._references.keys() - reached:
                # The header's own functions are those of the CPU backend here.
                name = self._name(symbol).partition(".")[0]
                if name not in helpers and not name.startswith("eg__"):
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
