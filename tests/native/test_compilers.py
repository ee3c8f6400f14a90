"""Which compiler is used, and that each of them will do."""

import ctypes
import shutil
import subprocess
import sys

import pytest

from entity_gym import make_vec
from entity_gym.errors import MissingCompiler
from entity_gym.native import NativeEnv, compile_library, get_include
from entity_gym.native._toolchain import find_compiler, words_of
from tests.native.support import HERE
from tests.support.batches import rollout
from tests.support.faults import posix_only


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


@pytest.fixture
def broken_cc(tmp_path, monkeypatch):
    """As on a new Mac. It is the only program on the path."""
    (tmp_path / "cc").write_text("#!/bin/sh\necho no developer tools >&2\nexit 1\n")
    (tmp_path / "cc").chmod(0o755)
    monkeypatch.delenv("CC", raising=False)
    return lambda: monkeypatch.setenv("PATH", str(tmp_path))


@posix_only
def test_a_compiler_that_cannot_build_is_named(broken_cc, monkeypatch):
    broken_cc()
    monkeypatch.setitem(sys.modules, "ziglang", None)
    with pytest.raises(MissingCompiler, match=r"cc cannot build \(no developer tools\).*\[c\]"):
        find_compiler()


@posix_only
def test_a_compiler_may_need_cflags(broken_cc, monkeypatch, tmp_path):
    broken_cc()
    (tmp_path / "cc").write_text('#!/bin/sh\n[ "$1" = --sysroot=here ]\n')
    monkeypatch.setenv("CFLAGS", "--sysroot=here")
    assert find_compiler() == [str(tmp_path / "cc")]


@posix_only
@needs("cc")
def test_the_extra_c_stands_in_and_plays_the_same_games(broken_cc, tmp_path):
    pytest.importorskip("ziglang")
    expected = rollout(make_vec("MineSweeper", 4, backend="c", seed=0), 20)
    broken_cc()
    assert find_compiler()[0].endswith("zig")
    assert rollout(make_vec("MineSweeper", 4, backend="c", seed=0), 20) == expected
    (tmp_path / "first.h").write_text('__attribute__((visibility("default"))) int value = 7;')
    (tmp_path / "game.c").write_text("")
    library = compile_library(tmp_path / "game.c", flags=["-include", tmp_path / "first.h"])
    assert ctypes.c_int.in_dll(ctypes.CDLL(library), "value").value == 7


@needs("clang")
def test_clang_is_silent(monkeypatch, capfd):
    monkeypatch.setenv("CC", "clang")
    flags = ["-O0", "-Wall", "-Werror", "-I", str(HERE), "-L", str(HERE), "-DUNUSED"]
    assert compile_library(HERE / "raid.c", flags=flags).exists()
    assert capfd.readouterr().err == ""


@posix_only
@needs("c++")
def test_a_library_in_cpp_loads(tmp_path):
    command = ["c++", "-shared", "-fPIC", "-I", get_include(), "-x", "c++", HERE / "by_hand.c"]
    subprocess.run([*command, "-o", tmp_path / "game.so"], check=True)
    assert rollout(NativeEnv(tmp_path / "game.so", 2), 1)[-1].reward.tolist() == [7, 7]


def test_paths_in_variables(monkeypatch, tmp_path):
    (spaced := tmp_path / "Program Files" / "cc.exe").parent.mkdir()
    spaced.touch()
    monkeypatch.setenv("CC", str(spaced))
    assert words_of("CC") == [str(spaced)]
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setenv("CC", r'C:\msys64\bin\gcc.exe "-IC:\My Games"')
    assert words_of("CC") == [r"C:\msys64\bin\gcc.exe", r"-IC:\My Games"]
