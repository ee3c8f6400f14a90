"""Named arrays in a form that is quick to pickle, and to join with others of the same layout.

Pickling a small NumPy array costs a hundred times as much as pickling its bytes.
"""

import json
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import pairwise, repeat
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

_join_bytes = bytearray().join


#: The layout (as JSON, the name, dtype and row shape of each array), and each array's number of
#: rows and bytes. It is a plain tuple, because a class would double the time to unpickle it.
Packed: TypeAlias = tuple[str, Sequence[int], Sequence[bytes]]


def pack(arrays: Mapping[str, NDArray[Any]]) -> Packed:
    values = arrays.values()
    return _layout_of(arrays), list(map(len, values)), [array.tobytes() for array in values]


def pack_parts(
    arrays: Mapping[str, NDArray[Any]], edges: Mapping[str, list[int]], parts: int
) -> list[Packed]:
    """Cut each array into `parts` at the rows that `edges` has for it, and pack each part."""
    if not arrays:
        return [pack(arrays)] * parts
    rows, contents = [], []
    for name, array in arrays.items():
        data, row_bytes, spans = array.tobytes(), array[:1].nbytes, list(pairwise(edges[name]))
        rows.append([stop - start for start, stop in spans])
        contents.append([data[start * row_bytes : stop * row_bytes] for start, stop in spans])
    return list(
        zip(repeat(_layout_of(arrays)), zip(*rows, strict=True), zip(*contents, strict=True))
    )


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


def _layout_of(arrays: Mapping[str, NDArray[Any]]) -> str:
    return _encode(*[(name, array.dtype, array.shape[1:]) for name, array in arrays.items()])


@lru_cache(maxsize=256)
def _encode(*forms: tuple[str, np.dtype[Any], tuple[int, ...]]) -> str:
    return json.dumps([(name, dtype.str, row_shape) for name, dtype, row_shape in forms])


@lru_cache(maxsize=256)
def _decode(layout: str) -> list[tuple[str, np.dtype[Any], list[int]]]:
    return [(name, np.dtype(dtype), row_shape) for name, dtype, row_shape in json.loads(layout)]
