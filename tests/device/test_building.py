"""Which games can be built for a device, and the cache of their kernels."""

import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("torch")

import entity_gym
from entity_gym.device import DeviceEnv, build_kernel
from entity_gym.device._needs import _gpu_functions, _problems
from entity_gym.errors import InvalidArgument, MissingCompiler, NativeError
from entity_gym.examples import native
from entity_gym.native import NativeEnv, compile_library
from entity_gym.native._builds import Build
from entity_gym.native._toolchain import zig_folder
from tests.device.support import needs_extra, small_game, values_of
from tests.device.test_same_games import GAMES
from tests.native.support import HERE, quickly_compiled
from tests.support.batches import column

PACKAGE = Path(entity_gym.__file__).parent


def after_a_step(game, device, **options):
    with DeviceEnv(game, 2, device=device, **options) as env:
        env.reset()
        return values_of(env.act({}))


REFUSED = {
    "heap": ({"step": "free(malloc(state->steps));"}, "it calls free, malloc"),
    "output": ({"step": 'printf("hello\\n");'}, "it calls printf"),
    "through a table": (
        {
            "top": "static int a(void) { return rand(); } static int b(void) { return 1; }\n"
            "static int (*const draws[])(void) = {a, b};",
            "value": "draws[state->steps % 2]()",
        },
        "it calls rand",
    ),
    "in a switch": (
        {
            "top": "#include <unistd.h>",
            "step": "switch (state->steps) {"
            + "".join(f"case {i}: state->kept = eg_uniform(game, {i}, 9); break;" for i in range(9))
            + "case 9: usleep(1); }",
        },
        "it calls usleep",
    ),
    "set by setup": (
        {
            "top": "static int size;",
            "setup": 'size = eg_int(setup, "n", 5, 1, 9);',
            "value": "size",
        },
        "it uses the static or global variable size",
    ),
    "recursion": (
        {
            "top": "static int ways(int n) { return n < 2 ? 1 : ways(n - 1) * 3 ^ ways(n / 2); }",
            "value": "ways(state->steps)",
        },
        "ways is recursive",
    ),
    "named like ours": (
        {
            "top": "static int l_gain;\n"
            "__attribute__((noinline)) int eg_gain(void) { return l_gain; }",
            "setup": "l_gain = rand();",
            "value": "eg_gain()",
        },
        "it uses the static or global variable l_gain",
    ),
    "counter": (
        {"step": "static int calls = 3; state->kept = calls++;"},
        r"it uses the static or global variable (step\.)?calls",
    ),
}
#: What a GPU lacks is used by setup alone, or only looks like it.
ACCEPTED = {
    "top": "static int table[] = {5, 7}; static char label[9];\n"
    'static const char *const words[] = {"malloc", "b"};',
    "setup": 'snprintf(label, 9, "x%d", rand() % 1); EG_METRIC(setup, 0, label); free(malloc(9));',
    "value": "table[state->steps % 2] + strlen(words[state->steps % 2]) + sqrtf(state->steps) + "
    "__builtin_popcountll(state->steps)",
    "render": 'puts("drawn");',
}


@pytest.mark.parametrize(("parts", "message"), REFUSED.values(), ids=REFUSED)
def test_a_game_that_needs_more_than_a_gpu_has_is_refused(parts, message, write_game, device):
    with pytest.raises(NativeError, match=f'game.c" cannot run on a GPU: {message}'):
        DeviceEnv(quickly_compiled(write_game(**parts)), 1, device=device)


def test_arrays_may_have_any_length(write_game, tmp_path, device):
    source = write_game(
        top="static const int FIXED = 4;",
        setup='eg_label none[1 + rand() % 1]; eg_declare(setup, EG_KIND_METRIC, 0, "m", none, 0);',
        step="""int fixed[FIXED], grown[state->steps + 20];
            for (int i = 0; i < state->steps + 20; i++) fixed[i % FIXED] = grown[i] = i * i;
            state->kept = grown[10 + game->id % 4] + fixed[game->id % 4];""",
        value="state->kept",
    )
    assert after_a_step(source, device) == [100 + 400, 121 + 289]


