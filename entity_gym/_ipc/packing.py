"""Named arrays in a form that is quick to pickle, and to join with others of the same layout.

Pickling a small NumPy array costs a hundred times as much as pickling its bytes.
"""

import json
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_join_bytes = bytearray().join


class Packed(NamedTuple):
    #: The name, dtype and row shape of each array, as JSON. Most messages repeat these.
    layout: str
    rows: list[int]
    contents: list[bytes]


def pack(arrays: Mapping[str, NDArray[Any]]) -> Packed:
    values = arrays.values()
    layout = _encode(*[(name, array.dtype, array.shape[1:]) for name, array in arrays.items()])
    return Packed(layout, list(map(len, values)), [array.tobytes() for array in values])


def unpack(*parts: Packed) -> dict[str, NDArray[Any]]:
    """New arrays, each with the rows of one part after another. The parts have one layout."""
    layouts, rows, contents = zip(*parts, strict=True)
    totals = map(sum, zip(*rows, strict=True))
    joined = map(_join_bytes, zip(*contents, strict=True))
    columns = zip(_decode(layouts[0]), totals, joined, strict=True)
    return {
        name: np.ndarray((total, *row_shape), dtype, memory)
        for (name, dtype, row_shape), total, memory in columns
    }


@lru_cache(maxsize=256)
def _encode(*forms: tuple[str, np.dtype[Any], tuple[int, ...]]) -> str:
    return json.dumps([(name, dtype.str, row_shape) for name, dtype, row_shape in forms])


@lru_cache(maxsize=256)
def _decode(layout: str) -> list[tuple[str, np.dtype[Any], list[int]]]:
    return [(name, np.dtype(dtype), row_shape) for name, dtype, row_shape in json.loads(layout)]
