"""ParallelEnvList with real processes, signals and shared memory."""

import gc
import multiprocessing
import os
import random
import re
import selectors
import signal
import subprocess
import sys
import textwrap
import threading
import time
from pathlib import Path

import numpy as np
import pytest

from entity_gym import make_vec
from entity_gym._ipc import arena, context_for
from entity_gym._ipc.channel import Channel
from entity_gym.env import EnvList, ParallelEnvList
from entity_gym.errors import InvalidArgument, InvalidState
from tests.support.batches import rollout
from tests.support.cluster import ROOT
from tests.support.faults import Fragile, all_exit, orders, pids, posix_only, steps
from tests.support.games import (
    Counter,
    Game,
    obs,
)

METHODS = multiprocessing.get_all_start_methods()
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
PREAMBLE = """
import os, signal, sys, threading, time
from entity_gym.env import EnvList, ParallelEnvList
from entity_gym.errors import InvalidState
from tests.support.batches import rollout
from tests.support.faults import *
from tests.support.games import *
if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)
"""


@pytest.fixture
def program(tmp_path):
    """Runs code as a main script, in a process group of its own."""

    def run(code, *prefix, guarded=True):
        script, code = tmp_path / "script.py", textwrap.dedent(code)
        script.write_text(PREAMBLE + (textwrap.indent(code, "    ") if guarded else code))
        return subprocess.run(
            [*prefix, sys.executable, "-W", "ignore::DeprecationWarning", script],
            cwd=tmp_path,
            env={**os.environ, "PYTHONPATH": str(ROOT)},
            capture_output=True,
            text=True,
            timeout=120,
            start_new_session=True,
        )

    return run


class OldStyle(Game):
    def reset(self):
        return obs(features={"A": [[random.random(), np.random.random()]]})

    def act(self, actions):
        return self.reset()


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
@pytest.mark.parametrize("method", METHODS)
def test_global_generators_differ_between_workers_and_follow_the_seed(method):
    def draws(seed):
        with ParallelEnvList(lambda: OldStyle(), 2, 2, method, seed) as vec:
            return vec.reset().features["A"].as_array().ravel().tolist()

    assert len({*draws(None), *draws(0), *draws(0)}) == 8


def test_make_vec_loads_a_file_in_each_worker(tmp_path):
    (tmp_path / "game.py").write_text("from entity_gym.examples import Count as Beans")
    name = f"{tmp_path}/game.py:Beans"
    with make_vec(name, 3, processes=2, seed=1, masked_choices=3) as vec:
        assert isinstance(vec, ParallelEnvList)
        assert rollout(vec, 5) == rollout(make_vec(name, 3, seed=1, masked_choices=3), 5)


def test_bad_arguments():
    with pytest.raises(InvalidArgument, match="num_processes"):
        ParallelEnvList(Counter, 1, 0)
    with pytest.raises(InvalidArgument, match="start_method must be one of"):
        ParallelEnvList(Counter, 1, 1, "thread")


def test_a_forgotten_vectorizer_ends_its_workers():
    workers = pids(ParallelEnvList(Fragile, 2, 2).reset())
    assert all_exit(workers)


@linux_only
def test_idle_workers_sleep():
    def states():
        return {Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] for pid in workers}

    with ParallelEnvList(Fragile, 2, 2) as vec:
        workers, deadline = pids(vec.reset()), time.monotonic() + 30
        while states() != {"S"} and time.monotonic() < deadline:
            time.sleep(0.01)
        assert states() == {"S"}


@pytest.mark.parametrize("method", METHODS)
def test_the_program_exits_if_the_parent_raises_without_close(program, method):
    result = program(f"""
        vec = ParallelEnvList(Fragile, 2, 2, {method!r})
        print(*pids(vec.reset()))
        raise KeyError("the trainer broke")
    """)
    assert (result.returncode, result.stderr.count("Traceback")) == (1, 1)
    assert result.stderr.endswith("KeyError: 'the trainer broke'\n")
    assert all_exit(list(map(int, result.stdout.split())))


