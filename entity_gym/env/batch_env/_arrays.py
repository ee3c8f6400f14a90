"""Read and check the arrays that a `BatchEnv` returns."""

from collections.abc import Collection, Mapping
from math import prod
from typing import Any, TypeAlias

import numpy as np

from entity_gym.errors import InvalidObservation
from entity_gym.ragged._internal import Array, Bools, Ints

Shape: TypeAlias = tuple[int, ...]

# The dtype kinds that a field accepts.
NUMBERS, INTEGERS, FLAGS = "biuf", "iu", "b"
_EXPECTED = {NUMBERS: "numbers", INTEGERS: "integers", FLAGS: "bool"}


def read(value: Any, field: str, kinds: str) -> Array:
    """`value` as an array with a dtype kind in `kinds`. It may share memory with `value`."""
    array = value
    if type(value) is not np.ndarray:
        try:
            array = value.detach().numpy() if hasattr(value, "detach") else np.asarray(value)
        except (TypeError, ValueError, RuntimeError) as error:
            raise InvalidObservation(
                f"{field} must be an array or a CPU tensor, got {type(value).__name__}: {error}"
            ) from None
    if array.dtype.kind not in kinds and array.size:
        given = array.dtype if array.ndim else repr(value)
        raise InvalidObservation(f"{field} must be an array of {_EXPECTED[kinds]}, got {given}")
    return array  # type: ignore[no-any-return]


def fit(array: Array, field: str, layout: Shape, tail: Shape = ()) -> Array:
    """Check `array` against `layout + tail`, and flatten it to one row per cell of `layout`.

    An axis of `layout` other than the first may have length 1, and is then broadcast.
    """
    shape = layout + tail
    if array.shape != shape:
        given, rank = array.shape, len(layout)
        if (
            len(given) != len(shape)
            or (given[0], given[rank:]) != (shape[0], tail)
            or any(size not in (1, full) for size, full in zip(given, shape, strict=True))
        ):
            raise InvalidObservation(f"{field} must have the shape {shape}, got {given}")
        array = np.broadcast_to(array, shape)
    return array.reshape(prod(layout), *tail) if tail else array.ravel()


def read_flags(value: Any, field: str, layout: Shape, tail: Shape = ()) -> Bools:
    return fit(read(value, field, FLAGS), field, layout, tail).astype(np.bool_, copy=False)


def rows_at(array: Array, cells: Ints | None) -> Array:
    """A copy of some rows, or of all."""
    # The cells are known to be in range, and "wrap" is the fastest mode.
    return array.copy() if cells is None else array.take(cells, axis=0, mode="wrap")


def by_name(value: Any, field: str, known: Collection[str] | None = None) -> Mapping[str, Any]:
    if type(value) is not dict and not isinstance(value, Mapping):
        raise InvalidObservation(f"{field} must be a dict by name, got {type(value).__name__}")
    if known is not None:
        for name in value:
            if name not in known:
                raise InvalidObservation(f'{field} has "{name}"; expected one of {list(known)}')
    return value
