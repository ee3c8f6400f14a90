"""Rows that belong to slots, packed in one tensor.

They come in two layouts. In the ragged one, a slot has as many rows as it needs, so that work
follows what is there. In the dense one, every slot has the same places, some of them empty, so that
no shape depends on a value and a GPU never has to report to the host. The methods here work on
both. An export has a variant of the dense one, in `_rows_traced.py`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag


@dataclass
class Rows:
    values: Tensor
    #: The rows of each slot, empty places included.
    lengths: Tensor
    #: In the dense layout, the length of every slot.
    places: int | None = None
    #: In the dense layout, false for each empty place.
    filled: Tensor | None = None

    @classmethod
    def dense(cls, values: Tensor, filled: Tensor) -> Rows:
        """Both start with the axes slots x places."""
        slots, places = filled.shape
        lengths = torch.full((slots,), places, device=values.device)
        return cls(values.flatten(0, 1), lengths, places, filled.flatten())

    @classmethod
    def joined(cls, parts: Sequence[Rows]) -> Rows:
        """The slots of all parts, one part after another."""
        filled = [part.filled for part in parts if part.filled is not None]
        return cls(
            torch.cat([part.values for part in parts]),
            torch.cat([part.lengths for part in parts]),
            parts[0].places,
            torch.cat(filled) if filled else None,
        )

    def __len__(self) -> int:
        return self.values.shape[0]

    @property
    def size(self) -> int:
        """The number of rows. Unlike `len`, it can stay a variable in an export."""
        return self.values.shape[0]

    @cached_property
    def starts(self) -> Tensor:
        return self.lengths.cumsum(0) - self.lengths

    @cached_property
    def slots(self) -> Tensor:
        """The slot of each row."""
        if self.places is not None:
            return self._range(len(self)) // max(self.places, 1)
        return torch.repeat_interleave(self.lengths, output_size=len(self))

    @cached_property
    def longest(self) -> int:
        return int(self.lengths.max()) if self.places is None else self.places

    @property
    def counts(self) -> Tensor:
        """The filled rows of each slot."""
        return self.lengths if self.filled is None else self._by_slot(self.filled).sum(1)

    def may_exceed(self, most: int) -> bool:
        """Whether some slot may have more than `most` rows."""
        return self.longest > most

    def masked(self, values: Tensor) -> Tensor:
        """`values`, which has an entry for each row, with zeros for the empty places."""
        if self.filled is None:
            return values
        return values.masked_fill(~self.filled.view(-1, *[1] * (values.ndim - 1)), 0)

    def sum(self, values: Tensor) -> Tensor:
        """For each slot, the sum of its filled rows of the matrix `values`."""
        if self.places is not None:
            return self._by_slot(self.masked(values)).sum(1)
        sums: Tensor = _RaggedSum.apply(values, self)  # type: ignore[no-untyped-call]
        return sums

    def first(self, values: Tensor, otherwise: Tensor | float) -> Tensor:
        """For each slot, the first filled column of `values`, which has a column for each row."""
        if not len(self):
            return values.new_zeros(len(values), len(self.lengths)) + otherwise
        rows = self.starts.clamp(max=len(self) - 1)
        if self.filled is not None:
            rows = rows + self._by_slot(self.filled).byte().argmax(1)
        return torch.where(self.counts > 0, values.index_select(1, rows), otherwise)

    def numbers(self, slots: Tensor, most: int | None = None) -> Rows:
        """For each of `slots`, which may repeat, the numbers of its rows or of the `most` first."""
        if self.places is not None:
            return Rows.dense(*self.table(slots, min(self.places, most or self.places)))
        lengths = self.lengths.index_select(0, slots)
        lengths = lengths if most is None else lengths.clamp_(max=most)
        result = Rows(self._range(int(lengths.sum())), lengths)
        shifts = self.starts.index_select(0, slots).sub_(result.starts)
        result.values += shifts.index_select(0, result.slots)
        return result

    def take(self, slots: Tensor) -> Rows:
        numbers = self.numbers(slots)
        numbers.values = self.values.index_select(0, numbers.values)
        return numbers

    def holding(self, values: Tensor) -> Rows:
        """Other values for the same rows."""
        return replace(self, values=values)

    def one_each(self, values: Tensor) -> Rows:
        """One row for each slot, in the same layout."""
        ones = torch.ones_like(self.lengths)
        return Rows(values, ones) if self.places is None else Rows(values, ones, 1, ones.bool())

    def table(self, slots: Tensor, width: int) -> tuple[Tensor, Tensor]:
        """The numbers of the rows of `slots`, padded to `width`, and which of them are filled."""
        columns = self._range(width)
        numbers = (self.starts[slots, None] + columns).clamp_(max=len(self) - 1)
        if self.filled is not None:
            return numbers, self.filled[numbers]
        return numbers, columns < self.lengths[slots, None]

    def groups(self, slots: Tensor, longer_than: int = 0) -> Iterator[tuple[Tensor, int]]:
        """Group those of `slots` that are long enough by length, so that `table` pads little.

        Yields positions in `slots`, and a width that holds them.
        """
        if not self.may_exceed(longer_than):
            return
        if self.places is not None:
            yield self._range(len(slots)), self.places
            return
        lengths, shortest = self.lengths[slots], longer_than
        while shortest < self.longest:
            width = max(2 * shortest, 32)
            (members,) = ((lengths > shortest) & (lengths <= width)).nonzero(as_tuple=True)
            if len(members):
                yield members, int(lengths[members].max())
            shortest = width

    def _by_slot(self, values: Tensor) -> Tensor:
        return values.view(len(self.lengths), self.places or 0, *values.shape[1:])

    def _range(self, stop: int) -> Tensor:
        return torch.arange(stop, device=self.lengths.device)


class _RaggedSum(torch.autograd.Function):
    """`embedding_bag` sums four times as fast as `index_add`, but its own gradient is slow."""

    @staticmethod
    def forward(context: Any, values: Tensor, rows: Rows) -> Tensor:
        context.rows = rows
        return embedding_bag(rows._range(len(values)), values.detach(), rows.starts, mode="sum")

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient.contiguous().index_select(0, context.rows.slots), None
