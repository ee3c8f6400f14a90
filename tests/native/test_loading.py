"""Compiling, loading and configuring a library."""

import ctypes
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import entity_gym
from entity_gym.errors import InvalidArgument, InvalidState, MissingCompiler, NativeError
from entity_gym.native import NativeEnv, compile_library, get_include
from entity_gym.testing import check_vec_env
from tests.native.support import HERE, needs_compiler, probe, quickly_compiled
from tests.support.batches import rollout, rows

pytestmark = needs_compiler
PACKAGE = Path(entity_gym.__file__).parent
COMPILER = os.environ.get("CC", "cc").split()
JSON = r'"[[\"players\",%d]]"'


def by_hand(*flags):
    return NativeEnv(compile_library(HERE / "by_hand.c", flags=flags), 3)


def test_any_library_that_implements_the_abi_is_a_vectorizer():
    with by_hand() as vec:
        vec.reset()
        assert vec.act({}).reward.tolist() == [7, 7, 7]


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("-DVERSION=2", "has ABI version 2, but this release needs 1"),
        ("-DNO_LOAD", "lacks the symbol eg_abi_load"),
        ('-DDESCRIPTION="[["', "gave a bad description"),
        ("-DSTEP_STATUS=-5", "eg_abi_step of .* returned the status -5"),
        ("-DSTEP_STATUS=EG_BAD_ACTIONS", "refused actions that fit"),
        ("-DEXTRA_ROWS=1000", "reports 1003 rows in buffer 1, which has room for 11"),
        ("-DEXTRA_ROWS=-1", "gave 2 rows in buffer 1; expected 3"),
    ],
)
def test_a_library_that_breaks_the_abi(flag, message):
    with pytest.raises(NativeError, match=message), by_hand(flag) as vec:
        rollout(vec, 1)


def test_files_that_are_no_game(tmp_path):
    for name, text, error, message in [
        ("empty.c", "int x;", NativeError, "lacks the symbol eg_abi_version.*EG_EXPORT"),
        ("typo.c", "\nint x = y;", NativeError, "(?s)could not compile.*typo.c:2"),
        ("lost.c", '#include "lost.h"', NativeError, "(?s)could not compile.*lost.h"),
        ("text.so", "hello", NativeError, "cannot load .* as a shared library"),
        ("absent.so", None, InvalidArgument, "there is no file"),
        ("absent.c", None, InvalidArgument, "there is no file"),
    ]:
        if text is not None:
            (tmp_path / name).write_text(text + "\n")
        with pytest.raises(error, match=message):
            NativeEnv(tmp_path / name, 1)


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setenv("ENTITY_GYM_CACHE", str(tmp_path / "a cache"))
    (tmp_path / "local.h").write_text("#define VALUE 1\n")
    (tmp_path / "game.c").write_text('#include "local.h"\nint value = VALUE;\n')
    return tmp_path / "game.c"


def test_the_cache_follows_the_source_its_includes_the_flags_and_the_compiler(source, monkeypatch):
    libraries = [compile_library(source)]
    made = libraries[0].stat().st_mtime_ns
    assert libraries[0].parent.name == "a cache"
    assert compile_library(source).stat().st_mtime_ns == made
    source.with_name("local.h").write_text("#define VALUE 2\n")
    libraries.append(compile_library(source))
    source.write_text(source.read_text() + "int other;\n")
    libraries.append(compile_library(source))
    libraries.append(compile_library(source, flags=["-O1"]))
    monkeypatch.setenv("CFLAGS", "-O0")
    libraries.append(compile_library(source))
    wrapper = source.with_name("mycc")
    wrapper.write_text(f'#!/bin/sh\nexec {os.environ.get("CC", "cc")} "$@"\n')
    wrapper.chmod(0o755)
    monkeypatch.setenv("CC", str(wrapper))
    libraries.append(compile_library(source))
    assert len(set(libraries)) == 6
    libraries[-1].unlink()
    assert compile_library(source).exists()


