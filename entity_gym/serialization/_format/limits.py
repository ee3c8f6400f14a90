"""What a file may claim, and the checks that come before anything is built from its bytes."""

from math import prod
from typing import Any, TypeVar

import msgpack  # type: ignore[import-untyped]
import numpy as np

from entity_gym.errors import TraceFormatError

T = TypeVar("T")

#: Limits each of a record's sizes: as stored, decompressed, and decoded into arrays.
MAX_RECORD_BYTES = 512 << 20
#: For a header, and for the part of a record that names its arrays.
MAX_DESCRIPTION_BYTES = 4 << 20
MAX_DEPTH = 32
MAX_DIMENSIONS = 4
MAX_EXTENT = 1 << 26
#: What a row with no columns counts toward the limits, since an index of such rows takes memory.
EMPTY_ROW_BYTES = 8

_INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
DTYPES = {name: np.dtype(name) for name in ["bool", *_INTEGERS, "float16", "float32", "float64"]}


def require_within(limit: int, claimed: int, what: str) -> None:
    if claimed > limit:
        raise TraceFormatError(f"{what} claims {claimed:,} bytes; the limit is {limit:,}")


def bytes_claimed(shape: Any, itemsize: int) -> int:
    """Check a shape from a file, and return the bytes that its array counts toward the limits."""
    if type(shape) is not list or not 1 <= len(shape) <= MAX_DIMENSIONS:
        raise TraceFormatError(f"an array's shape must list 1 to {MAX_DIMENSIONS} dimensions")
    for extent in shape:
        if type(extent) is not int:
            raise TraceFormatError("an array's shape must hold integers")
        if not 0 <= extent <= MAX_EXTENT:
            raise TraceFormatError(
                f"an array's shape claims an extent of {extent:,}; the limit is {MAX_EXTENT:,}"
            )
    if len(shape) > 2:
        require_within(MAX_RECORD_BYTES, prod(filter(None, shape)), "an array's shape")
    size: int = prod(shape) * itemsize or shape[0] * EMPTY_ROW_BYTES
    return size


def unpack(data: bytes) -> Any:
    """Plain msgpack values. No hook sees them, so nothing in them can run."""
    try:
        # msgpack allocates a list as soon as it reads its length. Skipping allocates nothing, and
        # shows that every item is really there.
        probe = msgpack.Unpacker(max_buffer_size=len(data) + 1)
        probe.feed(data)
        probe.skip()
        return msgpack.unpackb(data)
    except (msgpack.StackError, RecursionError):
        raise _too_deep() from None
    except msgpack.OutOfData:
        raise TraceFormatError("its msgpack claims more than the record holds") from None
    except (ValueError, TypeError, OverflowError, msgpack.UnpackException) as error:
        raise TraceFormatError(f"it is not valid msgpack ({type(error).__name__})") from None


def require_shallow(value: Any, depth: int = 1) -> None:
    if isinstance(value, dict | list):
        if depth > MAX_DEPTH:
            raise _too_deep()
        for item in value.values() if isinstance(value, dict) else value:
            require_shallow(item, depth + 1)


def _too_deep() -> TraceFormatError:
    return TraceFormatError(f"its values are nested too deeply; the limit is {MAX_DEPTH} levels")


def typed(value: Any, kind: type[T], what: str) -> T:
    if type(value) is not kind:
        raise TraceFormatError(f"{what} must be {kind.__name__}, got {type(value).__name__}")
    return value


def member(mapping: Any, key: str | bytes, kind: type[T]) -> T:
    """`mapping[key]`. Raises `TraceFormatError` unless it exists and is exactly of type `kind`."""
    try:
        value = mapping[key]
    except (KeyError, TypeError):
        raise TraceFormatError(f"expected a map with the key {key!r}") from None
    return value if type(value) is kind else typed(value, kind, repr(key))
