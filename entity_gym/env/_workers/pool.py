"""Workers and their shards: starting them, waiting for them, and what to do when they fail."""

import heapq
import os
import random
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from entity_gym import errors
from entity_gym._ipc import Worker, WorkerLost
from entity_gym.env._observation import Filter
from entity_gym.env._seeding import derive_seed, shortened
from entity_gym.env._workers.host import Call, Failure, Shard
from entity_gym.errors import InvalidArgument, InvalidState, WorkerError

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
class Member:
    """A worker and its shards. If the worker is lost, another takes over the same member."""

    number: int
    worker: Worker
    #: The ids of the environments in each of its shards. It has several only after `resize`.
    shards: list[range] = field(default_factory=list)
    deadline: float = float("inf")
    restarts: int = 0
    #: The filter that the worker has been told to use.
    filter: Filter | None = None
    #: The worker was replaced, and no batch has shown that yet.
    lost: bool = False
    needs_reset: bool = False

    @property
    def games(self) -> int:
        return sum(map(len, self.shards))

    def __str__(self) -> str:
        ids = ", ".join(
            f"{s.start} to {s[-1]}" if len(s) > 1 else str(s.start) for s in self.shards
        )
        return f"worker {self.number} (environments {ids})" if ids else f"worker {self.number}"


