"""The vectorizer on Ray."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from entity_gym._util import at_least
from entity_gym.distributed._actor import ActorWorker, ensure_cluster
from entity_gym.env._internal import ShardedVectorizer
from entity_gym.env.environment import Environment
from entity_gym.errors import InvalidArgument


class RayEnvList(ShardedVectorizer):
    """Steps environments in Ray actors, and otherwise behaves as ``ParallelEnvList`` does.

    It joins the cluster if ``ray.init`` has been called. If not, it starts a local one, which lasts
    until the program exits.

    :param num_workers: The most actors to start.
    :param actor_options: Ray's options for each actor, such as ``num_cpus`` or
        ``scheduling_strategy``: one dict for all, or a list with one per worker.
    """

    def __init__(
        self,
        create_env: Callable[[], Environment],
        num_envs: int,
        num_workers: int,
        seed: int | None = None,
        autoreset: bool = True,
        strict: bool = False,
        timeout: float | None = None,
        restart: bool = False,
        actor_options: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        num_workers = at_least(1, "num_workers", num_workers)
        if actor_options is None or isinstance(actor_options, Mapping):
            options = [actor_options or {}] * num_workers
        elif len(options := list(actor_options)) != num_workers:
            raise InvalidArgument(f"got {len(options)} actor_options for {num_workers} workers")

        def start_worker(number: int, inherited: None) -> ActorWorker:
            ensure_cluster()
            return ActorWorker(options[number])

        super().__init__(
            start_worker,
            create_env,
            num_envs,
            num_workers,
            seed,
            autoreset,
            strict,
            timeout,
            restart,
        )
