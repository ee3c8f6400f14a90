"""Operations on the plain form of a ragged buffer: flat values and a length per sequence."""

from math import isnan
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Bools: TypeAlias = NDArray[np.bool_]
Floats: TypeAlias = NDArray[np.float32]
Ints: TypeAlias = NDArray[np.int64]

#: Up to this many values, plain Python beats the fixed cost of a call to NumPy.
FEW_VALUES = 16


def starts_of(lengths: Ints) -> Ints:
    """The first row of each sequence."""
    starts: Ints = np.add.accumulate(lengths) - lengths  # `cumsum` costs more per call.
    return starts


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """``arange(start, start + length)`` for each pair, joined."""
    shifts = (starts - starts_of(lengths)).repeat(lengths)
    shifts += np.arange(len(shifts))
    return shifts


def sequence_of_rows(lengths: Ints) -> Ints:
    """For each row, the sequence that holds it."""
    return np.arange(len(lengths), dtype=np.int64).repeat(lengths)


def position_of_rows(lengths: Ints) -> Ints:
    """For each row, its position within its sequence."""
    return ranges(np.zeros_like(lengths), lengths)


def sum_by_sequence(values: Array, lengths: Ints) -> Ints:
    """The sum of each sequence of 1-D integers or flags. Sequences may be empty."""
    running = np.zeros(len(values) + 1, np.int64)
    np.cumsum(values, out=running[1:])
    ends = lengths.cumsum()
    sums: Ints = running[ends] - running[ends - lengths]
    return sums


def has_nan(values: Array) -> bool:
    """Whether any value is NaN."""
    # argmax finds a NaN if there is one, and costs far less per call than isnan and any.
    return values.size > 0 and isnan(values.item(values.argmax()))