@needs_extra
def test_a_game_that_two_compilers_play_differently_gets_a_warning(write_game):
    top = "static int number(int tens, int ones) { return 10 * tens + ones; }"
    draw = "eg_random_below(game, 10)"
    source = write_game(top=top, step=f"state->kept = number({draw}, {draw});", value="state->kept")
    in_order = f"int tens = {draw}; state->kept = number(tens, {draw});"
    twin = write_game("twin.c", top=top, step=in_order, value="state->kept")
    build_kernel(twin)  # Any warning is an error here.
    build_kernel(write_game("aborts.c", top="#include <assert.h>", step="assert(!game->id);"))
    if after_a_step(source, "cpu", seed=0) == after_a_step(twin, "cpu", seed=0):
        pytest.skip("the host's compiler computes arguments in the order that clang does")
    for _ in range(2):
        with pytest.warns(UserWarning, match="other games on a GPU.*at step 1.*two random draws"):
            build_kernel(source)


def test_setup_may_use_anything_and_render_fails_alone(write_game, device):
    source = write_game(**ACCEPTED)
    assert after_a_step(source, device) == [10, 10]
    assert build_kernel(source, device=device).exists()
    with pytest.raises(NativeError, match="cannot be drawn on a GPU: it calls puts"):
        DeviceEnv(source, 1, device=device).render()


@needs_extra
@pytest.mark.parametrize("target", ["x86_64-linux", "aarch64-linux", "aarch64-macos"])
def test_the_assembly_of_other_compilers_and_processors_gives_the_same_verdicts(
    target, write_game, tmp_path, monkeypatch
):
    monkeypatch.setenv("CC", f"{zig_folder() / 'zig'} cc -target {target}")

    def problems(parts):
        build = Build(None, write_game(**parts), [], [], None)
        return "; ".join(_problems(build, tmp_path)["play"])

    assert problems(ACCEPTED) == ""
    for parts, message in REFUSED.values():
        assert re.match(message, problems(parts))


def test_pointers_in_the_shared_memory_move_to_the_device(write_game, device):
    source = write_game(
        top="typedef struct { const float *first, *end, *own; const char *given, *fallback;\n"
        "    const void *absent; float number; } Shared;\n#define S ((const Shared *)game->shared)",
        setup="""Shared *shared = eg_shared(setup, sizeof *shared);
            size_t size;
            shared->absent = eg_data(setup, "absent", &size);
            shared->first = eg_data(setup, "table", &size);
            shared->end = shared->first + size / sizeof(float);
            shared->own = &shared->number, shared->number = 4000;
            shared->given = eg_text(setup, "given", "");
            shared->fallback = eg_text(setup, "b", "7");""",
        step="state->pointer = S->end - 1;",
        value="(state->pointer ? *state->pointer : 0) + S->first[0] + *S->own + !!S->absent +"
        "100 * (S->given[0] - '0') + 10000 * (S->fallback[0] - '0')",
        render="rgb[0] = *((State *)game->state)->pointer;",
    )
    table = np.arange(1, 21, dtype=np.float32)
    vec = DeviceEnv(source, 2, device=device, table=table, given="3").on_host()
    # Memory of the same sizes, which takes the place of what setup had on the host.
    _others = [NativeEnv(source, 1, table=table * 0, given="0") for _ in range(4)]
    vec.reset()
    assert column(vec.act({}).features["Thing"]) == [[74321]] * 2
    assert vec.render(size=1)[:, 0, 0, 0].tolist() == [20, 20]
    assert column(vec.resize(3).features["Thing"]) == [[74321], [74321], [74301]]


