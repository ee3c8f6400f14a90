"""A vectorizer whose environments live in workers. Processes and Ray actors share all of it."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from multiprocessing.util import Finalize
from numbers import Real
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from entity_gym._ipc import Worker
from entity_gym._util import at_least
from entity_gym.env._seeding import checked_seed
from entity_gym.env._spaces import ObsSpace
from entity_gym.env._vec_obs import requests_of
from entity_gym.env._vectorizer import INTERRUPTED, SENT, CallOrder, Vectorizer
from entity_gym.env._workers.backend import WorkerBackend, shards_of
from entity_gym.env._workers.host import Shard
from entity_gym.env._workers.pool import Member, WorkerPool
from entity_gym.env.env_list import EnvList
from entity_gym.env.environment import Environment
from entity_gym.env.vec_env import VecActions, VecEnv, VecObs
from entity_gym.errors import InvalidArgument
from entity_gym.ragged._internal import Array, Ints

_Self = TypeVar("_Self", bound="ShardedVectorizer")


@dataclass
class ShardFactory:
    """Marks a factory that builds a whole shard, not one environment."""

    create: Callable[[Shard], VecEnv]
    #: Resizing a shard gives the games that `create` would have built.
    can_grow: bool = False


def _env_list(create_env: Callable[[], Environment], shard: Shard) -> VecEnv:
    return EnvList(create_env, **asdict(shard))


class ShardedVectorizer(Vectorizer[WorkerBackend]):
    """Checks the actions here, so that no worker steps unless all can."""

    def __init__(
        self,
        start_worker: Callable[[int, Any], Worker],
        create_env: Callable[[], Environment] | ShardFactory,
        num_envs: int,
        max_workers: int,
        seed: int | None,
        autoreset: bool,
        strict: bool,
        timeout: float | None,
        restart: bool,
        forks: bool = False,
    ) -> None:
        num_envs = at_least(1, "num_envs", num_envs)
        seed = None if seed is None else checked_seed(seed)
        if timeout is not None and not (isinstance(timeout, Real) and timeout > 0):
            raise InvalidArgument(f"timeout must be a positive number or None, got {timeout!r}")
        if restart and not autoreset:
            raise InvalidArgument("restart=True starts new episodes, so it needs autoreset=True")
        if isinstance(create_env, ShardFactory):
            factory = create_env
        elif callable(create_env):
            factory = ShardFactory(partial(_env_list, create_env), can_grow=True)
        else:
            raise InvalidArgument(f"create_env must build an environment, got {create_env!r}")
        # A forked worker inherits the factory as it is, with any locks or shared arrays in it.
        inherited, sent = (factory.create, None) if forks else (None, factory.create)
        pool = WorkerPool(
            lambda number: start_worker(number, inherited),
            sent,
            seed,
            autoreset,
            timeout,
            restart,
            factory.can_grow,
        )
        # Also at exit, and before multiprocessing waits for its children.
        Finalize(self, pool.close, exitpriority=10)
        order = CallOrder(type(self).__name__)
        try:
            backend = WorkerBackend(pool, num_envs, max_workers, order)
        except BaseException:
            pool.abandon()
            raise
        super().__init__(backend, autoreset, strict, order)

    @classmethod
    def hosting(
        cls: type[_Self], create_shard: Callable[[Shard], VecEnv], *args: Any, **options: Any
    ) -> _Self:
        """Like the constructor, but each worker builds any ``VecEnv`` with ``create_shard``."""
        return cls(ShardFactory(create_shard), *args, **options)  # type: ignore[arg-type]

    @property
    def num_workers(self) -> int:
        """The number of workers that have environments."""
        return len(self._entity_gym.backend.active())

    def act(self, actions: VecActions, obs_space: ObsSpace | None = None) -> VecObs:
        control, members = self._entity_gym, self._entity_gym.backend.active()
        control.require_ready("act")
        self._renew_requests(members)
        values = control.checker.check(actions, control.requests, control.backend.env_ids)
        if obs_space is not None:
            control.use_filter(obs_space, resetting=False)
        self._start_step(members, values)
        return self.recv()  # A subclass may override it.

    def send(self, actions: VecActions, env_ids: ArrayLike | None = None) -> None:
        """Start a step, and return at once.

        :param env_ids: The ``env_ids`` of the batch that the actions answer; by default, all. They
            must be all environments of some workers that are not stepping.
        """
        control, backend = self._entity_gym, self._entity_gym.backend
        if control.order.blocked not in (None, SENT):
            raise control.order.refusal("send")
        members = backend.active() if env_ids is None else self._owners(env_ids)
        for member in members:
            if member in backend.stepping:
                reason = f"{member} has actions already; call recv first"
                raise control.order.refusal("send", reason)
        self._renew_requests(members)
        values = control.checker.check(actions, control.requests, self._slots_of(members))
        self._start_step(members, values)

    def recv(self, min_workers: int | None = None) -> VecObs:
        """The batch of the workers that have finished their step; see its ``env_ids``.

        :param min_workers: Return once this many are ready, or all if fewer are stepping. By
            default, wait for all that are stepping.
        """
        control, order = self._entity_gym, self._entity_gym.order
        if order.blocked != SENT:
            raise order.refusal("recv", order.blocked or "nothing was sent; call send first")
        if min_workers is not None and at_least(1, "min_workers", min_workers) > self.num_workers:
            raise InvalidArgument(f"min_workers is {min_workers}, of {self.num_workers} workers")
        batch = control.run(control.backend.finish_step, min_workers)
        if control.backend.stepping:
            order.blocked = SENT
        return batch

    def _start_step(self, members: list[Member], values: dict[str, Array]) -> None:
        control = self._entity_gym
        control.order.blocked = INTERRUPTED
        control.backend.start_step(members, values, control.requests)
        control.order.blocked = SENT

    def _renew_requests(self, members: list[Member]) -> None:
        """The actions may answer other workers than those in the last batch."""
        control, shards = self._entity_gym, shards_of(members)
        if shards != control.backend.joined:
            control.requests = requests_of(
                control.backend.join(shards).action_masks, control.strict
            )

    def _slots_of(self, members: list[Member]) -> Ints:
        env_ids, players = self._entity_gym.backend.env_ids, self.num_players
        shards = shards_of(members)
        return np.concatenate([env_ids[ids.start * players : ids.stop * players] for ids in shards])

    def _owners(self, env_ids: ArrayLike) -> list[Member]:
        given, active = np.ravel(env_ids), self._entity_gym.backend.active()
        named = set(given.tolist())
        members = [each for each in active if each.shards[0].start * self.num_players in named]
        if not members or not np.array_equal(self._slots_of(members), given):
            raise InvalidArgument(
                f"env_ids must list all slots of some workers in order, as a batch's env_ids do; "
                f"got {given} for {', '.join(map(str, active))}"
            )
        return members
