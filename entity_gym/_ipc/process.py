"""A worker in a process of this machine."""

import multiprocessing
import multiprocessing.connection
import os
import select
import signal
import threading
import time
import warnings
import weakref
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from math import inf
from multiprocessing.connection import Connection
from typing import Any

from entity_gym._ipc import arena, scheduling
from entity_gym._ipc.channel import Channel
from entity_gym._ipc.worker import Worker, WorkerLost

_SPIN_SECONDS = 0.002
_NAP_SECONDS = 0.05
_ORPHAN_GRACE_SECONDS = 2.0
# Before Python 3.13, Windows cannot wait for more handles than this at once.
_MOST_HANDLES = 60

_workers: "weakref.WeakSet[ProcessWorker]" = weakref.WeakSet()


class ProcessWorker(Worker):
    """
    :param spin: Let the worker poll briefly for its next request before it sleeps, which saves the
        time to wake it. Only for workers that have a core each.
    """

    def __init__(self, context: Any, create_handler: Callable[[], Any], spin: bool) -> None:
        # Two pipes, since a duplex one is a socket, which takes twice as long for each message.
        replies, their_replies = context.Pipe(duplex=False)
        their_requests, requests = context.Pipe(duplex=False)
        arena_file, self._warned, self._answered = None, False, False
        try:
            arena_file = arena.create_file() if arena.AVAILABLE else None
        except OSError as error:
            self._warn_of_shortage(str(error))
        self._channel = Channel(replies, requests, arena_file)
        self._replied = False
        self.process = context.Process(
            target=_serve,
            args=(their_requests, their_replies, arena_file, create_handler, spin),
            daemon=True,
        )
        _workers.add(self)
        with closing(their_requests), closing(their_replies):
            self.process.start()
        self._signals = [_waitable(replies), self.process.sentinel]

    def send(self, request: Any) -> None:
        prepared = self._channel.prepare(request)
        self.torn = self.busy = True
        with suppress(ConnectionError):
            self._channel.announce(*prepared)
        self.torn = False

    def take_reply(self) -> Any:
        self.torn = True
        try:
            # A child of the game may hold the pipe open after the worker has died.
            if not self._replied and not self._channel.incoming.poll():
                raise EOFError
            reply = self._channel.receive()
        except (EOFError, OSError):
            raise WorkerLost(self._cause_of_death()) from None
        self.torn = self.busy = False
        self._answered = True
        if self._channel.shortage and not self._warned:
            self._warn_of_shortage(self._channel.shortage)
        return reply

    @classmethod
    def wait(
        cls, workers: Sequence["ProcessWorker"], timeout: float | None, needs_all: bool
    ) -> list["ProcessWorker"]:
        # Under fork, a child of the game holds the sentinel open too, so ask now and then.
        deadline = time.monotonic() + (inf if timeout is None else timeout)
        if needs_all and len(workers) > 2:
            # Waking up costs as much as taking several replies. The last worker was the last to get
            # its request, so sleep until it answers, but not so long that a failure goes unnoticed.
            _readable(workers[-1]._signals, min(_NAP_SECONDS, inf if timeout is None else timeout))
        signals = [each for worker in workers for each in worker._signals]
        while True:
            left = max(0.0, deadline - time.monotonic())
            ready = _readable(signals, min(left, 0.5))
            for worker in workers:
                worker._replied = worker._signals[0] in ready
            if ready:
                return [w for w in workers if w._replied or w._signals[1] in ready]
            if (dead := [w for w in workers if not w.process.is_alive()]) or not left:
                return dead

    @classmethod
    def stop_all(cls, workers: Sequence["ProcessWorker"], patience: float) -> None:
        for worker in workers:
            worker._channel.close()
        deadline = time.monotonic() + patience
        try:
            for worker in workers:
                worker.process.join(max(0.0, deadline - time.monotonic()))
        finally:
            for worker in workers:
                if worker.process.is_alive():
                    worker.process.kill()
        for worker in workers:
            worker.process.join(1.0)
            if worker.process.exitcode is not None:
                # This frees its descriptors. After `Process.close`, even `is_alive` would raise.
                worker.process._popen.close()

    def _disown(self) -> None:
        """In a forked child: the worker stays its parent's."""
        # Pipes that stayed open here would hide the parent's death from the worker.
        self._channel.incoming.close()
        self._channel.outgoing.close()
        # At exit, multiprocessing ends every daemon process in this set.
        vars(multiprocessing.process)["_children"].discard(self.process)

    def _cause_of_death(self) -> str:
        self.process.join(1.0)
        code = self.process.exitcode
        if code is None:
            return "closed its pipe"
        if code < 0:
            name = next((each.name for each in signal.Signals if each == -code), -code)
            return f"was killed by signal {name}"
        hint = ' while starting; is the main script guarded by `if __name__ == "__main__":`?'
        return f"exited with status {code}{'' if self._answered else hint}"

    def _warn_of_shortage(self, cause: str) -> None:
        self._warned = True
        warnings.warn(
            f"shared memory is not available ({cause}), so batches go through a pipe, which is "
            "slower; in a container, raise --shm-size",
            RuntimeWarning,
            stacklevel=1,
        )


def _disown_workers() -> None:
    for worker in _workers:
        worker._disown()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_workers)


def _waitable(pipe: Connection) -> Any:
    return pipe.fileno() if hasattr(select, "poll") else pipe


def _readable(signals: list[Any], timeout: float) -> list[Any]:
    """It may return none before the time is up."""
    if not hasattr(select, "poll"):
        groups = [signals[at : at + _MOST_HANDLES] for at in range(0, len(signals), _MOST_HANDLES)]
        timeout = timeout if len(groups) == 1 else min(timeout, 0.001)
        wait = multiprocessing.connection.wait
        return [each for group in groups for each in wait(group, timeout)]
    # The same as above, without building a selector on every step.
    poller = select.poll()
    for descriptor in signals:
        poller.register(descriptor, select.POLLIN)
    return [descriptor for descriptor, _ in poller.poll(timeout * 1000)]


def _serve(
    requests: Connection,
    replies: Connection,
    arena_file: Connection | None,
    create_handler: Callable[[], Any],
    spin: bool,
) -> None:
    # Ctrl-C reaches the whole process group, and what it means is for the parent to decide.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    scheduling.let_the_waker_finish()
    channel = Channel(requests, replies, arena_file)
    # The handler answers for the errors of its own work, so these mean that the parent hung up.
    with closing(create_handler()) as handle, suppress(EOFError, OSError):
        while True:
            if spin:
                _spin_until_readable(requests)
            channel.send(handle(channel.receive()))


def _spin_until_readable(pipe: Connection) -> None:
    deadline = time.perf_counter() + _SPIN_SECONDS
    while not _readable([_waitable(pipe)], 0) and time.perf_counter() < deadline:
        os.sched_yield()


def _exit_with_parent() -> None:
    """For a worker that is stuck in a game, and so does not notice the closed pipe."""
    parent, parent_id = multiprocessing.parent_process(), os.getppid()
    while parent is not None and parent.is_alive() and os.getppid() == parent_id:
        parent.join(1.0)
    time.sleep(_ORPHAN_GRACE_SECONDS)
    os._exit(1)
