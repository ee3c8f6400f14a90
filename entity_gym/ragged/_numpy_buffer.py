"""Ragged buffers on NumPy, for where the ragged-buffer package is not installed."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from entity_gym.ragged._arrays import (
    Array,
    Ints,
    position_of_rows,
    ranges,
    sequence_of_rows,
    starts_of,
)

Scalar = TypeVar("Scalar", bound=np.generic)
Buffer = TypeVar("Buffer", bound="RaggedBuffer[Any]")

_INT64 = np.dtype(np.int64)


class RaggedBuffer(Generic[Scalar]):
    """Sequences of rows, all of one width.

    :param features: The width of a row.
    """

    # Filled rows are never written again, so buffers may share them. Only `_spare`, the arrays
    # that `_values` and `_lengths` are the front of, belongs to one buffer alone.
    __slots__ = ("_lengths", "_spare", "_starts", "_values")
    _dtype: ClassVar[np.dtype[Any]]
    _values: Array
    _lengths: Ints
    _starts: Ints | None
    _spare: tuple[Array, Ints] | None

    def __init__(self, features: int) -> None:
        self._values = np.empty((0, features), self._dtype)
        self._lengths = np.empty(0, np.int64)
        self._starts = self._spare = None

    @classmethod
    def _adopt(cls: type[Buffer], values: Array, lengths: Ints) -> Buffer:
        """Take over two arrays that nobody will write to, without checks or copies."""
        buffer = object.__new__(cls)
        buffer._values = values
        buffer._lengths = lengths
        buffer._starts = buffer._spare = None
        return buffer

    @classmethod
    def from_array(cls: type[Buffer], array: Array) -> Buffer:
        """Copy a 3-D array, whose sequences all have one length."""
        _require_array("array", array, cls._dtype, ndim=3)
        sequences, rows, width = array.shape
        values = array.copy().reshape(sequences * rows, width)
        return cls._adopt(values, np.full(sequences, rows, np.int64))

    @classmethod
    def from_flattened(cls: type[Buffer], flattened: Array, lengths: Ints) -> Buffer:
        """Copy a 2-D array of all rows and the int64 length of each sequence."""
        _require_array("flattened", flattened, cls._dtype, ndim=2)
        _require_array("lengths", lengths, _INT64, ndim=1)
        if len(lengths) and lengths[lengths.argmin()] < 0:
            raise ValueError(f"lengths must not be negative, got {lengths.min()}")
        if lengths.sum() != len(flattened):
            raise ValueError(f"lengths add up to {lengths.sum()} rows, got {len(flattened)} rows")
        return cls._adopt(flattened.copy(), lengths.copy())

    @classmethod
    def cat(cls: type[Buffer], buffers: Sequence[Buffer], dim: int = 0) -> Buffer:
        """Join buffers along sequences (0), rows (1) or columns (2)."""
        if not buffers:
            raise ValueError("cannot concatenate an empty list of buffers")
        if dim not in (0, 1, 2):
            raise ValueError(f"dim must be 0, 1 or 2, got {dim}")
        for buffer in buffers:
            buffers[0]._require_same_type(buffer)
        if dim != 2 and len(widths := {buffer.size2() for buffer in buffers}) > 1:
            raise ValueError(f"buffers must have one width, got {sorted(widths)}")
        if dim != 0 and len(sizes := {buffer.size0() for buffer in buffers}) > 1:
            raise ValueError(f"buffers must have equally many sequences, got {sorted(sizes)}")
        if dim == 2:
            columns, lengths = _broadcast_rows(buffers)
            return cls._adopt(np.concatenate(columns, axis=1), lengths)
        values = np.concatenate([buffer._values for buffer in buffers])
        lengths = np.concatenate([buffer._lengths for buffer in buffers])
        if dim == 0:
            return cls._adopt(values, lengths)
        table = lengths.reshape(len(buffers), buffers[0].size0())
        rows = ranges(starts_of(lengths).reshape(table.shape).T.ravel(), table.T.ravel())
        return cls._adopt(values[rows], table.sum(axis=0))

    def push(self, items: Array) -> None:
        """Append a 2-D array as one sequence."""
        _require_array("items", items, self._dtype)
        if items.shape == (0,):
            items = self._values[:0]
        if items.ndim != 2:
            raise ValueError(f"items must have 2 dimensions, got shape {items.shape}")
        self._append(items, np.array([len(items)], np.int64))

    def push_empty(self) -> None:
        """Append a sequence with no rows."""
        self.push(self._values[:0])

    def extend(self: Buffer, other: Buffer) -> None:
        """Append all sequences of ``other``, in amortized time."""
        self._require_same_type(other)
        self._append(other._values, other._lengths)

    def clear(self) -> None:
        """Remove all sequences."""
        RaggedBuffer.__init__(self, self.size2())

    def clone(self: Buffer) -> Buffer:
        """An independent buffer with the same contents."""
        return self._adopt(self._values, self._lengths)

    def materialize(self: Buffer) -> Buffer:
        """The same as :meth:`clone`: slices of these buffers are never views."""
        return self.clone()

    def as_array(self) -> NDArray[Scalar]:
        """A copy of all rows, as a 2-D array."""
        return self._values.copy()

    def size0(self) -> int:
        """The number of sequences."""
        return len(self._lengths)

    def size1(self, i: int | None = None) -> Any:
        """The length of sequence ``i``, or an int64 array of all lengths."""
        if i is None:
            return self._lengths.copy()
        if not 0 <= i < len(self._lengths):
            raise ValueError(f"sequence {i} is out of range for {len(self._lengths)} sequences")
        return int(self._lengths[i])

    def size2(self) -> int:
        """The width of a row."""
        return int(self._values.shape[1])

    def items(self) -> int:
        """The number of rows in all sequences."""
        return len(self._values)

    def indices(self, dim: int) -> RaggedBufferI64:
        """For each row, its sequence (``dim=0``) or its position in that sequence (``dim=1``)."""
        if dim not in (0, 1):
            raise ValueError(f"dim must be 0 or 1, got {dim}")
        indices = position_of_rows(self._lengths) if dim else sequence_of_rows(self._lengths)
        return RaggedBufferI64._adopt(indices[:, None], self._lengths)

    def flat_indices(self) -> RaggedBufferI64:
        """For each row, its position among all rows."""
        indices = np.arange(len(self._values), dtype=np.int64)
        return RaggedBufferI64._adopt(indices[:, None], self._lengths)

    def __len__(self) -> int:
        return self._values.size

    def __getitem__(self: Buffer, index: Any) -> Buffer:
        if not isinstance(index, tuple):
            return self._take_sequences(index)
        if len(index) != 3:
            raise IndexError(f"give one index or three, got {len(index)}")
        sequences, rows, columns = index
        taken = self._take_sequences(sequences)._take_rows(_as_slice(rows))
        if isinstance(columns, int | np.integer):
            columns = [columns]
        return self._adopt(np.ascontiguousarray(taken._values[:, columns]), taken._lengths)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, type(self)):
            return NotImplemented
        same_lengths = np.array_equal(self._lengths, other._lengths)
        return same_lengths and np.array_equal(self._values, other._values)

    def __add__(self: Buffer, other: Buffer | float) -> Buffer:
        return self._combine(operator.add, other)

    def __mul__(self: Buffer, other: Buffer | float) -> Buffer:
        return self._combine(operator.mul, other)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_flattened, (self._values, self._lengths)

    def __repr__(self) -> str:
        shape = f"{self.size0()} x var x {self.size2()}"
        if self.size0() > 16 or self.items() > 64:
            return f"{type(self).__name__}({shape}, {self.items()} rows)"
        sequences = [self[i]._values.tolist() for i in range(self.size0())]
        return f"{type(self).__name__}({shape}, {sequences})"

    def _require_same_type(self, other: object) -> None:
        if not isinstance(other, RaggedBuffer) or other._dtype != self._dtype:
            raise TypeError(f"expected a {type(self).__name__}, got {type(other)}")

    def _append(self, values: Array, lengths: Ints) -> None:
        if values.shape[1] != self.size2():
            raise ValueError(f"expected rows of width {self.size2()}, got {values.shape[1]}")
        spare_values, spare_lengths = self._spare or (None, None)
        self._values, spare_values = _appended(self._values, spare_values, values)
        self._lengths, spare_lengths = _appended(self._lengths, spare_lengths, lengths)
        self._spare = spare_values, spare_lengths
        self._starts = None

    def _take_sequences(self: Buffer, index: Any) -> Buffer:
        count = len(self._lengths)
        if self._starts is None:
            self._starts = starts_of(self._lengths)
        if isinstance(index, slice):
            index = np.arange(*index.indices(count))
        index = np.atleast_1d(index)
        if index.ndim != 1 or (index.size and index.dtype.kind not in "iu"):
            raise TypeError(f"expected an int or a 1-D integer array, got {index!r}")
        outside = index[(index < 0) | (index >= count)]
        if outside.size:
            raise IndexError(f"sequence {outside[0]} is out of range for {count} sequences")
        index = index.astype(np.int64, copy=False)
        lengths = self._lengths[index]
        return self._adopt(self._values.take(ranges(self._starts[index], lengths), 0), lengths)

    def _take_rows(self: Buffer, rows: slice) -> Buffer:
        if rows == slice(None):
            return self
        step = 1 if rows.step is None else rows.step
        if step < 1:
            raise ValueError(f"the step of a row slice must be positive, got {step}")
        first = _clip_bound(rows.start or 0, self._lengths)
        stop = self._lengths if rows.stop is None else _clip_bound(rows.stop, self._lengths)
        lengths = np.maximum((stop - first + step - 1) // step, 0)
        origins = (starts_of(self._lengths) + first).repeat(lengths)
        return self._adopt(self._values[origins + position_of_rows(lengths) * step], lengths)

    def _combine(self: Buffer, operation: Callable[[Any, Any], Any], other: Any) -> Buffer:
        if self._dtype.kind == "b":
            raise TypeError("bool buffers have no arithmetic")
        if not isinstance(other, RaggedBuffer):
            scalar = operator.index(other) if self._dtype.kind == "i" else float(other)
            return self._adopt(operation(self._values, self._dtype.type(scalar)), self._lengths)
        self._require_same_type(other)
        shapes = [(buffer.size0(), buffer.size2()) for buffer in (self, other)]
        if shapes[0] != shapes[1]:
            raise ValueError(f"(sequences, width) differ: {shapes[0]} and {shapes[1]}")
        (left, right), lengths = _broadcast_rows([self, other])
        return self._adopt(operation(left, right), lengths)


class RaggedBufferF32(RaggedBuffer[np.float32]):
    """A ragged buffer of float32."""

    __slots__ = ()
    _dtype = np.dtype(np.float32)


class RaggedBufferI64(RaggedBuffer[np.int64]):
    """A ragged buffer of int64."""

    __slots__ = ()
    _dtype = _INT64


class RaggedBufferBool(RaggedBuffer[np.bool_]):
    """A ragged buffer of bool."""

    __slots__ = ()
    _dtype = np.dtype(np.bool_)


def cat(buffers: Sequence[Buffer], dim: int = 0) -> Buffer:
    """Join buffers along sequences (0), rows (1) or columns (2).

    Along columns, a sequence of one row is repeated to match the others.
    """
    if not buffers:
        raise ValueError("cannot concatenate an empty list of buffers")
    return type(buffers[0]).cat(buffers, dim)


def _require_array(name: str, array: object, dtype: np.dtype[Any], ndim: int | None = None) -> None:
    if not isinstance(array, np.ndarray) or array.dtype != dtype:
        given = getattr(array, "dtype", type(array).__name__)
        raise TypeError(f"{name} must be a NumPy array of {dtype}, got {given}")
    if ndim is not None and array.ndim != ndim:
        raise TypeError(f"{name} must have {ndim} dimensions, got shape {array.shape}")


def _appended(filled: Array, spare: Array | None, new: Array) -> tuple[Array, Array]:
    """``filled`` with ``new`` behind it, and the larger array whose front that is."""
    size = len(filled) + len(new)
    if spare is None or len(spare) < size:
        spare = np.empty((max(size, 2 * len(filled)), *filled.shape[1:]), filled.dtype)
        spare[: len(filled)] = filled
    spare[len(filled) : size] = new
    return spare[:size], spare


def _broadcast_rows(buffers: Sequence[RaggedBuffer[Any]]) -> tuple[list[Array], Ints]:
    """The rows of each buffer, with one-row sequences repeated to match the other buffers."""
    lengths = buffers[0]._lengths
    for buffer in buffers[1:]:
        lengths = np.where(lengths == 1, buffer._lengths, lengths)
    aligned = []
    for buffer in buffers:
        repeated = buffer._lengths != lengths
        if (buffer._lengths[repeated] != 1).any():
            raise ValueError(f"sequence lengths differ: {buffer._lengths} and {lengths}")
        times = np.where(repeated, lengths, 1).repeat(buffer._lengths)
        aligned.append(buffer._values.repeat(times, 0) if repeated.any() else buffer._values)
    return aligned, lengths


def _as_slice(index: slice | int) -> slice:
    if isinstance(index, slice):
        return index
    return slice(operator.index(index), operator.index(index) + 1 or None)


def _clip_bound(bound: int, lengths: Ints) -> Ints:
    return np.maximum(lengths + bound, 0) if bound < 0 else np.minimum(lengths, bound)