@pytest.mark.parametrize(
    ("offset", "target"),
    [
        (16, "calloc(1, 4)"),
        (16, "TABLE"),
        (16, "(void *)setup"),
        (17, "shared"),
        (16, "(void *)(long)rand()"),
    ],
    ids=["heap", "table", "function", "unaligned", "random"],
)
def test_anything_else_there_that_changes_is_refused(offset, target, write_game, device):
    source = write_game(
        top="static const int TABLE[] = {1, 2};",
        setup=f"char *shared = eg_shared(setup, 25); const void *pointer = {target};"
        f"memcpy(shared + {offset}, &pointer, 8);",
    )
    with pytest.raises(NativeError, match="the 8 bytes from 16 of its shared memory differ"):
        DeviceEnv(quickly_compiled(source), 1, device=device)


def test_save_and_load_get_bytes_that_can_be_cast_to_a_structure(write_game, device):
    source = write_game(
        top="""#include <assert.h>
        static size_t save(const eg_game *game, void *bytes, size_t room) {
            assert(!room || (uintptr_t)bytes % 16 == 0);
            if (room >= sizeof(State)) *(State *)bytes = *(State *)game->state;
            return sizeof(State);
        }
        static void load(eg_game *game, const void *bytes, size_t size) {
            assert((uintptr_t)bytes % 16 == 0);
            *(State *)game->state = *(const State *)bytes;
        }"""
    )
    source.write_text(source.read_text().replace("EG_EXPORT(", "EG_EXPORT(.save=save, .load=load,"))
    with DeviceEnv(source, 2, device=device) as env:
        env.reset()
        state = env.get_state(0)
        env.act({})
        assert values_of(env.set_state({1: state})) == [1, 0]


def test_a_game_may_have_several_files_and_options(write_game, tmp_path, device):
    (tmp_path / "rules").mkdir()
    (tmp_path / "rules/rules.h").write_text("float twice(float), thrice(float);\n")
    (tmp_path / "a.c").write_text(
        "#include <math.h>\nfloat twice(float x) { return 2 * fabsf(x); }"
    )
    (tmp_path / "b.c").write_text(
        '#include <stdio.h>\n#include "rules.h"\nfloat thrice(float x) { return twice(x) + x; }\n'
        'void report(void) { puts("unused"); }'
    )
    flags = [tmp_path / "a.c", tmp_path / "b.c", "-I", tmp_path / "rules", "-DBASE=10"]
    source = write_game(top='#include "rules.h"', value="BASE + thrice(state->steps)")
    library = compile_library(source, flags=flags)
    assert after_a_step(library, device) == [13, 13]
    if find_spec("ziglang"):
        assemble(build_kernel(library), tmp_path)


def test_only_c_code_can_run_there(tmp_path, monkeypatch):
    library = shutil.copy(quickly_compiled(HERE / "probe.c"), tmp_path / "probe.so")
    with pytest.raises(InvalidArgument, match="a kernel is built from the source"):
        DeviceEnv(library, 1, device="cpu", level=1)

    class Shaped(native.MineSweeper):
        def act(self, actions, obs_space=None):
            raise NotImplementedError

    monkeypatch.setitem(entity_gym.registry._names._registry, "Shaped", {"c": Shaped})
    with pytest.raises(InvalidArgument, match="Shaped overrides act in Python"):
        DeviceEnv("Shaped", 1, device="cpu")


