"""Environments spread over processes of this machine."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any, cast

from entity_gym._ipc import ProcessWorker, context_for, usable_cores
from entity_gym._util import at_least
from entity_gym.env._workers import Shard, ShardedVectorizer, ShardHost
from entity_gym.env.environment import Environment

__all__ = ["ParallelEnvList", "Shard"]


class ParallelEnvList(ShardedVectorizer):
    """Steps environments in worker processes, and gives the same batches as ``EnvList``.

    :param create_env: Builds one environment, in a worker. It may be a lambda or a closure.
    :param num_envs: How many to build. Earlier workers take the remainder of an uneven split.
    :param num_processes: The most workers to start.
    :param start_method: ``"spawn"``, ``"forkserver"`` or ``"fork"``. By default, each worker
        imports the main script and the game for itself.
    :param seed: As for ``EnvList``, like ``autoreset`` and ``strict``.
    :param timeout: Seconds to wait for a worker's answer; by default, for ever.
    :param restart: Replace a worker that dies or times out, and report its episodes as truncated,
        instead of raising ``WorkerError``.
    """

    def __init__(
        self,
        create_env: Callable[[], Environment],
        num_envs: int,
        num_processes: int,
        start_method: str | None = None,
        seed: int | None = None,
        autoreset: bool = True,
        strict: bool = False,
        timeout: float | None = None,
        restart: bool = False,
    ) -> None:
        num_processes = at_least(1, "num_processes", num_processes)
        context = context_for(start_method)
        spin = hasattr(os, "sched_yield") and num_processes <= usable_cores()
        super().__init__(
            lambda number, factory: ProcessWorker(context, partial(ShardHost, factory), spin),
            create_env,
            num_envs,
            num_processes,
            seed,
            autoreset,
            strict,
            timeout,
            restart,
            forks=start_method == "fork",
        )
        self.num_processes = num_processes

    @property
    def num_envs(self) -> int:
        """The number of environments."""
        return len(self) // self.num_players

    @property
    def envs_per_process(self) -> int:
        """The most environments in one worker."""
        return max(each.games for each in self._entity_gym.backend.pool.members)

    @property
    def processes(self) -> list[Any]:
        """The workers, as ``multiprocessing`` processes."""
        return [
            cast(ProcessWorker, each.worker).process
            for each in self._entity_gym.backend.pool.members
        ]
