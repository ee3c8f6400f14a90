"""Workers and their shards: starting them, waiting for them, and what to do when they fail."""

import os
import random
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from entity_gym import errors
from entity_gym._ipc import Arrays, Worker, WorkerLost
from entity_gym.env._seeding import derive_seed
from entity_gym.env._workers.host import Call, Failure, Shard
from entity_gym.errors import InvalidArgument, WorkerError

_CLOSE_PATIENCE = 3.0
_PATIENCE_AFTER_A_FAULT = 0.5
# Starting Python and importing a game can take far longer than a step.
_LEAST_START_TIMEOUT = 120.0


# A caller catches these as it would without workers, or as the failure of a worker.
class _ObservationInWorker(errors.InvalidObservation, WorkerError): ...


class _ArgumentInWorker(errors.InvalidArgument, WorkerError): ...


class _StateInWorker(errors.InvalidState, WorkerError): ...


class _NotImplementedInWorker(NotImplementedError, WorkerError): ...


_SAME_KIND: dict[str, type[WorkerError]] = {
    "InvalidObservation": _ObservationInWorker,
    "InvalidArgument": _ArgumentInWorker,
    "InvalidState": _StateInWorker,
    "NotImplementedError": _NotImplementedInWorker,
}


@dataclass(eq=False)
class Post:
    """A place for a worker. It outlasts the worker, which may be replaced."""

    number: int
    worker: Worker
    #: The ids of the environments in each of its shards. It has several only after `resize`.
    shards: list[range] = field(default_factory=list)
    deadline: float = float("inf")
    restarts: int = 0
    #: The filter that the worker has been told to use.
    filter: object = None
    #: The worker was replaced, and no batch has shown that yet.
    lost: bool = False
    needs_reset: bool = False

    def __str__(self) -> str:
        ids = ", ".join(
            f"{s.start} to {s[-1]}" if len(s) > 1 else str(s.start) for s in self.shards
        )
        return f"worker {self.number} (environments {ids})" if ids else f"worker {self.number}"


@dataclass
class Reply:
    results: list[Any]
    arrays: Arrays


#: None in place of a reply: the worker was lost, and has been replaced by one with fresh shards.
Replies = dict[Post, Reply | None]


