"""Choose slots of a batch. The players of one game take adjacent slots."""

import numpy as np
from numpy.typing import ArrayLike

from entity_gym.errors import InvalidArgument
from entity_gym.ragged._internal import Array, Bools, Ints


def slot_ids(first_id: int, games: int, players: int) -> Ints:
    """The `env_ids` of adjacent games, of which the first has the id `first_id`."""
    return np.arange(first_id * players, (first_id + games) * players, dtype=np.int64)


def chosen_slots(indices_or_mask: ArrayLike, size: int, players: int = 1) -> Ints:
    """The slots that an index list or a bool mask names, sorted and each once: whole games."""
    slots = _named_slots(indices_or_mask, size)
    if players > 1:
        games, counts = np.unique(slots // players, return_counts=True)
        for game in games[counts < players][:1]:
            raise InvalidArgument(
                f"the players of a game restart together: give all of slots {game * players} to "
                f"{(game + 1) * players - 1}, or none"
            )
    return slots


def _named_slots(indices_or_mask: ArrayLike, size: int) -> Ints:
    chosen = np.atleast_1d(indices_or_mask)
    if chosen.dtype == np.bool_:
        if chosen.shape != (size,):
            raise InvalidArgument(f"a mask needs shape ({size},), got {chosen.shape}")
        return np.flatnonzero(chosen)
    if chosen.ndim != 1 or (chosen.size and chosen.dtype.kind not in "iu"):
        raise InvalidArgument(f"expected a list of slots or a bool mask, got {indices_or_mask!r}")
    outside = chosen[(chosen < 0) | (chosen >= size)]
    if outside.size:
        raise InvalidArgument(f"there is no slot {outside[0]}; expected 0 to {size - 1}")
    return np.unique(chosen).astype(np.int64)


def whole_games(flags: Bools, players: int) -> Bools:
    """The flags of the games in which every player has one."""
    return flags if players == 1 else flags.reshape(-1, players).all(axis=1).repeat(players)


def resized(values: Array, size: int, fill: float = 0) -> Array:
    """A copy of a value per slot, cut off or filled up to `size`."""
    result = np.full(size, fill, values.dtype)
    result[: len(values)] = values[:size]
    return result