@pytest.mark.parametrize(
    "flags", [["part.c"], [Path("part.o")], ["-L.", "-lpart"], ["-L", ".", "-l", "part"]]
)
def test_the_cache_follows_the_files_that_are_linked(source, flags, monkeypatch):
    monkeypatch.chdir(source.parent)
    source.write_text(
        'int part(void); __attribute__((visibility("default"))) int f(void) { return part(); }'
    )
    for value in (1, 2):
        Path("part.c").write_text(f"int part(void) {{ return {value}; }}")
        subprocess.run([*COMPILER, "-fPIC", "-c", "part.c"], check=True)
        subprocess.run(["ar", "rcs", "libpart.a", "part.o"], check=True)
        assert ctypes.CDLL(compile_library(source, flags=flags)).f() == value


def test_the_cache_notices_two_files_that_swap_their_contents(source):
    source.write_text('int values[] = {\n#include "a/v.h"\n#include "b/v.h"\n};')
    libraries = set()
    for values in ("12", "21"):
        for folder, value in zip("ab", values, strict=True):
            source.with_name(folder).mkdir(exist_ok=True)
            (source.with_name(folder) / "v.h").write_text(f"{value},")
        libraries.add(compile_library(source))
    assert len(libraries) == 2


def test_a_library_that_was_compiled_again_is_loaded_again(tmp_path):
    path, games = tmp_path / "game.so", []
    for players in (1, 2, 3, 1):
        built = compile_library(HERE / "by_hand.c", flags=[f"-DDESCRIPTION={JSON % players}"])
        path.unlink(missing_ok=True)
        shutil.copy(built, path)
        games.append(NativeEnv(path, 1))
    assert [game.num_players for game in games] == [1, 2, 3, 1]
    other = shutil.copy(built, tmp_path / "other.so")
    NativeEnv(other, 1).close()
    with open(other, "ab") as file:  # Any other change in place would ruin the loaded code.
        file.write(b"\0")
    with pytest.raises(NativeError, match="was overwritten after this process loaded it"):
        NativeEnv(other, 1)


@pytest.mark.parametrize(
    "call",
    [
        "eg_row(obs, 0, (double[]){1, 2}, 2)",
        "eg_mask(obs, 0, 1, (int[]){1, 0}, 2)",
        "eg_row(obs, 0, 1, 2)",
    ],
)
def test_values_of_the_wrong_type_do_not_compile(source, call):
    source.write_text(f'#include "entity_gym.h"\nvoid f(eg_obs *obs) {{ {call}; }}\n')
    with pytest.raises(NativeError, match=r"game.c:2:\d+: error"):
        compile_library(source)


def test_warnings_of_the_compiler_are_shown(source, capsys):
    source.write_text("int forgetful(void) {}\n")
    compile_library(source)
    assert "game.c:1:" in capsys.readouterr().err