#: The results of each member's calls. None means that its worker was lost, and has been replaced
#: by one with fresh shards.
Replies = dict[Member, list[Any] | None]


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
        shards_can_grow: bool,
    ) -> None:
        self._factory = None if create_shard is None else _pickled(create_shard)
        self.members: list[Member] = []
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
        self._shards_can_grow = shards_can_grow
        self._owner = os.getpid()

    def require_owner(self) -> None:
        if os.getpid() != self._owner:
            raise InvalidState(
                "these workers belong to the process that started them, and this one was forked "
                "from it; build another vectorizer here"
            )

    def add_workers(self, count: int) -> None:
        before = len(self.members)
        for number in range(before, before + count):
            self.members.append(Member(number, self._start_worker(number)))
        self._load(self.members[before:])

    def member_to_extend(self, start: int, stop: int) -> Member | None:
        """The member whose last shard should take the games with these ids, if any.

        Each shard adds to the cost of every step. So once all workers have several, the newest
        shard grows until its worker has twice the games of the idlest. A vectorizer that grows in
        small steps then has one more shard per worker each time it doubles, at most.
        """
        if self._shards_can_grow and all(len(member.shards) > 1 for member in self.members):
            last = next(member for member in self.members if member.shards[-1].stop == start)
            if last.games + stop - start <= 2 * min(member.games for member in self.members):
                return last
        return None

    def add_shards(self, start: int, stop: int) -> list[bytes]:
        """Spread the games with these ids so that the loads end up as even as can be, earlier
        workers first. Returns the pickled spaces of each new shard."""
        loads = [(member.games, member.number) for member in self.members]
        heapq.heapify(loads)
        counts = [0] * len(loads)
        for _ in range(stop - start):
            load, number = loads[0]
            heapq.heapreplace(loads, (load + 1, number))
            counts[number] += 1
        edges = pairwise(accumulate(counts, initial=start))
        pairs = zip(self.members, edges, strict=True)
        return self._build({member: [range(*ids)] for member, ids in pairs if range(*ids)})

    def _build(self, shards: Mapping[Member, Sequence[range]], again: bool = False) -> list[bytes]:
        """Add shards to these workers, and return the pickled spaces of each shard."""
        for member, added in shards.items():
            member.shards += added
            seed = self.seed
            if seed is not None and again:
                seed = derive_seed(seed, f"restart {member.restarts}")  # Or it would replay itself.
            seed = None if seed is None else shortened(seed)
            wanted = [Shard(len(ids), ids.start, seed, self._autoreset) for ids in added]
            self.send(member, [Call(shard.first_id, "build", (shard,)) for shard in wanted])
            self.allow_time_to_build(member, sum(map(len, added)))
        running = any(len(member.shards) > len(added) for member, added in shards.items())
        replies = self.collect(list(shards), may_restart=running)
        return [result for reply in replies.values() if reply for result in reply]

    def allow_time_to_build(self, member: Member, games: int) -> None:
        member.deadline += (self._timeout or 0) * games

    def settle(self) -> None:
        """Throw away the replies that an error or an interruption has left unread."""
        self.require_owner()
        for member in self.members:
            if member.worker.torn:
                self._replace(member)
            elif member.worker.busy:
                member.deadline = self._deadline(self._timeout)
                self.collect([member], raise_failures=False)

    def send(self, member: Member, calls: list[Call]) -> None:
        self.require_owner()
        member.deadline = self._deadline(self._timeout)
        member.worker.send(list(map(tuple, calls)))  # Plain tuples pickle several times as fast.

    def collect(
        self,
        members: Sequence[Member],
        enough: int | None = None,
        may_restart: bool = True,
        raise_failures: bool = True,
    ) -> Replies:
        """Wait for `enough` of these workers, by default all, and take all replies that are in."""
        self.require_owner()
        replies: Replies = {}
        waiting = {member.worker: member for member in members}
        while waiting and len(replies) < (enough or len(members)):
            timeout = None
            if self._timeout is not None:
                timeout = max(0, min(each.deadline for each in waiting.values()) - time.monotonic())
            workers = list(waiting)
            ready = workers[0].wait(workers, timeout, needs_all=enough is None)
            now = time.monotonic()
            late = [each for each in workers if waiting[each].deadline <= now and each not in ready]
            for worker in ready + late:
                member = waiting.pop(worker)
                try:
                    if worker in late:
                        raise WorkerLost(f"did not answer in time (timeout={self._timeout})")
                    results = worker.take_reply()
                except WorkerLost as loss:
                    self._recover(member, f"{member} {loss}", may_restart)
                    replies[member] = None
                    continue
                if isinstance(results, Failure) and raise_failures:
                    raise _error_of(results, member)
                replies[member] = results
        return replies

    def close(self, patience: float = _CLOSE_PATIENCE) -> None:
        if not self.closed and os.getpid() == self._owner:
            self.closed = True
            if workers := [member.worker for member in self.members]:
                workers[0].stop_all(workers, patience)

    def abandon(self) -> None:
        self.close(_PATIENCE_AFTER_A_FAULT)

    def _deadline(self, timeout: float | None) -> float:
        return float("inf") if timeout is None else time.monotonic() + timeout

    def _load(self, members: Sequence[Member]) -> None:
        for member in members:
            purpose = f"worker {member.number}/{member.restarts}"
            seeds = [derive_seed(seed, purpose) for seed in self._global_seeds]
            self.send(member, [Call(0, "load", (self._factory, *seeds))])
            member.deadline = max(member.deadline, self._deadline(_LEAST_START_TIMEOUT))
        self.collect(members, may_restart=False)

    def _recover(self, member: Member, what_happened: str, may_restart: bool) -> None:
        if not (self.restart and may_restart):
            self.abandon()
            raise WorkerError(what_happened) from None
        self._replace(member)
        warnings.warn(f"{what_happened}, and was restarted", RuntimeWarning, stacklevel=1)

    def _replace(self, member: Member) -> None:
        try:
            member.worker.stop_all([member.worker], patience=0.0)
            member.worker, member.restarts = self._start_worker(member.number), member.restarts + 1
            member.filter, member.lost, member.needs_reset = None, True, True
            self._load([member])
            shards, member.shards = member.shards, []
            self._build({member: shards}, again=True)
        except BaseException:
            self.abandon()
            raise


def _pickled(factory: object) -> bytes:
    import cloudpickle

    try:
        return bytes(cloudpickle.dumps(factory))
    except Exception as error:
        raise InvalidArgument(f"the factory cannot be sent to a worker: {error}") from error


def _error_of(failure: Failure, member: Member) -> WorkerError:
    details = f"\n\nIn {member}:\n{failure.traceback}"
    if failure.kind in _SAME_KIND:
        named = failure.env_id is None or failure.message.startswith("env ")
        culprit = "" if named else f"env {failure.env_id}: "
        return _SAME_KIND[failure.kind](culprit + failure.message + details)
    culprit = str(member) if failure.env_id is None else f"env {failure.env_id}"
    return WorkerError(f"{culprit} raised {failure.kind}: {failure.message}{details}")
