"""The reset rule: what a step returns when an episode ends, for games that run in this process."""

from abc import abstractmethod

import numpy as np

from entity_gym.env._convert import Outcome, Scene
from entity_gym.env._vec_obs import VecObs, join_batches, split_evenly, split_values, whole_games
from entity_gym.env._vectorizer.lock_step import LockStepVectorizer
from entity_gym.ragged._internal import Array, Bools, Ints


class LocalVectorizer(LockStepVectorizer):
    """Steps, resets and batches one block of adjacent slots after another."""

    #: The most slots in a block; None for no limit.
    _block_size: int | None = None
    _blocks: list[range]
    #: Per slot: it waits for `reset_where` or for other players, and its episode was truncated.
    _finished: Bools = np.zeros(0, np.bool_)
    _cut_off: Bools = _finished
    _any_finished = False

    def _set_length(self, num_envs: int) -> None:
        super()._set_length(num_envs)
        players = self.num_players
        count = min(num_envs, -(-len(self) // (self._block_size or len(self))))
        games = split_evenly(num_envs, count)
        self._blocks = [range(ids.start * players, ids.stop * players) for ids in games]
        self._finished, self._cut_off = (
            np.concatenate([flags, np.zeros(len(self), np.bool_)])[: len(self)]
            for flags in (self._finished, self._cut_off)
        )

    def _reset_all(self) -> VecObs:
        self._set_finished(slice(None), False)
        batches = []
        for block in self._blocks:
            slots = np.arange(block.start, block.stop, dtype=np.int64)
            self._restart(slots, reseed=True)
            batches.append(self._batch(block, self._outcome(slots)))
        return join_batches(batches)

    def _step_all(self, values: dict[str, Array]) -> VecObs:
        blocks = self._blocks
        if len(blocks) == 1:
            return self._step_block(blocks[0], values)
        shares = split_values(values, self._requests, list(map(len, blocks)))
        return join_batches(list(map(self._step_block, blocks, shares)))

    def _step_block(self, block: range, values: dict[str, Array]) -> VecObs:
        outcome = self._play(block, values)
        reward, done, metrics, truncated = outcome
        if self._any_finished:
            ended = (done & ~self._mark_finished(block, outcome)).nonzero()[0]
        else:
            ended = done.nonzero()[0]
        if not len(ended):
            return self._batch(block, outcome)
        slots = ended + block.start if block.start else ended
        # Before any reset, which may overwrite the arrays that a game has just shown.
        final = VecObs(
            *self._final_scene(slots),
            reward[ended],
            done[ended],
            self._outcome(slots).metrics if metrics else {},
            truncated[ended],
            None,
            self._env_ids[slots],
        )
        if self.autoreset and self.num_players == 1:
            self._restart(slots, reseed=False)
            return self._batch(block, outcome, final)
        self._set_finished(slots, True)
        self._cut_off[slots] = final.truncated
        self._retire(slots)
        if self.autoreset:
            over = whole_games(done, self.num_players).nonzero()[0] + block.start
            self._set_finished(over, False)
            self._restart(over, reseed=False)
        return self._batch(block, outcome, final)

    def _reset_where(self, slots: Ints) -> VecObs:
        self._set_finished(slots, False)
        self._restart(slots, reseed=True)
        metrics = self._outcome(slots).metrics
        batch = self._idle_batch(slots)
        batch.metrics = metrics
        return batch

    def _idle_batch(self, restarted: Ints) -> VecObs:
        """All slots as they are now, with no rewards."""
        return join_batches([self._batch(block, self._idle(block)) for block in self._blocks])

    def _resize(self, num_envs: int) -> VecObs:
        added = np.arange(len(self), num_envs * self.num_players, dtype=np.int64)
        self._set_games(num_envs)
        return self._reset_where(added)

    def _set_finished(self, slots: Ints | slice | list[int], finished: bool) -> None:
        self._finished[slots] = finished
        self._any_finished = bool(self._finished.any())

    def _idle(self, block: range) -> Outcome:
        size = len(block)
        outcome = Outcome(
            np.zeros(size, np.float32), np.zeros(size, bool), {}, np.zeros(size, bool)
        )
        self._mark_finished(block, outcome)
        return outcome

    def _mark_finished(self, block: range, outcome: Outcome) -> Bools:
        """Show the block's finished slots as done with no reward, and return their flags."""
        waiting = self._finished[block.start : block.stop]
        np.copyto(outcome.reward, 0, where=waiting)
        np.copyto(outcome.done, True, where=waiting)
        np.copyto(outcome.truncated, self._cut_off[block.start : block.stop], where=waiting)
        return waiting

    def _batch(self, block: range, outcome: Outcome, final: VecObs | None = None) -> VecObs:
        env_ids = self._env_ids[block.start : block.stop].copy()
        reward, done, metrics, truncated = outcome
        return VecObs(*self._scene(block), reward, done, metrics, truncated, final, env_ids)

    @abstractmethod
    def _restart(self, slots: Ints, reseed: bool) -> None:
        """Start new episodes. With `reseed`, a seed that is waiting takes effect first."""

    @abstractmethod
    def _play(self, block: range, values: dict[str, Array]) -> Outcome:
        """Step the games of a block that are not finished."""

    @abstractmethod
    def _outcome(self, slots: Ints) -> Outcome:
        """What the last step or reset of these slots gave."""

    @abstractmethod
    def _scene(self, block: range) -> Scene:
        """The entities of a block."""

    @abstractmethod
    def _final_scene(self, slots: Ints) -> Scene:
        """The entities of slots whose episodes just ended."""

    @abstractmethod
    def _retire(self, slots: Ints) -> None:
        """Make these slots keep their last entities, with no actors."""

    @abstractmethod
    def _set_games(self, num_envs: int) -> None:
        """Add or close games at the end, and call `_set_length`."""
