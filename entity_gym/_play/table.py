"""Several players in the slots of one vectorizer."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from entity_gym._play.agents import no_seat_for_an_opponent
from entity_gym._play.players import BatchPlayer, Decision
from entity_gym._play.sources import Player
from entity_gym.env import VecEnv, VecObs
from entity_gym.env._internal import derive_seed
from entity_gym.ragged._internal import Bools, Ints, lengths_of, values_of, wrap


class Table(NamedTuple):
    players: Sequence[BatchPlayer]
    #: For each slot, the number of its player.
    seating: Ints

    def decide(self, batch: VecObs, starting: Bools) -> Decision:
        """The decision for the whole batch. Slots whose player gives no logits get no rows."""
        seats = [np.flatnonzero(self.seating == number) for number in range(len(self.players))]
        parts = [
            (slots, player.decide(batch, starting, slots))
            for player, slots in zip(self.players, seats, strict=True)
            if len(slots)
        ]
        if len(parts) == 1:
            return parts[0][1]
        values = np.full(len(batch), np.nan, np.float32)
        for slots, decision in parts:
            values[slots] = np.nan if decision.values is None else decision.values
        actions, log_probs, logits = (
            _joined([(slots, getattr(each, field) or {}) for slots, each in parts], len(batch))
            for field in ("actions", "log_probs", "logits")
        )
        return Decision(actions, log_probs or None, logits or None, values)


def versus(player: Player, opponent: Player | None, vec: VecEnv, seed: int | None) -> Table:
    """The opponent, if there is one, has every seat but the first."""
    if opponent is None:
        return Table([player.for_batch(vec, seed)], np.zeros(len(vec), np.int64))
    require_several_players(vec)
    own_seed = None if seed is None else derive_seed(seed, "opponent")
    seating = np.minimum(np.arange(len(vec)) % vec.num_players, 1)
    return Table([player.for_batch(vec, seed), opponent.for_batch(vec, own_seed)], seating)


def require_several_players(vec: VecEnv) -> None:
    if getattr(vec, "num_players", 1) == 1:
        raise no_seat_for_an_opponent()


def _joined(parts: Sequence[tuple[Ints, Mapping[str, Any]]], size: int) -> dict[str, Any]:
    """Buffers for `size` slots, from those for some of the slots."""
    joined = {}
    for name in dict.fromkeys(name for _, buffers in parts for name in buffers):
        given = [(slots, buffers[name]) for slots, buffers in parts if name in buffers]
        slot_of_rows = np.concatenate([slots.repeat(lengths_of(each)) for slots, each in given])
        width = max(each.size2() for _, each in given)
        rows = np.concatenate([_widened(values_of(each), width) for _, each in given])
        lengths = np.bincount(slot_of_rows, minlength=size)
        joined[name] = wrap(rows[slot_of_rows.argsort(kind="stable")], lengths)
    return joined


def _widened(rows: Any, width: int) -> Any:
    """The logits of a select-entity action are as wide as the longest list of actees."""
    missing = width - rows.shape[1]
    return np.pad(rows, ((0, 0), (0, missing)), constant_values=-np.inf) if missing else rows
