"""The choice between ragged-buffer and NumPy, and the cheapest way in and out of either."""

import copyreg
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from entity_gym.errors import InvalidArgument, MissingExtra
from entity_gym.ragged import _numpy_buffer
from entity_gym.ragged._arrays import Array, Ints

__all__ = [
    "AnyBuffer",
    "RaggedBufferBool",
    "RaggedBufferF32",
    "RaggedBufferI64",
    "cat",
    "empty_like",
    "join_sequences",
    "lengths_of",
    "values_of",
    "wrap",
    "wrap_bool",
    "wrap_f32",
    "wrap_i64",
]

AnyBuffer: TypeAlias = _numpy_buffer.RaggedBuffer[Any]
_NumpyBuffer = _numpy_buffer.RaggedBuffer


def _load_backend() -> Any:
    choice = os.environ.get("ENTITY_GYM_RAGGED", "")
    if choice not in ("", "numpy", "native"):
        raise InvalidArgument(f'ENTITY_GYM_RAGGED must be "numpy" or "native", got "{choice}"')
    if choice == "numpy":
        return _numpy_buffer
    try:
        import ragged_buffer
    except ImportError as error:
        if choice == "native":
            raise MissingExtra(
                'ENTITY_GYM_RAGGED=native needs the extra "ragged" (Python 3.11 or older): '
                'pip install "entity-gym[ragged]"'
            ) from error
        return _numpy_buffer
    return ragged_buffer


_backend = _load_backend()

if TYPE_CHECKING:
    from entity_gym.ragged._numpy_buffer import (
        RaggedBufferBool,
        RaggedBufferF32,
        RaggedBufferI64,
        cat,
    )
else:
    RaggedBufferBool = _backend.RaggedBufferBool
    RaggedBufferF32 = _backend.RaggedBufferF32
    RaggedBufferI64 = _backend.RaggedBufferI64
    cat = _backend.cat

_constructor = "_adopt" if _backend is _numpy_buffer else "from_flattened"

# These take 2-D values and int64 lengths, and may keep both: never write to them afterwards.
wrap_bool: Callable[[Array, Ints], RaggedBufferBool] = getattr(RaggedBufferBool, _constructor)
wrap_f32: Callable[[Array, Ints], RaggedBufferF32] = getattr(RaggedBufferF32, _constructor)
wrap_i64: Callable[[Array, Ints], RaggedBufferI64] = getattr(RaggedBufferI64, _constructor)
WRAP_BY_DTYPE: dict[np.dtype[Any], Callable[[Array, Ints], Any]] = {
    np.dtype(np.bool_): wrap_bool,
    np.dtype(np.float32): wrap_f32,
    np.dtype(np.int64): wrap_i64,
}


def wrap(values: Array, lengths: Ints) -> Any:
    """The buffer that fits the dtype of ``values``. It may keep both arrays."""
    return WRAP_BY_DTYPE[values.dtype](values, lengths)


def values_of(buffer: AnyBuffer) -> Array:
    """The rows of a buffer, for reading only. Later changes to the buffer do not show in them."""
    return buffer._values if isinstance(buffer, _NumpyBuffer) else buffer.as_array()


def lengths_of(buffer: AnyBuffer) -> Ints:
    """The lengths of a buffer, on the terms of :func:`values_of`."""
    return buffer._lengths if isinstance(buffer, _NumpyBuffer) else buffer.size1()


def join_sequences(buffers: list[_numpy_buffer.Buffer]) -> _numpy_buffer.Buffer:
    """`cat` without its checks, for buffers of one class and width."""
    if _backend is not _numpy_buffer:
        return cat(buffers)
    values = np.concatenate([buffer._values for buffer in buffers])
    return buffers[0]._adopt(values, np.concatenate([buffer._lengths for buffer in buffers]))


def empty_like(buffer: _numpy_buffer.Buffer, sequences: int) -> _numpy_buffer.Buffer:
    """Sequences with no rows, in a buffer of the same class and width."""
    no_rows = values_of(type(buffer)(buffer.size2()))
    return buffer.from_flattened(no_rows, np.zeros(sequences, np.int64))


if _backend is not _numpy_buffer:
    # ragged-buffer has no pickling of its own, and batches must pickle and deep-copy.
    _class: Any
    for _class in (RaggedBufferBool, RaggedBufferF32, RaggedBufferI64):
        copyreg.pickle(_class, lambda buffer: (wrap, (buffer.as_array(), buffer.size1())))
