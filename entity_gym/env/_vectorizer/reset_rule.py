"""The reset rule: what a step returns when an episode ends, for games that run in this process.

C games follow the same rule in `game/episode.h`.
"""

from collections.abc import Mapping
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from entity_gym.env._vec_obs import (
    Outcome,
    Request,
    VecObs,
    assemble,
    join_batches,
    row_edges,
    whole_games,
)
from entity_gym.env._vectorizer.games import Games
from entity_gym.ragged._internal import Array, Ints

G = TypeVar("G", bound=Games)


class LocalBackend(Generic[G]):
    """The `Backend` that steps, restarts and batches `games`, one block of slots at a time."""

    def __init__(self, games: G) -> None:
        self.games, self._slots = games, games.slots
        self.spaces, self.num_players = games.spaces, games.slots.players
        self.env_ids = games.slots.ids
        # The reset rule has no part in these.
        self.apply_edits, self.set_filter = games.apply_edits, games.set_filter
        self.reseed, self.close = games.reseed, games.close

    def can_grow(self) -> bool:
        return self.games.can_grow()

    def step(
        self, values: dict[str, Array], requests: dict[str, Request], autoreset: bool
    ) -> VecObs:
        blocks = self._slots.blocks
        if len(blocks) == 1:
            return self._step_block(blocks[0], values, autoreset)
        slot_edges = [0, *(block.stop for block in blocks)]
        edges = {name: row_edges(requests[name], slot_edges) for name in values}
        batches = []
        for number, block in enumerate(blocks):
            own = {name: values[name][at[number] : at[number + 1]] for name, at in edges.items()}
            batches.append(self._step_block(block, own, autoreset))
        return join_batches(batches)

    def _step_block(self, block: range, values: dict[str, Array], autoreset: bool) -> VecObs:
        games, slots, own = self.games, self._slots, slice(block.start, block.stop)
        outcome = games.step(block, values)
        just_ended = outcome.done
        if slots.any_finished:
            self._show_as_finished(block, outcome)
            just_ended = outcome.done & ~slots.finished[own]
        rows = just_ended.nonzero()[0]
        if not len(rows):
            return assemble(games.observe(block), outcome, slots.ids[own].copy())

        # `final` comes before any restart, which may overwrite the arrays that a game has shown.
        ended = rows + block.start if block.start else rows
        metrics = games.outcome(ended).metrics if outcome.metrics else {}
        last = outcome.take(rows, metrics)
        final = assemble(games.observe_final(ended, autoreset), last, slots.ids[ended])

        if autoreset and slots.players == 1:
            games.start(ended, reseed=False)
        else:
            # These slots wait for the other players of their game, or for `reset_where`.
            slots.set_finished(ended, True)
            slots.truncated[ended] = last.truncated
            games.retire(ended)
            if autoreset:
                over = whole_games(outcome.done, slots.players).nonzero()[0] + block.start
                slots.set_finished(over, False)
                games.start(over, reseed=False)
        return assemble(games.observe(block), outcome, slots.ids[own].copy(), final)

    def reset(self) -> VecObs:
        self.env_ids = self._slots.ids  # The caller may have added or removed games.
        self._slots.set_finished(slice(None), False)
        batches = []
        for block in self._slots.blocks:
            slots = np.arange(block.start, block.stop, dtype=np.int64)
            self.games.start(slots, reseed=True)
            batches.append(self._batch(block, self.games.outcome(slots)))
        return join_batches(batches)

    def reset_where(self, slots: Ints) -> VecObs:
        self._slots.set_finished(slots, False)
        self.games.start(slots, reseed=True)
        metrics = self.games.outcome(slots).metrics
        batch = join_batches([self._batch_without_step(block) for block in self._slots.blocks])
        batch.metrics = metrics
        return batch

    def resize(self, num_games: int) -> VecObs:
        added = np.arange(len(self._slots.ids), num_games * self.num_players, dtype=np.int64)
        self.games.resize(num_games)
        self.env_ids = self._slots.ids
        return self.reset_where(added)

    def _batch(self, block: range, outcome: Outcome) -> VecObs:
        env_ids = self._slots.ids[block.start : block.stop].copy()
        return assemble(self.games.observe(block), outcome, env_ids)

    def _batch_without_step(self, block: range) -> VecObs:
        flags = np.zeros(len(block), np.bool_)
        outcome = Outcome(np.zeros(len(block), np.float32), flags, {}, flags.copy())
        self._show_as_finished(block, outcome)
        return self._batch(block, outcome)

    def _show_as_finished(self, block: range, outcome: Outcome) -> None:
        """A finished slot stays done, stays truncated if it was, and gets no reward."""
        own = slice(block.start, block.stop)
        finished = self._slots.finished[own]
        np.copyto(outcome.reward, 0, where=finished)
        np.copyto(outcome.done, True, where=finished)
        np.copyto(outcome.truncated, self._slots.truncated[own], where=finished)

    def render(self, options: Mapping[str, Any]) -> NDArray[np.uint8]:
        return np.stack(self.games.render(options)).repeat(self.num_players, axis=0)