def assemble(kernel, folder, card="sm_90"):
    """The report of NVIDIA's assembler, from the package nvidia-cuda-nvcc."""
    found = [Path(each) for each in find_spec("nvidia").submodule_search_locations]
    if not (ptxas := next((p for each in found for p in each.glob("cu*/bin/ptxas")), None)):
        pytest.skip("needs nvidia-cuda-nvcc")
    command = [ptxas, "--warning-as-error", "-v", f"-arch={card}", kernel, "-o", folder / "a.cubin"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stderr


@needs_extra
@pytest.mark.parametrize(("name", "options"), GAMES[:3])
def test_the_ptx_of_the_examples_assembles(name, options, tmp_path, monkeypatch):
    kernel = build_kernel(name, **options)
    assert "'eg_kernel_step'" in assemble(kernel, tmp_path, "sm_75")
    assert not re.search(r" [1-9]\d* bytes spill", assemble(kernel, tmp_path))
    # Such an instruction would round differently from the CPU, or let the assembler fuse it.
    rough = re.findall(
        r"\t((?:add|sub|mul|div|sqrt)(?:\.approx|\.full)?\.f\d+)", kernel.read_text()
    )
    assert rough == []
    drawings = [p for p in kernel.parent.glob("*.ptx") if "eg_kernel_render" in p.read_text()]
    assemble(max(drawings, key=os.path.getmtime), tmp_path)


def calls_of_every_function():
    """Expressions of `x`, which is 1, by the function that they call."""
    calls = {
        "abs": "abs(-n)", "labs": "labs(-n)", "llabs": "llabs(-n)",
        "memset": "*(char *)memset(text, 5, n)", "memcpy": '*(char *)memcpy(text, "xy", n)',
        "memmove": "((char *)memmove(text + n, text, 2))[1]", "strcpy": "*strcpy(text, two + n)",
        "memcmp": 'memcmp(two, "ac", n + 1) < 0', "memchr": "(char *)memchr(two, 97 + n, 2) - two",
        "strlen": "strlen(two + n)", "strchr": "strchr(two, 97 + n) - two",
        "strcmp": 'strcmp(two + n, "a") > 0', "strncmp": 'strncmp(two, "ac", n)',
    }  # fmt: skip
    special = {
        "acosh": "(x + 1)", "fma": "(x, 3, 2)", "ldexp": "(x, 3)", "scalbn": "(x, 3)",
        "frexp": "(x * 9, &n)", "modf": "(x * 9, &REAL)",
    }  # fmt: skip
    binary = "atan2 pow hypot fmod remainder fmin fmax fdim copysign nextafter"
    special |= dict.fromkeys(binary.split(), "(x * 7, 1.5)")
    for name in _gpu_functions() - calls.keys():
        for_float = name[-1] == "f" and name[:-1] in _gpu_functions()
        base, real = (name[:-1], "f") if for_float else (name, "d")
        calls[name] = name + special.get(base, "(x)").replace("REAL", real)
        if base == "sincos":
            calls[name] = f"({name}(x, &{real}, &{real}2), {real} - {real}2)"
    return dict(sorted(calls.items()))


def test_every_function_that_a_gpu_has_gives_the_hosts_result(write_game, tmp_path, device):
    calls = calls_of_every_function()
    assert {"sinf", "erf", "erff", "sqrt", "sincosf", "llround", "strlen"} < calls.keys()
    cases = "".join(f"case {i}: return {call};\n" for i, call in enumerate(calls.values()))
    source = write_game(
        top="static double call(int id, int n, double x) { double d, d2; float f, f2;\n"
        f'char text[4] = "pqr", two[] = "ab"; switch (id) {{ {cases} }} return 0; }}',
        value="call(game->id, 1 + state->steps, 0.7 + state->steps)",
    )
    shown = values_of(DeviceEnv(source, len(calls), device=device).reset())
    expected = NativeEnv(source, len(calls)).reset().features["Thing"].as_array().ravel()
    assert dict(zip(calls, shown, strict=True)) == pytest.approx(
        dict(zip(calls, expected, strict=True)), rel=1e-6
    )
    if find_spec("ziglang"):
        assemble(build_kernel(source), tmp_path)


@needs_extra
def test_what_only_the_build_for_a_gpu_can_see_is_named_too(write_game):
    with pytest.raises(NativeError, match="cannot run on a GPU, which lacks __errno_location"):
        build_kernel(write_game(top="#include <errno.h>", value="errno"))


@pytest.mark.parametrize("target", ["cpu", pytest.param("cuda", marks=needs_extra)])
def test_the_cache_follows_the_source_its_includes_and_the_shapes(target, write_game, tmp_path):
    (tmp_path / "local.h").write_text("#define VALUE 1\n")
    source = write_game(top='#include "local.h"', value="VALUE")
    kernel = build_kernel(source, device=target)
    made = kernel.stat().st_mtime_ns
    assert (build_kernel(source, device=target), kernel.stat().st_mtime_ns) == (kernel, made)
    wider = build_kernel(source, device=target, max_entities=2)
    (tmp_path / "local.h").write_text("#define VALUE 2\n")
    assert len({kernel, wider, build_kernel(source, device=target)}) == 3
    assert after_a_step(source, "cpu") == [2, 2]


@needs_extra
@pytest.mark.parametrize("variable", ["CFLAGS", "C_INCLUDE_PATH", "CC"])
def test_the_ptx_follows_what_the_variables_bring_in(variable, write_game, tmp_path, monkeypatch):
    source = write_game(top="#ifndef GAIN\n#include <gain.h>\n#endif", value="GAIN")
    for gain, in_hex in [(111, "42DE0000"), (222, "435E0000")]:
        (tmp_path / "gain.h").write_text(f"#define GAIN {gain}\n")
        values = {"CFLAGS": f"-isystem {tmp_path}", "CC": f"cc -DGAIN={gain}"}
        monkeypatch.setenv(variable, values.get(variable, str(tmp_path)))
        ptx = build_kernel(source).read_text()
        assert in_hex in ptx or str(int(in_hex, 16)) in ptx


def run_elsewhere(folder, code, hidden=("ziglang",)):
    """With the package, the game and the cache in `folder`, and no tools of the system."""
    shutil.copytree(PACKAGE, folder / "entity_gym", dirs_exist_ok=True)
    code = f"import sys; sys.modules.update(dict.fromkeys({list(hidden)}))\n{code}"
    variables = {key: value for key, value in os.environ.items() if key != "CC"}
    variables |= {"PATH": str(folder), "ENTITY_GYM_CACHE": str(folder / "cache")}
    result = subprocess.run(
        [sys.executable, "-c", code], cwd=folder, env=variables, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()


def test_a_machine_with_no_compiler_runs_what_another_one_built(tmp_path, monkeypatch, device):
    here, there = tmp_path / "here", tmp_path / "there"
    here.mkdir()
    (here / "local.h").write_text("#define VALUE 5\n")
    (here / "game.c").write_text(
        small_game('#include "local.h"', value="VALUE", render="*rgb = 9;")
    )
    monkeypatch.setenv("ENTITY_GYM_CACHE", str(here / "cache"))
    build_kernel(here / "game.c", device=device)
    ptx = build_kernel(here / "game.c").name if find_spec("ziglang") else None
    here.rename(there)
    code = f"""
import entity_gym
from entity_gym.device import DeviceEnv, build_kernel
from entity_gym.errors import MissingCompiler
print(entity_gym.__file__)
env = DeviceEnv("game.c", 1, device={device!r})
print(env.reset().features["Thing"].item(), env.render(1).max())
print({ptx!r} and build_kernel("game.c").name)
for change in ("", "#undef VALUE\\n#define VALUE 6\\n"):
    open("local.h", "a").write(change)
    try:
        DeviceEnv("game.c", 1, device={device!r}, max_entities=1 if change else 2)
    except MissingCompiler:
        print("needs a compiler")
"""
    package, *lines = run_elsewhere(there, code)
    assert Path(package).is_relative_to(there)
    assert lines == ["5.0 9", str(ptx), "needs a compiler", "needs a compiler"]


@needs_extra
def test_the_extra_is_all_that_a_build_needs(tmp_path):
    code = """
from entity_gym.device import DeviceEnv, build_kernel
print(build_kernel("MultiSnake").suffix)
print(DeviceEnv("MultiSnake", 1, device="cpu", seed=0).reset().features["Food"].tolist())
"""
    expected = DeviceEnv("MultiSnake", 1, device="cpu", seed=0).reset().features["Food"].tolist()
    assert run_elsewhere(tmp_path, code, hidden=()) == [".ptx", str(expected)]


def test_without_the_extra_the_error_names_it(write_game, monkeypatch):
    monkeypatch.setitem(sys.modules, "ziglang", None)
    with pytest.raises(MissingCompiler, match=r'pip install "entity-gym\[cuda\]"'):
        build_kernel(write_game(value="12345"))