@linux_only
@pytest.mark.parametrize("method", METHODS)
def test_workers_and_shared_memory_go_when_the_parent_is_killed(program, method):
    result = program(f"""
        vec = ParallelEnvList(Fragile, 2, 2, {method!r})
        print(*pids(vec.reset()))
        print(*[line for line in open("/proc/self/maps") if "/dev/shm" in line], sep="", flush=True)
        vec.send(orders(STALL, CARRY_ON))
        os.kill(os.getpid(), signal.SIGKILL)
    """)
    workers, *mappings = result.stdout.strip().splitlines()
    assert (result.returncode, result.stderr) == (-signal.SIGKILL, "")
    assert [line.endswith("(deleted)") for line in mappings] == [True, True]
    assert all_exit(list(map(int, workers.split())))


@posix_only
def test_ctrl_c_during_act(program):
    result = program("""
        vec = ParallelEnvList(lambda: Fragile("gate"), 2, 2)
        workers = pids(vec.reset())
        threading.Timer(0.3, os.killpg, (0, signal.SIGINT)).start()
        try:
            vec.act(orders(STALL, CARRY_ON))
        except KeyboardInterrupt:
            open("gate", "w").close()
        try:
            vec.act(orders(0, 0))
        except InvalidState as error:
            print(error)
        batch = vec.reset()
        print(steps(batch), steps(vec.act(orders(0, 0))), pids(batch) == workers)
    """)
    assert result.stderr == ""
    assert result.stdout.endswith("call reset\n[0.0, 0.0] [1.0, 1.0] True\n")


@posix_only
def test_an_interruption_within_a_message_never_gives_a_stale_reply(monkeypatch):
    def half_a_message(channel):
        os.read(channel.incoming.fileno(), 5)
        raise KeyboardInterrupt

    with ParallelEnvList(Fragile, 2, 2) as vec:
        vec.reset()
        with monkeypatch.context() as patch:
            patch.setattr(Channel, "receive", half_a_message)
            with pytest.raises(KeyboardInterrupt):
                vec.act(orders(0, 0))
        assert (steps(vec.reset()), steps(vec.act(orders(0, 0)))) == ([0, 0], [1, 1])


@pytest.mark.parametrize("method", [None, *sorted({*METHODS} - {"fork"})])
def test_a_script_without_a_main_guard_gets_a_hint(program, method):
    result = program(f"ParallelEnvList(Counter, 1, 1, {method!r})", guarded=False)
    assert "WorkerError: worker 0 exited with status 1 while starting; is the main" in result.stderr


@linux_only
@pytest.mark.parametrize("size", ["4k", "512k"])
def test_a_small_shared_memory_falls_back_with_a_warning(program, size):
    mount = f'mount -t tmpfs -o size={size} tmpfs /dev/shm && exec "$@"'
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode:
        pytest.skip("needs a mount namespace")
    code = """
        create = lambda: Scripted([[movers(count) for count in (1, 50000, 2, 50000)]])
        with ParallelEnvList(create, 2, 2) as vec:
            print(rollout(vec, 3) == rollout(EnvList(create, 2), 3))
    """
    result = program(code, *prefix)
    assert (result.returncode, result.stdout) == (0, "True\n")
    assert "shared memory is not available ([Errno 28] No space left" in result.stderr


@posix_only
@pytest.mark.parametrize("change", [("AVAILABLE", False), ("_MEMORY_FOLDER", "missing")])
def test_the_paths_of_windows_and_macos(monkeypatch, change):
    monkeypatch.setattr(arena, *change)
    monkeypatch.delattr("select.poll")
    monkeypatch.setattr("multiprocessing.connection._WaitSelector", selectors.SelectSelector)
    with ParallelEnvList(Counter, 3, 2, seed=0) as vec:
        assert rollout(vec, 4) == rollout(EnvList(Counter, 3, seed=0), 4)


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
@posix_only
def test_under_fork_the_factory_keeps_its_shared_objects():
    built = multiprocessing.get_context("fork").Value("i", 0)

    def create_env():
        with built.get_lock():
            built.value += 1
        return Counter()

    with ParallelEnvList(create_env, 3, 2, "fork") as vec:
        assert (built.value, vec.num_envs, vec.envs_per_process, len(vec.processes)) == (3, 3, 2, 2)


