"""Turn one field of many observations into one array, with a single conversion."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, compress, starmap
from struct import pack
from typing import Any

import numpy as np

from entity_gym.env._observation import float_packer
from entity_gym.ragged._internal import FEW_VALUES, Array, Bools, Floats, Ints

_FLOAT32 = np.dtype(np.float32)
_BOOL = np.dtype(np.bool_)
_INT64 = np.dtype(np.int64)
_ROW_OF_ONE_INT = np.dtype((np.int64, (1,)))
_join_bytes = bytearray().join


class Irregular(Exception):
    """Some observation is wrong or in a rare form. Checking them one by one tells which."""


def int_array(values: Sequence[int]) -> Ints:
    """The result may be shared, so it is read-only."""
    return (_shared_ints if len(values) <= FEW_VALUES else _ints)(False, *values)


def int_column(values: Sequence[int]) -> Ints:
    return (_shared_ints if len(values) <= FEW_VALUES else _ints)(True, *values)


def _ints(as_column: bool, *values: int) -> Ints:
    dtype = _ROW_OF_ONE_INT if as_column else _INT64
    return np.frombuffer(pack(f"{len(values)}q", *values), dtype)


# Small batches repeat their counts and indices.
_shared_ints = lru_cache(maxsize=4096)(_ints)


@lru_cache(maxsize=256)
def repeated(value: int, times: int) -> tuple[list[int], Ints]:
    """As a list and as an array. Both are shared, so they are for reading only."""
    return [value] * times, int_array([value] * times)


@lru_cache(maxsize=256)
def no_rows(width: int) -> Floats:
    return np.empty((0, width), _FLOAT32)


def float_array(values: Sequence[Any]) -> Floats:
    return np.frombuffer(bytearray(float_packer(len(values))(*values)), _FLOAT32)


def bool_array(values: Sequence[Any]) -> Bools:
    return np.frombuffer(bytearray(pack(f"{len(values)}?", *values)), _BOOL)


def join_blocks(blocks: list[Any], counts: list[int], width: int) -> Floats:
    """Join 2-D blocks of `counts` rows each into float32, checking the width of every row."""
    total = sum(counts)
    if not total:
        return no_rows(width)
    if 0 in counts:
        blocks = list(compress(blocks, counts))
    if type(blocks[0]) is not np.ndarray:
        packed = _join_bytes(starmap(float_packer(width), chain.from_iterable(blocks)))
        if len(packed) != total * width * 4:
            raise Irregular
        return np.ndarray((total, width), _FLOAT32, packed)
    if not width and [getattr(block, "shape", ())[1:] for block in blocks] == [(0,)] * len(blocks):
        return np.empty((total, 0), _FLOAT32)
    values: Floats = np.concatenate(blocks, dtype=_FLOAT32)
    if values.shape != (total, width):
        raise Irregular
    return values if values.flags.c_contiguous else values.copy()


def stack_rows(rows: Sequence[Any], width: int) -> Floats:
    """Stack one row per environment into float32, checking the width of every row."""
    if rows and type(rows[0]) is np.ndarray:
        stacked = np.array(rows).astype(_FLOAT32, casting="same_kind", copy=False)
        return _of_shape(stacked, (len(rows), width))
    return join_blocks([rows], [len(rows)], width)


def join_vectors(vectors: list[Any], total: int) -> Floats:
    """Join 1-D sequences of any lengths into one float32 column."""
    if vectors and type(vectors[0]) is np.ndarray:
        return _of_shape(np.concatenate(vectors, dtype=_FLOAT32), (total,))[:, None]
    return _of_shape(float_array([*chain.from_iterable(vectors)]), (total,))[:, None]


def _of_shape(values: Array, shape: tuple[int, ...]) -> Array:
    if values.shape != shape:
        raise Irregular
    # Joining transposed arrays gives column-major order.
    return np.ascontiguousarray(values)
