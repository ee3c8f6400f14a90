"""A vectorizer whose environments live in workers. Processes and Ray actors share all of it."""

import pickle
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from multiprocessing.util import Finalize
from numbers import Real
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from entity_gym._ipc import Arrays, Worker
from entity_gym._util import at_least
from entity_gym.env._seeding import checked_seed
from entity_gym.env._spaces import ObsSpace
from entity_gym.env._vec_obs import (
    Flat,
    Request,
    VecActions,
    VecObs,
    flatten_batch,
    join_flat_batches,
    key_of,
    level_out,
    requests_of,
    split_values,
    unflatten_batch,
)
from entity_gym.env._vectorizer import CLOSED, INTERRUPTED, SENT, Vectorizer
from entity_gym.env._workers.host import Call, Shard, prefix_of
from entity_gym.env._workers.pool import Post, Replies, WorkerPool
from entity_gym.env.env_list._internal import fastest_env_list
from entity_gym.env.environment import Environment
from entity_gym.env.vec_env import VecEnv
from entity_gym.errors import InvalidArgument, WorkerError
from entity_gym.ragged._internal import Ints

_Self = TypeVar("_Self", bound="ShardedVectorizer")
_CallsFor = Callable[[range], list[tuple[str, tuple[Any, ...]]]]


@dataclass
class _ShardFactory:
    """Marks a factory that builds a whole shard, not one environment."""

    create: Callable[[Shard], VecEnv]


def _env_list(create_env: Callable[[], Environment], shard: Shard) -> VecEnv:
    return fastest_env_list(create_env, **asdict(shard))


def _act_calls(ids: range) -> list[Any]:
    return [("act", ())]


def _no_calls(ids: range) -> list[Any]:
    return []


def _part_of(arrays: Arrays, first_id: int) -> Arrays:
    return {key: array for key, array in arrays.items() if key.startswith(prefix_of(first_id))}