def test_processes_may_compile_at_once(source):
    script = (
        "import ctypes, sys; from entity_gym.native import compile_library; print(flush=True); "
        "sys.stdin.read(); ctypes.CDLL(compile_library(sys.argv[1]))"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": PACKAGE.parent}
    processes = [
        subprocess.Popen([sys.executable, "-c", script, source], **pipes) for _ in range(2)
    ]
    for process in processes:
        process.stdout.readline()
        process.stdout.close()
    for process in processes:
        process.stdin.close()
    assert [process.wait(60) for process in processes] == [0, 0]
    assert [path.suffix for path in source.with_name("a cache").iterdir()] == [".so"]


def test_without_a_compiler_or_a_cache_the_error_says_so(source, monkeypatch):
    monkeypatch.setenv("ENTITY_GYM_CACHE", str(source / "below a file"))
    with pytest.raises(NativeError, match="cannot write to the cache.*ENTITY_GYM_CACHE"):
        compile_library(source)
    monkeypatch.setenv("CC", "no-such-cc")
    with pytest.raises(MissingCompiler, match='CC names "no-such-cc"'):
        entity_gym.make_vec("MineSweeper", 1, backend="c")
    monkeypatch.delenv("CC")
    monkeypatch.setenv("PATH", str(source.parent))
    monkeypatch.setitem(sys.modules, "ziglang", None)
    with pytest.raises(
        MissingCompiler, match=r"no C compiler was found: pip install .entity-gym\[c\]"
    ):
        NativeEnv(source, 1)


def test_the_header_and_the_examples_are_clean_c11():
    options = ["-std=c11", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-fsyntax-only"]
    sources = [*PACKAGE.glob("examples/native/*.c"), PACKAGE / "cli/starters/c.c.template"]
    assert len(sources) == 5
    subprocess.run([*COMPILER, *options, "-I", get_include(), "-x", "c", *sources], check=True)


def test_the_starter_is_a_sound_game(tmp_path):
    template = (PACKAGE / "cli/starters/c.c.template").read_text()
    (tmp_path / "coins.c").write_text(template.replace("__NAME__", "Coins"))
    with NativeEnv(quickly_compiled(tmp_path / "coins.c"), 16, seed=0, strict=True) as vec:
        check_vec_env(vec)
        batches = rollout(vec, 30)
    paid, ended = np.zeros(16), np.zeros(16, bool)
    for batch in batches:
        paid += batch.reward * ~ended
        for slot in np.flatnonzero(batch.done & ~ended):
            assert paid[slot] == pytest.approx(1 - batch[slot].final.features["Coin"].items() / 3)
        ended |= batch.done
    assert ended.all()
    assert paid.any()


def test_keys_reach_the_game():
    def settings(**config):
        with probe(2, **config) as vec:
            return rows(vec.reset().features["Settings"])[1][0]

    assert settings() == [1, 0.5, 0, 3, 0]
    table = np.arange(6, dtype=np.float32)[::2]
    given = {"level": np.int8(9), "speed": 2, "hard": True, "title": 'ü"', "table": table}
    assert settings(**given) == [9, 2, 1, 3, 6]
    assert settings(title=Path("a/b.c"), table=table.tobytes(), hard=1)[2:] == [1, 5, 6]
    assert list(probe(1).obs_space().entities) == ["Settings", 'A "draw"\\ü']


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({}, '^the key "level" is missing'),
        ({"level": 1, "sped": 1}, r"unknown key \"sped\"; the keys are \['level', 'speed', "),
        ({"level": 10}, "^level must be an integer from 1 to 9, got 10"),
        ({"level": 1.0}, "level must be an integer, got a number"),
        ({"level": True}, "level must be an integer, got true or false"),
        ({"level": 2**64 + 1}, "level must fit in 64 bits"),
        ({"level": None}, "level must be a number, a flag, text, .* got None"),
        ({"level": 1, "hard": 2}, "hard must be true or false, got 2"),
        ({"level": 1, "speed": float("nan")}, "speed must be a number, got nan"),
        ({"level": 1, "title": "a\0b"}, "title must be"),
        ({"level": 1, "table": "text"}, "table must be data, got text"),
        ({"level": 1, "table": np.array([None])}, "table must be"),
        ({"level": 1, "threads": 0}, "threads must be an integer of at least 1"),
        ({"level": 1, "first_id": 2**63}, "first_id and num_envs must add up to"),
    ],
)
def test_bad_keys_are_named(config, message):
    with pytest.raises(InvalidArgument, match=message):
        NativeEnv(quickly_compiled(HERE / "probe.c"), 1, **config)


@pytest.mark.parametrize("key", ["seed", "threads"])
def test_a_key_that_could_never_arrive_is_refused(key):
    with pytest.raises(InvalidArgument, match=f'key "{key}", which is an argument of NativeEnv'):
        by_hand(rf'-DDESCRIPTION="[[\"key\",\"{key}\",7]]"')


def test_a_failing_init_is_reported_and_a_reset_recovers():
    with pytest.raises(NativeError, match="env 2: no init"):
        probe(3, failing_init=2)
    with probe(2, failing_init=3, threads=2) as vec:
        vec.reset()
        with pytest.raises(NativeError, match="env 3: no init"):
            vec.resize(5)
        with pytest.raises(InvalidState, match="call reset"):
            vec.act({})
        assert len(rollout(vec, 0)[0]) == 2


def test_a_game_may_have_no_picture():
    with probe(1) as vec, pytest.raises(NotImplementedError, match="has no .render"):
        vec.render()