class WorkerPool:
    """`create_shard` is None if the workers have it from the start, as forked ones do."""

    def __init__(
        self,
        start_worker: Callable[[int], Worker],
        create_shard: Callable[[Shard], Any] | None,
        seed: int | None,
        autoreset: bool,
        timeout: float | None,
        restart: bool,
    ) -> None:
        self._factory = None if create_shard is None else _pickled(create_shard)
        self.posts: list[Post] = []
        self.seed = seed
        self.restart = restart
        self.closed = False
        self._start_worker = start_worker
        # One from each generator, so that seeding either makes the games that use it repeat.
        self._global_seeds = (
            [random.getrandbits(64), int(np.random.randint(2**31 - 1))]
            if seed is None
            else [seed] * 2
        )
        self._autoreset = autoreset
        self._timeout = timeout
        self._owner = os.getpid()

    def add_workers(self, count: int) -> None:
        before = len(self.posts)
        for number in range(before, before + count):
            self.posts.append(Post(number, self._start_worker(number)))
        self._load(self.posts[before:])

    def build(self, shards: Mapping[Post, Sequence[range]], again: bool = False) -> list[bytes]:
        """Add shards to these workers, and return the pickled spaces of each shard."""
        for post, added in shards.items():
            post.shards += added
            seed = self.seed
            if seed is not None and again:
                seed = derive_seed(seed, f"restart {post.restarts}")  # Or it would replay itself.
            wanted = [Shard(len(ids), ids.start, seed, self._autoreset) for ids in added]
            self.post(post, [(shard.first_id, "build", (shard,)) for shard in wanted])
            if self._timeout is not None:
                post.deadline += self._timeout * sum(map(len, added))
        running = any(len(post.shards) > len(added) for post, added in shards.items())
        replies = self.collect(list(shards), may_restart=running)
        return [result for reply in replies.values() if reply for result in reply.results]

    def settle(self) -> None:
        """Throw away the replies that an error or an interruption has left unread."""
        for post in self.posts:
            if post.worker.torn:
                self._replace(post)
            elif post.worker.busy:
                post.deadline = self._deadline(self._timeout)
                self.collect([post], raise_failures=False)

    def post(self, post: Post, calls: list[Call], arrays: Arrays | None = None) -> None:
        post.deadline = self._deadline(self._timeout)
        post.worker.post(calls, arrays or {})

    def collect(
        self,
        posts: Sequence[Post],
        enough: int | None = None,
        may_restart: bool = True,
        raise_failures: bool = True,
    ) -> Replies:
        """Wait for `enough` of these workers, by default all, and take all replies that are in."""
        replies: Replies = {}
        waiting = list(posts)
        while waiting and len(replies) < (enough or len(posts)):
            left = min(post.deadline for post in waiting) - time.monotonic()
            workers = [post.worker for post in waiting]
            ready = workers[0].wait(workers, None if left == float("inf") else max(left, 0.0))
            now = time.monotonic()
            for post in [p for p in waiting if p.worker in ready or p.deadline <= now]:
                waiting.remove(post)
                try:
                    if post.worker not in ready:
                        raise WorkerLost(f"did not answer in time (timeout={self._timeout})")
                    results, arrays = post.worker.take_reply()
                except WorkerLost as loss:
                    self._recover(post, f"{post} {loss}", may_restart)
                    replies[post] = None
                    continue
                if isinstance(results, Failure) and raise_failures:
                    raise _error_of(results, post)
                replies[post] = Reply(results, arrays)
        return replies

    def close(self, patience: float = _CLOSE_PATIENCE) -> None:
        if not self.closed and os.getpid() == self._owner:
            self.closed = True
            if workers := [post.worker for post in self.posts]:
                workers[0].stop_all(workers, patience)

    def abandon(self) -> None:
        self.close(_PATIENCE_AFTER_A_FAULT)

    def _deadline(self, timeout: float | None) -> float:
        return float("inf") if timeout is None else time.monotonic() + timeout

    def _load(self, posts: Sequence[Post]) -> None:
        for post in posts:
            purpose = f"worker {post.number}/{post.restarts}"
            seeds = [derive_seed(seed, purpose) for seed in self._global_seeds]
            self.post(post, [(0, "load", (self._factory, *seeds))])
            post.deadline = max(post.deadline, self._deadline(_LEAST_START_TIMEOUT))
        self.collect(posts, may_restart=False)

    def _recover(self, post: Post, what_happened: str, may_restart: bool) -> None:
        if not (self.restart and may_restart):
            self.abandon()
            raise WorkerError(what_happened) from None
        self._replace(post)
        warnings.warn(f"{what_happened}, and was restarted", RuntimeWarning, stacklevel=1)

    def _replace(self, post: Post) -> None:
        try:
            post.worker.stop_all([post.worker], patience=0.0)
            post.worker, post.restarts = self._start_worker(post.number), post.restarts + 1
            post.filter, post.lost, post.needs_reset = None, True, True
            self._load([post])
            shards, post.shards = post.shards, []
            self.build({post: shards}, again=True)
        except BaseException:
            self.abandon()
            raise


def _pickled(factory: object) -> bytes:
    import cloudpickle

    try:
        return bytes(cloudpickle.dumps(factory))
    except Exception as error:
        raise InvalidArgument(f"the factory cannot be sent to a worker: {error}") from error


def _error_of(failure: Failure, post: Post) -> WorkerError:
    details = f"\n\nIn {post}:\n{failure.traceback}"
    if failure.kind in _SAME_KIND:
        named = failure.env_id is None or failure.message.startswith("env ")
        culprit = "" if named else f"env {failure.env_id}: "
        return _SAME_KIND[failure.kind](culprit + failure.message + details)
    culprit = str(post) if failure.env_id is None else f"env {failure.env_id}"
    return WorkerError(f"{culprit} raised {failure.kind}: {failure.message}{details}")