class ShardedVectorizer(Vectorizer):
    """Checks the actions here, so that no worker steps unless all can."""

    def __init__(
        self,
        start_worker: Callable[[int, Any], Worker],
        create_env: Callable[[], Environment] | _ShardFactory,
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
        if isinstance(create_env, _ShardFactory):
            create_shard = create_env.create
        elif callable(create_env):
            create_shard = partial(_env_list, create_env)
        else:
            raise InvalidArgument(f"create_env must build an environment, got {create_env!r}")
        # A forked worker inherits the factory as it is, with any locks or shared arrays in it.
        inherited, sent = (create_shard, None) if forks else (None, create_shard)
        self._pool = WorkerPool(
            lambda number: start_worker(number, inherited), sent, seed, autoreset, timeout, restart
        )
        # Also at exit, and before multiprocessing waits for its children.
        Finalize(self, self._pool.close, exitpriority=10)
        self._max_workers = max_workers
        self._stepping: list[Post] = []
        # What the last batch asked for, and the first id of each of its shards.
        self._last_requests: tuple[list[int], dict[str, Request]] = [], {}
        # These two are keyed by the first id of a shard.
        self._last_flats: dict[int, Arrays] = {}
        self._unsent_seeds: dict[int, int] = {}
        try:
            spaces = self._add_shards(0, num_envs)
            obs_space, action_space, players = spaces[0]
            super().__init__(obs_space, action_space, num_envs, autoreset, strict, players=players)
            self._compare_spaces(spaces)
        except BaseException:
            self._pool.abandon()
            raise
        self._filter = self._filter_of_last_batch = self._full_space

    @classmethod
    def hosting(
        cls: type[_Self], create_shard: Callable[[Shard], VecEnv], *args: Any, **options: Any
    ) -> _Self:
        """Like the constructor, but each worker builds any ``VecEnv`` with ``create_shard``."""
        return cls(_ShardFactory(create_shard), *args, **options)  # type: ignore[arg-type]

    @property
    def num_workers(self) -> int:
        """The number of workers that have environments."""
        return len(self._active())

    def act(self, actions: VecActions, obs_space: ObsSpace | None = None) -> VecObs:
        self._require_ready("act")
        posts = self._active()
        shares = self._checked_shares(actions, posts)
        if obs_space is not None:
            self._use_filter(obs_space, resetting=False)
        self._start_step(posts, shares)
        return self.recv()

    def send(self, actions: VecActions, env_ids: ArrayLike | None = None) -> None:
        """Start a step, and return at once.

        :param env_ids: The ``env_ids`` of the batch that the actions answer; by default, all. They
            must be all environments of some workers that are not stepping.
        """
        if self._blocked not in (None, SENT):
            raise self._cannot("send")
        posts = self._active() if env_ids is None else self._owners(env_ids)
        for post in posts:
            if post in self._stepping:
                raise self._cannot("send", f"{post} has actions already; call recv first")
        self._start_step(posts, self._checked_shares(actions, posts))

    def recv(self, min_workers: int | None = None) -> VecObs:
        """The batch of the workers that have finished their step; see its ``env_ids``.

        :param min_workers: Return once this many are ready, or all if fewer are stepping. By
            default, wait for all that are stepping.
        """
        if self._blocked != SENT:
            raise self._cannot("recv", self._blocked or "nothing was sent; call send first")
        if min_workers is not None and at_least(1, "min_workers", min_workers) > self.num_workers:
            raise InvalidArgument(f"min_workers is {min_workers}, of {self.num_workers} workers")
        self._blocked = INTERRUPTED
        replies = self._collect(self._stepping, min_workers)
        self._stepping = [post for post in self._stepping if post not in replies]
        batch = self._join(replies)
        self._blocked = SENT if self._stepping else None
        return batch

    def _active(self) -> list[Post]:
        return [post for post in self._pool.posts if post.shards]

    def _shards_of(self, posts: Sequence[Post]) -> list[tuple[range, Post]]:
        return sorted(((ids, p) for p in posts for ids in p.shards), key=lambda pair: pair[0].start)

    def _slots(self, ids: range) -> Ints:
        return self._env_ids[ids.start * self.num_players : ids.stop * self.num_players]

    def _owners(self, env_ids: ArrayLike) -> list[Post]:
        given = np.ravel(env_ids)
        named = set(given.tolist())
        posts = [p for p in self._active() if p.shards[0].start * self.num_players in named]
        slots = [self._slots(ids) for ids, _ in self._shards_of(posts)]
        if not posts or not np.array_equal(np.concatenate(slots), given):
            raise InvalidArgument(
                f"env_ids must list all slots of some workers in order, as a batch's env_ids do; "
                f"got {given} for {', '.join(map(str, self._active()))}"
            )
        return posts

    def _checked_shares(self, actions: VecActions, posts: Sequence[Post]) -> dict[Post, Flat]:
        shards = self._shards_of(posts)
        slots = [self._slots(ids) for ids, _ in shards]
        requests = self._requests_of([ids.start for ids, _ in shards])
        values = self._action_checker.check(actions, requests, np.concatenate(slots))
        shares: dict[Post, Flat] = {post: {} for post in posts}
        split = split_values(values, requests, list(map(len, slots)))
        end = 0
        for (ids, post), own, share in zip(shards, slots, split, strict=True):
            prefix, start, end = prefix_of(ids.start), end, end + len(own)
            for name, rows in share.items():
                shares[post][key_of(f"{prefix}actions", name)] = (
                    rows if rows.ndim > 1 else rows[:, None]
                )
                shares[post][key_of(f"{prefix}actions.lengths", name)] = requests[name].actors[
                    start:end
                ]
        return shares

    def _start_step(self, posts: Sequence[Post], shares: Mapping[Post, Flat]) -> None:
        if not self._stepping:
            self._settle()
        self._blocked = INTERRUPTED
        for post in posts:
            # The actions answer a batch that a new worker never showed.
            self._post(post, _no_calls if post.lost else _act_calls, shares[post])
        self._stepping += posts
        self._blocked = SENT

    def _post(self, post: Post, calls_for: _CallsFor, arrays: Flat | None = None) -> None:
        calls: list[Call] = []
        if post.filter is not self._filter:
            calls.append((0, "keep_filter", (self._filter,)))
        if post.needs_reset:
            calls += [(ids.start, "reset", ()) for ids in post.shards]
        calls += [(ids.start, *call) for ids in post.shards for call in calls_for(ids)]
        self._pool.post(post, calls, arrays)
        post.filter, post.needs_reset = self._filter, False

    def _guarded(self, wait: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return wait(*arguments)
        finally:
            if self._pool.closed:
                self._blocked = CLOSED

    def _collect(self, posts: Sequence[Post], enough: int | None = None) -> Replies:
        replies: Replies = self._guarded(self._pool.collect, posts, enough)
        return replies

    def _settle(self) -> None:
        self._stepping = []
        self._guarded(self._pool.settle)

    def _call(self, calls_for: _CallsFor) -> Replies:
        self._settle()
        posts = self._active()
        for post in posts:
            self._post(post, calls_for)
        return self._collect(posts)

    def _ask(self, method: str, *arguments: Any) -> list[Any]:
        """A call that steps nothing, and its result for each shard in order."""
        if self._blocked == SENT:
            raise self._cannot(method)
        results: dict[range, Any] = {}
        for post, reply in self._call(lambda ids: [(method, arguments)]).items():
            if reply is None:
                self._post(post, lambda ids: [(method, arguments)])
                reply = self._only_reply(post)
            results.update(zip(reversed(post.shards), reversed(reply.results), strict=False))
        return [results[ids] for ids, _ in self._shards_of(self._active())]

    def _only_reply(self, post: Post) -> Any:
        return self._guarded(partial(self._pool.collect, may_restart=False), [post])[post]

    def _join(self, replies: Replies, restarts_end_episodes: bool = True) -> VecObs:
        for post, reply in replies.items():
            restarted, post.lost = post.lost, False
            if restarted or reply is None:
                post.needs_reset = False
                self._post(post, lambda ids: [("reset", ())])
                reply = self._only_reply(post)
            for ids in post.shards:
                flat = reply.arrays if len(post.shards) == 1 else _part_of(reply.arrays, ids.start)
                if restarted and restarts_end_episodes:
                    fresh = unflatten_batch(flat, prefix_of(ids.start))
                    self._report_truncation(fresh, ids.start)
                    flat = flatten_batch(fresh, prefix_of(ids.start))
                self._last_flats[ids.start] = flat
        self._filter_of_last_batch = self._filter
        first_ids = [ids.start for ids, _ in self._shards_of(list(replies))]
        batch = join_flat_batches([(self._last_flats[i], prefix_of(i)) for i in first_ids])
        self._last_requests = first_ids, requests_of(batch.action_masks, self._strict)
        return batch

    def _requests_of(self, first_ids: list[int]) -> dict[str, Request]:
        if first_ids != self._last_requests[0]:
            batch = join_flat_batches([(self._last_flats[i], prefix_of(i)) for i in first_ids])
            return requests_of(batch.action_masks, self._strict)
        return self._last_requests[1]

    def _report_truncation(self, fresh: VecObs, first_id: int) -> None:
        """The lost episodes end at the last observations that the caller saw."""
        if not self._pool.restart:  # An interruption cost a worker, and the caller has not reset.
            raise self._cannot("go on", INTERRUPTED)
        if self._filter is not self._filter_of_last_batch:
            raise WorkerError("a worker was lost just as the filter changed; call reset")
        if first_id not in self._last_flats:  # A shard that `resize` has just added.
            return
        last = unflatten_batch(self._last_flats[first_id], prefix_of(first_id))[: len(fresh)]
        done = last.done.reshape(-1, self.num_players)
        out_already = (done & ~done.all(axis=1, keepdims=True)).ravel()
        fresh.reward[:], fresh.done[:] = 0, True
        fresh.truncated[:] = ~out_already | last.truncated
        last.reward[:], last.done[:], last.truncated[:], last.final = 0, True, True, None
        fresh.final = last[~out_already]

    def _add_shards(self, start: int, stop: int) -> list[Any]:
        pool = self._pool
        pool.add_workers(min(self._max_workers, stop) - len(pool.posts))
        loads = [sum(map(len, post.shards)) for post in pool.posts]
        added = {}
        for post, count in zip(pool.posts, level_out(loads, stop - start), strict=True):
            if count:
                added[post] = [range(start, start + count)]
                start += count
        return [pickle.loads(spaces) for spaces in pool.build(added)]

    def _compare_spaces(self, spaces: list[Any]) -> None:
        for _, action_space, players in spaces:
            if players != self.num_players:
                raise InvalidArgument(f"games have {self.num_players} and {players} players")
            if action_space != self._own_actions:
                message = f"workers differ in their actions: {self._own_actions} and {action_space}"
                warnings.warn(message, RuntimeWarning, stacklevel=1)

    def _with_seed(self, ids: range, method: str, *arguments: Any) -> list[tuple[str, Any]]:
        seed = self._unsent_seeds.get(ids.start)
        return [*([] if seed is None else [("reseed", (seed,))]), (method, arguments)]

    def _set_filter(self, wanted: ObsSpace | None, resetting: bool) -> None:
        wanted = self._full_space if wanted is None else wanted
        if wanted is not self._filter:
            if resetting and self._blocked == SENT:
                self._blocked = INTERRUPTED  # The steps under way are given up.
            self._ask("try_filter", wanted, resetting)
            self._filter = wanted

    def _reset_all(self) -> VecObs:
        replies = self._call(lambda ids: self._with_seed(ids, "reset"))
        self._unsent_seeds = {}
        return self._join(replies, restarts_end_episodes=False)

    def _reset_where(self, slots: Ints) -> VecObs:
        def calls_for(ids: range) -> list[tuple[str, Any]]:
            start, stop = ids.start * self.num_players, ids.stop * self.num_players
            own = slots[(start <= slots) & (slots < stop)] - start
            return self._with_seed(ids, "reset_where", own.tolist())

        replies = self._call(calls_for)
        self._unsent_seeds = {}
        return self._join(replies)

    def _resize(self, num_envs: int) -> VecObs:
        self._settle()
        before = len(self) // self.num_players
        if num_envs > before:
            try:
                self._compare_spaces(self._add_shards(before, num_envs))
            except BaseException:
                self._close()  # Some of the new shards are missing.
                self._blocked = CLOSED
                raise

        def calls_for(ids: range) -> list[tuple[str, Any]]:
            if ids.start >= num_envs:
                return [("drop", ())]
            if ids.stop > num_envs:
                return [("resize", (num_envs - ids.start,))]
            return [("reset", ())] if ids.start >= before else [("reset_where", ([],))]

        posts = self._active()
        for post in posts:
            self._post(post, calls_for)
            kept = [range(ids.start, min(ids.stop, num_envs)) for ids in post.shards]
            post.shards = list(filter(None, kept))
        for by_shard in (self._last_flats, self._unsent_seeds):
            for first_id in [key for key in by_shard if key >= num_envs]:
                del by_shard[first_id]
        self._set_length(num_envs)
        return self._join(self._collect(posts))

    def _reseed(self, seed: int) -> None:
        self._pool.seed = seed
        self._unsent_seeds = {ids.start: seed for ids, _ in self._shards_of(self._active())}

    def _render(self, options: Mapping[str, Any]) -> NDArray[np.uint8]:
        return np.concatenate(self._ask("render", dict(options)))

    def _close(self) -> None:
        self._pool.close()
