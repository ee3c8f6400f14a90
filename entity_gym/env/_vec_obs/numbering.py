"""The two ways to count the entities of a batch.

An entity's *index* counts within its slot, through the types in the order of the batch. Masks list
indices. Its *number* counts through the whole batch: slot by slot, then by index.
"""

from collections.abc import Mapping
from itertools import accumulate

import numpy as np

from entity_gym.errors import InvalidObservation
from entity_gym.ragged import RaggedBufferI64
from entity_gym.ragged._internal import (
    Ints,
    lengths_of,
    ranges,
    sequence_of_rows,
    starts_of,
    values_of,
)


def first_indices(counts: Mapping[str, Ints], slots: int) -> dict[str, Ints]:
    """For each type, the index of its first entity in each slot.

    :param counts: For each type in order, its number of entities in each slot.
    """
    totals = accumulate(counts.values(), initial=np.zeros(slots, np.int64))
    return dict(zip(counts, totals, strict=False))


class Numbering:
    """The numbers of the entities of one batch. `counts` is as for `first_indices`."""

    def __init__(self, counts: Mapping[str, Ints], env_ids: Ints) -> None:
        self.env_ids, self._counts = env_ids, counts
        self._first_indices = first_indices(counts, len(env_ids))
        #: The number of entities in each slot.
        self.totals: Ints = sum(counts.values(), np.zeros(len(env_ids), np.int64))
        self._first_numbers = starts_of(self.totals)

    def __len__(self) -> int:
        return int(self.totals.sum())

    def of_type(self, name: str) -> Ints:
        """The number of each row of a type's features."""
        return ranges(self._first_numbers + self._first_indices[name], self._counts[name])

    def of_indices(self, action: str, buffer: RaggedBufferI64) -> Ints:
        """The numbers of an action's actors or actees."""
        indices, lengths = values_of(buffer)[:, 0], lengths_of(buffer)
        # A negative index becomes a huge one.
        outside = indices.view(np.uint64) >= self.totals.view(np.uint64).repeat(lengths)
        if np.count_nonzero(outside):
            row = outside.argmax()
            slot = sequence_of_rows(lengths)[row]
            raise InvalidObservation(
                f'env {self.env_ids[slot]}: action "{action}" names entity {indices[row]}, but '
                f"there are {self.totals[slot]}"
            )
        numbers: Ints = self._first_numbers.repeat(lengths) + indices
        return numbers
