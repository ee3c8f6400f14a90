"""Check the flat form of a sample, since `unflatten_batch` and the buffers trust it."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from entity_gym.env._internal import FLAGS_FOR, GRID_DTYPES, MASK_FIELDS, PER_SLOT, Flat
from entity_gym.errors import TraceFormatError
from entity_gym.ragged._internal import Array
from entity_gym.serialization._format.keys import (
    RESULT,
    RESULT_FINAL,
    VALUES,
    is_grid,
    is_metric,
    lengths_key,
)

RESULT_KEYS = [RESULT + field for field in ("episode", "reward", "done", "truncated", "abandoned")]
_INTEGER_KEYS = ("step", "episode", RESULT + "episode", RESULT + "abandoned")
_BUFFER_DTYPES = {np.dtype(scalar) for scalar in (np.bool_, np.float32, np.int64)}
_BATCH_PREFIXES = ("final.", RESULT_FINAL)


def check_sample(flat: Flat) -> None:
    """Check a sample's keys, and each buffer alone. `join_frames` checks that buffers agree."""
    check_outline(flat)
    for key, array in flat.items():
        if lengths := lengths_key(key):
            check_buffer(key, array, flat[lengths])
        elif is_grid(key):
            check_grid(key, array)
        elif is_metric(key) and (array.shape != (4,) or not np.isfinite(array[0])):
            raise TraceFormatError(f"{key!r} must be a count, a sum, a minimum and a maximum")


def check_outline(flat: Flat) -> None:
    """Check that no key is missing and that counters are integers, without reading any values."""
    _check_keys(tuple(flat))
    for key in _INTEGER_KEYS:
        if key in flat and (flat[key].ndim != 1 or flat[key].dtype.kind != "i"):
            raise TraceFormatError(f"{key!r} must list integers")
    if VALUES in flat and (flat[VALUES].ndim != 1 or flat[VALUES].dtype != np.float32):
        raise TraceFormatError(f"{VALUES!r} must list float32")


def check_buffer(key: str, values: Array, lengths: Array) -> None:
    if values.ndim != 2 or values.dtype not in _BUFFER_DTYPES:
        raise TraceFormatError(f"{key!r} must be rows of float32, int64 or bool")
    if lengths.ndim != 1 or lengths.dtype != np.int64:
        raise TraceFormatError(f"the lengths of {key!r} must list int64")
    # As unsigned, a negative length is huge. Bounding each one keeps their sum from overflowing.
    if lengths.view(np.uint64).max(initial=0) > len(values) or lengths.sum() != len(values):
        raise wrong_lengths(key)


def check_grid(key: str, cells: Array) -> None:
    if cells.ndim != 4 or cells.dtype not in GRID_DTYPES:
        raise TraceFormatError(f"{key!r} must be maps of float32, uint8 or bool")


def wrong_lengths(key: str) -> TraceFormatError:
    return TraceFormatError(f"the lengths of {key!r} do not add up to its rows")


@lru_cache(maxsize=64)
def _check_keys(keys: tuple[str, ...]) -> None:
    missing = set(_needed_by(keys)).difference(keys)
    if missing:
        raise TraceFormatError(f"a sample lacks {min(missing)!r}")


def _needed_by(keys: Iterable[str]) -> Iterable[str]:
    yield from ("step", "episode", *PER_SLOT)
    for key in keys:
        field, slash, name = key.partition("/")
        if "final.final." in field or (not slash and field.endswith(("metrics", ".actors"))):
            raise TraceFormatError(f"a sample cannot have {key!r}")
        if lengths := lengths_key(key):
            yield lengths
        if key.startswith(RESULT):
            yield from RESULT_KEYS
        for prefix in filter(key.startswith, _BATCH_PREFIXES):
            yield from (prefix + each for each in PER_SLOT)
        if field.endswith(".lengths"):
            yield f"{field.removesuffix('.lengths')}/{name}"
        owner, _, attribute = field.rpartition(".")
        kind = owner.rpartition(".")[2]
        if attribute in MASK_FIELDS.get(kind, ()):
            # One buffer of a mask needs all its others, except the flags.
            required = [each for each in MASK_FIELDS[kind] if f"{kind}.{each}" not in FLAGS_FOR]
            yield from (f"{owner}.{each}/{name}" for each in required)
