"""The reset rule: what a step returns when an episode ends, for games that run in this process."""

from abc import abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from entity_gym.env._action_checks import Request, requests_of
from entity_gym.env._arguments import whole_games
from entity_gym.env._batching import Outcome, Scene
from entity_gym.env._sharding import join_batches, split_evenly, split_values
from entity_gym.env._spaces import ObsSpace
from entity_gym.env._vectorizer import SENT, Vectorizer
from entity_gym.env.vec_env import VecActions, VecObs
from entity_gym.ragged._arrays import Array


class LocalVectorizer(Vectorizer):
    """Steps, resets and batches one block of adjacent slots after another."""

    #: The most slots in a block; None for no limit.
    _block_size: int | None = None
    _blocks: list[range]
    #: The slots that wait for `reset_where` or for other players, and whether each was truncated.
    _finished: dict[int, bool]
    _requests: dict[str, Request]
    _sent: dict[str, Array]

    def act(self, actions: VecActions, obs_space: ObsSpace | None = None) -> VecObs:
        self._require_ready("act")
        values = self._action_checker.check(actions, self._requests, self._env_ids)
        if obs_space is not None:
            self._use_filter(obs_space, resetting=False)
        return self._run(self._step_all, values)

    def send(self, actions: VecActions, env_ids: ArrayLike | None = None) -> None:
        self._require_ready("send")
        self._require_all_envs(env_ids)
        self._sent = self._action_checker.check(actions, self._requests, self._env_ids)
        self._blocked = SENT

    def recv(self) -> VecObs:
        self._require_open("recv")
        if self._blocked != SENT:
            raise self._cannot("recv", "nothing was sent; call send first")
        return self._run(self._step_all, self._sent)

    def _note(self, batch: VecObs) -> None:
        self._requests = requests_of(batch.action_masks, self._strict)

    def _set_length(self, num_envs: int) -> None:
        super()._set_length(num_envs)
        players = self.num_players
        count = min(num_envs, -(-len(self) // (self._block_size or len(self))))
        games = split_evenly(num_envs, count)
        self._blocks = [range(ids.start * players, ids.stop * players) for ids in games]

    def _reset_all(self) -> VecObs:
        self._finished = {}
        batches = []
        for block in self._blocks:
            slots = list(block)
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
        ended = outcome.done.nonzero()[0]
        if self._finished:
            waiting = self._mark_finished(block, outcome)
            outcome.reward[waiting] = 0
            ended = np.setdiff1d(ended, waiting)
        if not len(ended):
            return self._batch(block, outcome)
        ended_slots = ended + block.start if block.start else ended
        slots = ended_slots.tolist()
        reward, done, metrics, truncated = outcome
        # Before any reset, which may overwrite the arrays that a game has just shown.
        final = VecObs(
            *self._final_scene(slots),
            reward[ended],
            done[ended],
            self._outcome(slots).metrics if metrics else {},
            truncated[ended],
            None,
            self._env_ids[ended_slots],
        )
        if self.autoreset and self.num_players == 1:
            self._restart(slots, reseed=False)
            return self._batch(block, outcome, final)
        self._finished.update(zip(slots, final.truncated.tolist(), strict=True))
        self._retire(slots)
        if self.autoreset:
            over = (whole_games(done, self.num_players).nonzero()[0] + block.start).tolist()
            for slot in over:
                del self._finished[slot]
            self._restart(over, reseed=False)
        return self._batch(block, outcome, final)

    def _reset_where(self, slots: list[int]) -> VecObs:
        for slot in slots:
            self._finished.pop(slot, None)
        self._restart(slots, reseed=True)
        metrics = self._outcome(slots).metrics
        batch = join_batches([self._batch(block, self._idle(block)) for block in self._blocks])
        batch.metrics = metrics
        return batch

    def _resize(self, num_envs: int) -> VecObs:
        size = num_envs * self.num_players
        added = list(range(len(self), size))
        self._finished = {slot: cut for slot, cut in self._finished.items() if slot < size}
        self._set_games(num_envs)
        return self._reset_where(added)

    def _idle(self, block: range) -> Outcome:
        size = len(block)
        outcome = Outcome(
            np.zeros(size, np.float32), np.zeros(size, bool), {}, np.zeros(size, bool)
        )
        self._mark_finished(block, outcome)
        return outcome

    def _mark_finished(self, block: range, outcome: Outcome) -> list[int]:
        """Flag the block's finished slots, and return their positions within it."""
        slots = [slot for slot in block if slot in self._finished]
        waiting = [slot - block.start for slot in slots]
        outcome.done[waiting] = True
        outcome.truncated[waiting] = [self._finished[slot] for slot in slots]
        return waiting

    def _batch(self, block: range, outcome: Outcome, final: VecObs | None = None) -> VecObs:
        env_ids = self._env_ids[block.start : block.stop].copy()
        reward, done, metrics, truncated = outcome
        return VecObs(*self._scene(block), reward, done, metrics, truncated, final, env_ids)

    @abstractmethod
    def _restart(self, slots: list[int], reseed: bool) -> None:
        """Start new episodes. With `reseed`, a seed that is waiting takes effect first."""

    @abstractmethod
    def _play(self, block: range, values: dict[str, Array]) -> Outcome:
        """Step the games of a block that are not finished."""

    @abstractmethod
    def _outcome(self, slots: list[int]) -> Outcome:
        """What the last step or reset of these slots gave."""

    @abstractmethod
    def _scene(self, block: range) -> Scene:
        """The entities of a block."""

    @abstractmethod
    def _final_scene(self, slots: list[int]) -> Scene:
        """The entities of slots whose episodes just ended."""

    @abstractmethod
    def _retire(self, slots: list[int]) -> None:
        """Make these slots keep their last entities, with no actors."""

    @abstractmethod
    def _set_games(self, num_envs: int) -> None:
        """Add or close games at the end, and call `_set_length`."""
