"""A worker in a Ray actor."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from entity_gym._ipc import Worker, WorkerLost
from entity_gym._util import needs_extra
from entity_gym.env._internal import ShardHost
from entity_gym.errors import InvalidArgument

with needs_extra("ray", "entity_gym.distributed"):
    import ray

_USAGE_STATISTICS = "RAY_USAGE_STATS_ENABLED"


def ensure_cluster() -> None:
    """Keep the user's cluster, or start a local one with no dashboard and no usage statistics."""
    if not ray.is_initialized():
        os.environ[_USAGE_STATISTICS] = "0"
        ray.init(address="local", include_dashboard=False)


class ShardActor:
    def __init__(self) -> None:
        self._host = ShardHost()

    def handle(self, request: Any) -> Any:
        return self._host(request)

    def close(self) -> None:
        self._host.close()


class ActorWorker(Worker):
    def __init__(self, options: Mapping[str, Any]) -> None:
        try:
            # An actor that Ray restarted by itself would have no environments.
            self.actor = ray.remote(ShardActor).options(**{**options, "max_restarts": 0}).remote()
        except (TypeError, ValueError) as error:
            raise InvalidArgument(f"Ray refuses the actor_options {options}: {error}") from error
        self._reply: Any = None

    def send(self, request: Any) -> None:
        # Each reply has its own reference, so an interruption cannot mix them up.
        self._reply = self.actor.handle.remote(request)
        self.busy = True

    def take_reply(self) -> Any:
        try:
            reply = ray.get(self._reply)
        except ray.exceptions.RayError as error:
            raise WorkerLost(f"was lost: {error}") from error
        self.busy = False
        return reply

    @classmethod
    def wait(
        cls, workers: Sequence["ActorWorker"], timeout: float | None, needs_all: bool
    ) -> list["ActorWorker"]:
        replies = [worker._reply for worker in workers]
        ready, pending = ray.wait(replies, timeout=timeout)
        if ready and pending:
            ready += ray.wait(pending, num_returns=len(pending), timeout=0)[0]
        return [worker for worker in workers if worker._reply in ready]

    @classmethod
    def stop_all(cls, workers: Sequence["ActorWorker"], patience: float) -> None:
        if not ray.is_initialized():  # Any other call would start a new cluster.
            return
        closed = [worker.actor.close.remote() for worker in workers]
        try:
            ray.wait(closed, num_returns=len(closed), timeout=patience)
        finally:
            for worker in workers:
                ray.kill(worker.actor)
