"""Point a library at the caller's actions. The library checks their counts and values."""

from collections.abc import Mapping
from ctypes import addressof, c_char, c_int64
from typing import Any

import numpy as np

from entity_gym.env import ActionSpace
from entity_gym.env._internal import CONTINUOUS_SPACES
from entity_gym.ragged._internal import Array, lengths_of, values_of

_FIELDS = 3  # Of `eg_abi_action`: values, rows and lengths.
_INT64 = np.dtype(np.int64)
_first_byte: Any = c_char.from_buffer


class ActionTable:
    """An array of `eg_abi_action`. Its methods return what must live until the step has ended."""

    def __init__(self, action_space: Mapping[str, ActionSpace]) -> None:
        self._forms = {
            name: (_FIELDS * number, np.dtype(np.float32), len(space))
            if isinstance(space, CONTINUOUS_SPACES)
            else (_FIELDS * number, _INT64, 1)
            for number, (name, space) in enumerate(action_space.items())
        }
        self._blank = [0] * (_FIELDS * len(action_space))
        self._table: Any = (c_int64 * len(self._blank))()
        self.address = addressof(self._table)

    def point_at_buffers(self, actions: Any, slots: int) -> list[Array] | None:
        """None if they are in any form but the usual one."""
        if type(actions) is not dict:
            return None
        table = self._table
        kept: list[Array] = []
        if len(actions) != len(self._forms):
            table[:] = self._blank
        try:
            for name, buffer in actions.items():
                at, dtype, width = self._forms[name]
                values, lengths = values_of(buffer), lengths_of(buffer)
                if lengths.shape != (slots,) or lengths.dtype != _INT64:
                    return None
                table[at + 1] = rows = len(values)
                if rows:
                    if values.dtype != dtype or values.shape != (rows, width):
                        return None
                    # A third of the cost of `ctypes.data`, and it refuses strided arrays.
                    table[at] = addressof(_first_byte(values))
                    table[at + 2] = addressof(_first_byte(lengths))
                    kept += values, lengths
        except (KeyError, AttributeError, TypeError, ValueError):
            return None
        return kept

    def point_at_checked(self, checked: Mapping[str, Array]) -> list[Array]:
        kept = []
        for name, (at, _, _) in self._forms.items():
            kept.append(values := np.ascontiguousarray(checked[name]))
            self._table[at : at + _FIELDS] = values.ctypes.data, len(values), 0
        return kept
