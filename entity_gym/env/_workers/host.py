"""The worker's side of a sharded vectorizer: it builds shards and runs calls on them."""

import pickle
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from entity_gym._ipc import Packed, unpack
from entity_gym.env._seeding import derive_seed, give_seed, seed_global_generators
from entity_gym.env._spaces import ActionSpace, ObsSpace
from entity_gym.env._vec_obs import VecObs, unflatten_buffers
from entity_gym.env._vectorizer import Vectorizer
from entity_gym.env._workers.packed_batch import pack_batch
from entity_gym.env.vec_env import VecEnv
from entity_gym.env.wrappers import VecEnvWrapper
from entity_gym.errors import InvalidArgument


@dataclass(frozen=True)
class Shard:
    """Adjacent environments for a worker to build. The fields are keywords of ``EnvList``.

    :param num_envs: How many.
    :param first_id: The id of the first one.
    :param seed: The same for all shards, as is the seed of a later ``reseed``. Combine it with
        each environment's id. It fits 32 bits.
    :param autoreset: The setting of the whole vectorizer.
    """

    num_envs: int
    first_id: int
    seed: int | None
    autoreset: bool


class Failure(NamedTuple):
    """An exception in a worker, in a form that is sure to pickle."""

    kind: str
    message: str
    traceback: str
    env_id: int | None


class ShardFacts(NamedTuple):
    obs_space: ObsSpace
    action_space: dict[str, ActionSpace]
    players: int
    seedable: bool
    can_grow: bool


class Call(NamedTuple):
    #: The first id of the shard that it is for; 0 if it is for the whole worker.
    first_id: int
    #: A method of `ShardHost`.
    method: str
    arguments: tuple[Any, ...] = ()


class ShardHost:
    """Answers a list of calls with a list of results, or with a `Failure`."""

    def __init__(self, create_shard: Any = None) -> None:
        self._shards: dict[int, VecEnv] = {}
        self._filter: ObsSpace | None = None
        self._create: Callable[[Shard], VecEnv] = create_shard
        self._global_seed: int | None = None

    def __call__(self, calls: list[Call]) -> list[Any] | Failure:
        results: list[Any] = []
        try:
            for first_id, method, arguments in calls:
                result = getattr(self, method)(first_id, *arguments)
                if isinstance(result, VecObs):
                    result = pack_batch(self._numbered(first_id, result))
                results.append(result)
        except Exception as error:
            env_id = getattr(error, "_entity_gym_env_id", None)
            return Failure(type(error).__name__, str(error), traceback.format_exc(), env_id)
        return results

    def close(self) -> None:
        with ExitStack() as stack:
            while self._shards:
                stack.callback(self._shards.popitem()[1].close)

    def load(self, _: int, pickled_factory: bytes | None, seed: int, numpy_seed: int) -> None:
        if pickled_factory is not None:
            try:
                self._create = pickle.loads(pickled_factory)
            except AttributeError as error:
                if "__main__" not in str(error) and "__mp_main__" not in str(error):
                    raise
                raise InvalidArgument(
                    f"a worker cannot load the factory: {error}. Only the name of a cached or "
                    "compiled function is sent, and a worker does not run a notebook or the code "
                    "under the main guard. Move the function to a module, or on Linux give "
                    'ParallelEnvList start_method="fork"'
                ) from error
        seed_global_generators(seed, numpy_seed)  # Forked workers would all draw the same numbers.

    def build(self, first_id: int, shard: Shard) -> bytes:
        import cloudpickle  # A space may be of a class from the main script.

        vec = self._create(shard)
        if not isinstance(vec, VecEnv):
            raise InvalidArgument(f"create_shard must build a VecEnv, got {vec!r}")
        self._shards[first_id] = vec
        if len(vec) != shard.num_envs * vec.num_players or vec.autoreset != shard.autoreset:
            raise InvalidArgument(
                f"create_shard was asked for {shard}, but built {len(vec) // vec.num_players} "
                f"environments with autoreset={vec.autoreset}"
            )
        seedable = type(_owner_of("reseed", vec)).reseed is not VecEnv.reseed
        grows = isinstance(vec, Vectorizer) and vec._entity_gym.backend.can_grow()
        facts = ShardFacts(vec.obs_space(), vec.action_space(), vec.num_players, seedable, grows)
        return bytes(cloudpickle.dumps(facts))

    def drop(self, first_id: int) -> None:
        self._shards.pop(first_id).close()

    def try_filter(self, first_id: int, wanted: ObsSpace, resetting: bool) -> None:
        vec = _owner_of("obs_space", self._shards[first_id])
        if isinstance(vec, Vectorizer):
            # It must not stay in force, since another shard may yet refuse it.
            control, before = vec._entity_gym, vec._entity_gym.filter
            control.use_filter(wanted, resetting)
            control.use_filter(before.space, resetting=True)

    def keep_filter(self, _: int, wanted: ObsSpace) -> None:
        self._filter = wanted

    def reseed(self, first_id: int, seed: int) -> None:
        give_seed(self._shards[first_id].reseed, seed)
        self._global_seed = derive_seed(seed, f"worker {min(self._shards)}")

    def reset(self, first_id: int) -> VecObs:
        if self._global_seed is not None:
            seed_global_generators(self._global_seed)
            self._global_seed = None
        return self._shards[first_id].reset(self._filter)

    def act(self, first_id: int, packed: Packed) -> VecObs:
        actions = unflatten_buffers("actions", unpack(packed))
        return self._shards[first_id].act(actions, self._filter)

    def reset_where(self, first_id: int, slots: list[int]) -> VecObs:
        return self._shards[first_id].reset_where(slots)

    def resize(self, first_id: int, num_envs: int) -> VecObs:
        return self._shards[first_id].resize(num_envs)

    def render(self, first_id: int, options: dict[str, Any]) -> Any:
        return np.asarray(self._shards[first_id].render(**options))

    def _numbered(self, first_id: int, batch: VecObs) -> VecObs:
        """A shard may count its environments from 0."""
        first_slot = first_id * self._shards[first_id].num_players
        if shift := first_slot - int(batch.env_ids[0]):
            batch.env_ids = batch.env_ids + shift
            if batch.final is not None:
                batch.final.env_ids = batch.final.env_ids + shift
        return batch


def _owner_of(method: str, vec: VecEnv) -> VecEnv:
    """The vectorizer beneath the wrappers that only pass `method` on."""
    while getattr(type(vec), method) is getattr(VecEnvWrapper, method):
        vec = vec.env  # type: ignore[attr-defined]
    return vec
