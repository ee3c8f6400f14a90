"""The layout of rows in an export, where their number is a variable of the graph."""

from __future__ import annotations

from functools import cached_property

import torch
from torch import Tensor

from entity_gym.learn._rows import Rows


class TracedRows(Rows):
    """Every slot has `places` rows, and none is empty. No method branches on how many they are."""

    places: int

    @classmethod
    def of(cls, values: Tensor) -> TracedRows:
        """`values` starts with the axes slots x places."""
        slots, places = values.shape[:2]
        return cls(values.flatten(0, 1), torch.full((slots,), places), places)

    def __bool__(self) -> bool:
        return True

    def may_exceed(self, most: int) -> bool:
        return True

    @cached_property
    def slots(self) -> Tensor:
        slots = self.lengths.shape[0]
        return self._range(slots)[:, None].expand(slots, self.places).flatten()

    def first(self, values: Tensor, otherwise: Tensor | float) -> Tensor:
        """Only for one slot."""
        return torch.cat([values, values.new_zeros(len(values), 1) + otherwise], dim=1)[:, :1]

    def numbers(self, slots: Tensor, most: int | None = None) -> Rows:
        """Only for one slot, and without `most`."""
        return self.of(self._range(self.places).expand(slots.shape[0], self.places))

    def one_each(self, values: Tensor) -> Rows:
        return self.of(values[:, None])

    def table(self, slots: Tensor, width: int) -> tuple[Tensor, Tensor]:
        numbers = slots[:, None] * self.places + self._range(width)
        return numbers, torch.ones_like(numbers, dtype=torch.bool)

    def _by_slot(self, values: Tensor) -> Tensor:
        return torch.unflatten(values, 0, (self.lengths.shape[0], self.places))
