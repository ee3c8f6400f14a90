"""Threads and processes: forks, Ctrl-C, closing and crashes."""

import os
import signal
import sys
import threading
import time
from dataclasses import asdict

import pytest

from entity_gym.env import Entity, ObsSpace, ParallelEnvList
from entity_gym.errors import InvalidState, NativeError, WorkerError
from entity_gym.examples.native import MineSweeper
from tests.native.support import needs_compiler, probe
from tests.support.batches import choices, rollout

pytestmark = needs_compiler
DRAW, CRASH, INTERRUPT, FAIL, OVERRUN = range(5)
# Python 3.12 warns of every fork in a process with threads.
may_fork = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


def do(*wishes):
    return {"do": choices(*[[wish] for wish in wishes])}


def threads_now():
    return set(os.listdir("/proc/self/task"))


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_threads_end_when_the_games_are_closed_or_collected():
    closed, dropped = probe(8, threads=3), probe(2, threads=100)
    before = threads_now()  # Some are left from other tests, and may end at any time.
    closed.reset()
    dropped.reset()
    started = threads_now() - before
    assert len(started) == 2 + 1
    closed.close()
    del dropped
    # The system lists a thread for a moment after it was joined.
    deadline = time.monotonic() + 60
    while started & threads_now() and time.monotonic() < deadline:
        time.sleep(0.001)
    assert not started & threads_now()


@may_fork
def test_a_forked_worker_steps_games_whose_threads_stayed_behind():
    with MineSweeper(64, seed=0, threads=2) as vec:
        expected = rollout(vec, 20)
        with ParallelEnvList.hosting(lambda _: vec, 64, 1, start_method="fork") as forked:
            forked.reseed(0)
            assert rollout(forked, 20) == expected
        vec.reseed(0)
        assert rollout(vec, 20) == expected


@pytest.fixture
def wakeup_pipe():
    """Gets a byte for each signal. The handler is set since a background job ignores Ctrl-C."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    previous = signal.set_wakeup_fd(writer)
    yield reader
    signal.set_wakeup_fd(previous)
    signal.signal(signal.SIGINT, handler)
    os.close(reader)
    os.close(writer)


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_calls_for_a_reset(threads, wakeup_pipe):
    with probe(4, threads=threads, wakeup_pipe=wakeup_pipe) as vec:
        vec.reset()
        with pytest.raises(KeyboardInterrupt):
            vec.act(do(DRAW, DRAW, DRAW, INTERRUPT))
        with pytest.raises(InvalidState, match="call reset"):
            vec.act(do(*[DRAW] * 4))
        vec.reset()
        assert vec.act(do(*[DRAW] * 4)).features['A "draw"\\ü'].items() == 4


def test_ctrl_c_during_a_change_of_filter_leaves_no_half_of_it(monkeypatch):
    with MineSweeper(2, seed=0) as vec, MineSweeper(2, seed=0) as twin:
        vec.reset()
        call = vec._entity_gym.backend.handle.call

        def interrupted(*arguments):
            call(*arguments)
            raise KeyboardInterrupt

        with monkeypatch.context() as patch:
            patch.setattr(vec._entity_gym.backend.handle, "call", interrupted)
            with pytest.raises(KeyboardInterrupt):
                vec.reset(ObsSpace(entities={"Robot": Entity([])}))
        with pytest.raises(InvalidState, match="call reset"):
            vec.reset_where([])
        vec.reseed(0)
        assert vec.reset() == twin.reset()


def test_the_first_failure_is_the_one_reported():
    with probe(4, threads=4) as vec:
        vec.reset()
        with pytest.raises(NativeError, match="^env 1: asked to fail after 0 draws"):
            vec.act(do(DRAW, FAIL, DRAW, FAIL))


def test_closing_from_another_thread_waits_for_the_call():
    vec, errors, running = MineSweeper(20000, threads=2), [], threading.Event()

    def reset_until_closed():
        try:
            while True:
                vec.reset()
                running.set()
        except InvalidState as error:
            errors.append(str(error))

    thread = threading.Thread(target=reset_until_closed)
    thread.start()
    running.wait(30)
    vec.close()
    thread.join(30)
    assert ["closed" in error for error in errors] == [True]


@pytest.mark.parametrize("threads", [1, 2])
def test_a_crash_in_a_worker_is_a_worker_error(threads):
    def create(shard):
        return probe(**asdict(shard), threads=threads)

    with ParallelEnvList.hosting(create, 4, 2) as vec:
        vec.reset()
        with pytest.raises(WorkerError, match="SIGSEGV"):
            vec.act(do(DRAW, DRAW, DRAW, CRASH))
