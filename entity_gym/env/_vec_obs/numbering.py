"""Entity indices. Within a slot, they count through the types in the order of the batch."""

from collections.abc import Mapping

import numpy as np

from entity_gym.ragged._internal import Ints


def first_indices(counts: Mapping[str, Ints], slots: int) -> dict[str, Ints]:
    """For each type, the index of its first entity in each slot.

    :param counts: For each type in order, its number of entities in each slot.
    """
    firsts: dict[str, Ints] = {}
    previous = None
    for name in counts:
        firsts[name] = (
            np.zeros(slots, np.int64) if previous is None else firsts[previous] + counts[previous]
        )
        previous = name
    return firsts