def test_seeding_numpy_in_the_parent_makes_games_that_use_it_repeat():
    def draw():
        np.random.seed(0)
        with ParallelEnvList(lambda: OldStyle(), 1, 1) as vec:
            return vec.reset().features["A"].as_array()[0, 1]

    assert draw() == draw()


def test_an_option_that_cannot_be_pickled_costs_no_worker():
    with ParallelEnvList(Fragile, 1, 1) as vec:
        vec.reset()
        with pytest.raises(TypeError, match="pickle"):
            vec.render(shade=threading.Lock())
        assert steps(vec.act(orders(0))) == [1]


@pytest.mark.parametrize("method", [None, *sorted({*METHODS} - {"fork"})])
def test_a_generator_that_a_module_makes_differs_between_workers(program, tmp_path, method):
    (tmp_path / "dice.py").write_text(
        "import numpy as np\nfrom tests.support.games import Game, obs\n"
        "RNG = np.random.default_rng()\n"
        "class Dice(Game):\n"
        "    def reset(self): return obs(features={'B': [[RNG.random()]]})\n"
        "    def act(self, actions): ...\n"
    )
    code = f"""
        from dice import Dice
        if __name__ == "__main__":
            with ParallelEnvList(Dice, 3, 3, {method!r}) as vec:
                print(len(set(vec.reset().features["B"].as_array().ravel())))
    """
    assert program(code, guarded=False).stdout == "3\n"


def test_macos_spawns(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    assert context_for(None).get_start_method() == "spawn"


@posix_only
@pytest.mark.parametrize("method", METHODS)
def test_a_forked_child_neither_steps_nor_ends_the_workers(program, method):
    result = program(f"""
        with ParallelEnvList(Fragile, 2, 2, {method!r}) as vec:
            vec.reset()
            step, grow = lambda: vec.act(orders(0, 0)), lambda: vec.resize(3)
            for call in (step, vec.reset, grow, vec.close):
                if not os.fork():
                    try:
                        call()
                    except InvalidState as error:
                        print("forked" in str(error))
                    sys.exit(0)
                os.wait()
            print(steps(vec.act(orders(0, 0))))
    """)
    assert (result.stdout, result.stderr) == ("True\n" * 3 + "[1.0, 1.0]\n", "")


def test_a_daemon_process_is_told_that_it_cannot_have_workers():
    with pytest.raises(InvalidState, match="a daemon process.* cannot start workers"):
        ParallelEnvList(lambda: ParallelEnvList(Counter, 1, 1), 1, 1)


def test_a_cached_function_that_workers_cannot_import_gets_advice(program):
    result = program("""
        import functools
        helper = functools.lru_cache(lambda: 3)
        helper.__qualname__ = "helper"
        ParallelEnvList(lambda: Counter(helper()), 1, 1)
    """)
    assert re.search("'helper'.* Move the function to a module.*start_method", result.stderr)


@linux_only
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
@pytest.mark.parametrize("method", METHODS)
def test_a_closed_vectorizer_keeps_no_descriptor(method):
    ParallelEnvList(Counter, 1, 1, method).close()  # This starts multiprocessing's own helpers.
    gc.collect()
    before = os.listdir("/proc/self/fd")
    with ParallelEnvList(Counter, 2, 2, method) as vec:
        vec.reset()
    assert len(os.listdir("/proc/self/fd")) == len(before)
    assert [(each.is_alive(), each.exitcode) for each in vec.processes] == [(False, 0)] * 2


def test_more_workers_than_windows_can_wait_for_at_once():
    with ParallelEnvList(Counter, 33, 33, seed=0) as vec:
        assert rollout(vec, 2) == rollout(EnvList(Counter, 33, seed=0), 2)
