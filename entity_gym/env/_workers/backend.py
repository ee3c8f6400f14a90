"""The backend whose games live in workers. Each worker has a vectorizer for each of its shards."""

import pickle
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from itertools import accumulate
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from entity_gym._ipc import pack_parts
from entity_gym.env._observation import Filter, filter_of
from entity_gym.env._vec_obs import Flat, Request, VecObs, key_of, row_edges, slot_ids
from entity_gym.env._vectorizer import CLOSED, INTERRUPTED, SENT, Backend, CallOrder, private_spaces
from entity_gym.env._workers.host import Call, ShardFacts
from entity_gym.env._workers.packed_batch import PackedBatch, pack_batch, unpack_batch
from entity_gym.env._workers.pool import Member, Replies, WorkerPool
from entity_gym.errors import InvalidArgument, WorkerError
from entity_gym.ragged._internal import Array, Ints

#: From the ids of a shard's games to the calls for that shard.
_CallsFor = Callable[[range], list[Call]]


def shards_of(members: Sequence[Member]) -> list[range]:
    """The ids of the games in each shard of these members, in the order of the slots."""
    return sorted((ids for member in members for ids in member.shards), key=attrgetter("start"))


class WorkerBackend(Backend):
    def __init__(
        self, pool: WorkerPool, num_games: int, max_workers: int, order: CallOrder
    ) -> None:
        self.pool, self._max_workers, self._order = pool, max_workers, order
        #: The members that have actions, and whose batch the caller has not got yet.
        self.stepping: list[Member] = []
        #: The shards in the batch that was joined last.
        self.joined: list[range] = []
        # These two are keyed by the first id of a shard.
        self._last_batches: dict[int, PackedBatch] = {}
        self._unsent_seeds: dict[int, int] = {}
        facts = self._add_shards(0, num_games)
        obs_space, action_space, self.num_players, self._seedable, self._can_grow = facts[0]
        self.spaces = private_spaces(obs_space, action_space)
        self._compare_spaces(facts)
        self.env_ids = slot_ids(0, num_games, self.num_players)
        self._filter = self._filter_of_last_batch = filter_of(self.spaces.obs, self.spaces.obs)

    def active(self) -> list[Member]:
        """The members that have games."""
        return [member for member in self.pool.members if member.shards]

    def step(
        self, values: dict[str, Array], requests: dict[str, Request], autoreset: bool
    ) -> VecObs:
        self.start_step(self.active(), values, requests)
        return self.finish_step(None)

    def start_step(
        self, members: list[Member], values: dict[str, Array], requests: dict[str, Request]
    ) -> None:
        """`values` and `requests` cover the slots of `members`, in order."""
        shards = shards_of(members)
        slot_edges = list(accumulate([len(ids) * self.num_players for ids in shards], initial=0))
        flat: Flat = {}
        edges = {}
        for name, rows in values.items():
            key, lengths_key = key_of("actions", name), key_of("actions.lengths", name)
            flat[key] = rows if rows.ndim > 1 else rows[:, None]
            flat[lengths_key] = requests[name].actors
            edges[key], edges[lengths_key] = row_edges(requests[name], slot_edges), slot_edges
        shares = dict(zip(shards, pack_parts(flat, edges, len(shards)), strict=True))
        if not self.stepping:
            self._settle()
        for member in members:
            # The actions for a lost worker answer a batch that its successor never showed.
            own = [] if member.lost else member.shards
            self._send(member, [Call(ids.start, "act", (shares[ids],)) for ids in own])
        self.stepping += members

    def finish_step(self, min_workers: int | None) -> VecObs:
        """The batch of the stepping workers that are ready: at least so many, or else all."""
        replies = self._wait(self.pool.collect, self.stepping, min_workers)
        self.stepping = [member for member in self.stepping if member not in replies]
        return self._batch_of(replies)

    def join(self, shards: list[range]) -> VecObs:
        """A new batch of what these shards showed last."""
        self.joined = shards
        return unpack_batch([self._last_batches[ids.start] for ids in shards])

    def reset(self) -> VecObs:
        replies = self._call_all(lambda ids: self._seeded(Call(ids.start, "reset")))
        self._unsent_seeds = {}
        return self._batch_of(replies, restarts_end_episodes=False)

    def reset_where(self, slots: Ints) -> VecObs:
        def calls_for(ids: range) -> list[Call]:
            start, stop = ids.start * self.num_players, ids.stop * self.num_players
            own = slots[(start <= slots) & (slots < stop)] - start
            return self._seeded(Call(ids.start, "reset_where", (own.tolist(),)))

        replies = self._call_all(calls_for)
        self._unsent_seeds = {}
        return self._batch_of(replies)

    def resize(self, num_games: int) -> VecObs:
        self._settle()
        with ExitStack() as on_failure:
            on_failure.callback(self._give_up)  # It is not known which shards the workers have.
            members, extends_a_shard = self._send_resize(num_games)
            if not extends_a_shard:
                on_failure.pop_all()
            replies = self._wait(self.pool.collect, members)
            on_failure.pop_all()
        return self._batch_of(replies)

    def _send_resize(self, num_games: int) -> tuple[list[Member], bool]:
        """Returns the members that will reply, and whether a shard is to grow."""
        before, extended = len(self.env_ids) // self.num_players, None
        if num_games > before:
            if self._can_grow and len(self.pool.members) == self._max_workers:
                extended = self.pool.member_to_extend(before, num_games)
            if extended is None:
                self._compare_spaces(self._add_shards(before, num_games))

        def calls_for(ids: range) -> list[Call]:
            if ids.start >= num_games:
                return [Call(ids.start, "drop")]
            if ids.stop > num_games or (extended and ids.stop == before):
                calls = self._seeded(Call(ids.start, "resize", (num_games - ids.start,)))
                self._unsent_seeds.pop(ids.start, None)
                return calls
            if ids.start >= before:
                return [Call(ids.start, "reset")]
            return [Call(ids.start, "reset_where", ([],))]

        members = self.active()
        for member in members:
            self._send_for_each_shard(member, calls_for)
            kept = [range(ids.start, min(ids.stop, num_games)) for ids in member.shards]
            member.shards = list(filter(None, kept))
        if extended:
            extended.shards[-1] = range(extended.shards[-1].start, num_games)
            self.pool.allow_time_to_build(extended, num_games - before)
        for by_shard in (self._last_batches, self._unsent_seeds):
            for first_id in [key for key in by_shard if key >= num_games]:
                del by_shard[first_id]
        self.env_ids = slot_ids(0, num_games, self.num_players)
        return members, extended is not None

    def _give_up(self) -> None:
        self.close()
        self._order.blocked = CLOSED

    def set_filter(self, wanted: Filter, resetting: bool) -> None:
        if wanted.layout != self._filter.layout:
            if resetting and self._order.blocked == SENT:
                self._order.blocked = INTERRUPTED  # The steps under way are given up.
            self._ask("try_filter", wanted.space, resetting)
            self._filter = wanted

    def reseed(self, seed: int) -> None:
        if not self._seedable:
            raise NotImplementedError("the vectorizer in the workers has no reseed")
        self.pool.seed = seed
        self._unsent_seeds = {ids.start: seed for ids in shards_of(self.active())}

    def render(self, options: Mapping[str, Any]) -> NDArray[np.uint8]:
        return np.concatenate(self._ask("render", dict(options)))

    def close(self) -> None:
        self.pool.close()

    def _send(self, member: Member, calls: list[Call]) -> None:
        """First the worker catches up with the filter and, if it is new, resets its shards."""
        if member.needs_reset:
            calls = [*(Call(ids.start, "reset") for ids in member.shards), *calls]
        if member.filter is not self._filter:
            calls = [Call(0, "keep_filter", (self._filter.space,)), *calls]
        self.pool.send(member, calls)
        member.filter, member.needs_reset = self._filter, False

    def _send_for_each_shard(self, member: Member, calls_for: _CallsFor) -> None:
        self._send(member, [call for ids in member.shards for call in calls_for(ids)])

    def _wait(self, method: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        """Call a method of the pool, which closes if it loses a worker that it may not replace."""
        try:
            return method(*arguments, **options)
        finally:
            if self.pool.closed:
                self._order.blocked = CLOSED

    def _settle(self) -> None:
        self.stepping = []
        self._wait(self.pool.settle)

    def _call_all(self, calls_for: _CallsFor) -> Any:
        self._settle()
        members = self.active()
        for member in members:
            self._send_for_each_shard(member, calls_for)
        return self._wait(self.pool.collect, members)

    def _call_new_worker(self, member: Member, calls_for: _CallsFor) -> Any:
        self._send_for_each_shard(member, calls_for)
        return self._wait(self.pool.collect, [member], may_restart=False)[member]

    def _ask(self, method: str, *arguments: Any) -> list[Any]:
        """A call that steps nothing, and its result for each shard in order."""
        if self._order.blocked == SENT:
            raise self._order.refusal(method)

        def calls_for(ids: range) -> list[Call]:
            return [Call(ids.start, method, arguments)]

        results: dict[range, Any] = {}
        for member, reply in self._call_all(calls_for).items():
            reply = self._call_new_worker(member, calls_for) if reply is None else reply
            results.update(zip(member.shards, reply[-len(member.shards) :], strict=True))
        return [results[ids] for ids in shards_of(self.active())]

    def _seeded(self, call: Call) -> list[Call]:
        seed = self._unsent_seeds.get(call.first_id)
        return [call] if seed is None else [Call(call.first_id, "reseed", (seed,)), call]

    def _batch_of(self, replies: Replies, restarts_end_episodes: bool = True) -> VecObs:
        for member, reply in replies.items():
            restarted, member.lost = member.lost, False
            if restarted or reply is None:
                member.needs_reset = False
                reply = self._call_new_worker(member, lambda ids: [Call(ids.start, "reset")])
            # The last batches in a reply are those of the shards that the worker has now.
            batches = [result for result in reply if result is not None]
            for ids, batch in zip(reversed(member.shards), reversed(batches), strict=False):
                if restarted and restarts_end_episodes:
                    batch = self._as_truncated(batch, ids.start)
                self._last_batches[ids.start] = batch
        self._filter_of_last_batch = self._filter
        return self.join(shards_of(list(replies)))

    def _as_truncated(self, first: PackedBatch, first_id: int) -> PackedBatch:
        """A new worker's first batch, in which the lost episodes end at the last observations that
        the caller saw."""
        if not self.pool.restart:  # An interruption cost a worker, and the caller has not reset.
            raise self._order.refusal("go on", INTERRUPTED)
        if self._filter is not self._filter_of_last_batch:
            raise WorkerError("a worker was lost just as the filter changed; call reset")
        if first_id not in self._last_batches:  # A shard that `resize` has just added.
            return first
        fresh = unpack_batch([first])
        last = unpack_batch([self._last_batches[first_id]])[: len(fresh)]
        done = last.done.reshape(-1, self.num_players)
        out_already = (done & ~done.all(axis=1, keepdims=True)).ravel()
        lost = slice(len(last))  # `resize` may have just added games to the shard.
        fresh.reward[lost], fresh.done[lost] = 0, True
        fresh.truncated[lost] = ~out_already | last.truncated
        last.reward[:], last.done[:], last.truncated[:], last.final = 0, True, True, None
        fresh.final = last[~out_already]
        return pack_batch(fresh)

    def _add_shards(self, start: int, stop: int) -> list[ShardFacts]:
        self.pool.add_workers(min(self._max_workers, stop) - len(self.pool.members))
        return [pickle.loads(facts) for facts in self.pool.add_shards(start, stop)]

    def _compare_spaces(self, facts: list[ShardFacts]) -> None:
        for _, action_space, players, *_ in facts:
            if players != self.num_players:
                raise InvalidArgument(f"games have {self.num_players} and {players} players")
            if action_space != self.spaces.actions:
                both = f"{self.spaces.actions} and {action_space}"
                warnings.warn(
                    f"workers differ in their actions: {both}", RuntimeWarning, stacklevel=1
                )
