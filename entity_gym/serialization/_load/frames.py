"""Frames: the flat form of one batch, with its actions, whose slots come from many samples."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from math import prod
from typing import Any

import numpy as np

from entity_gym.env._internal import FIELDS, FLAGS_FOR, PER_SLOT, Flat, merged_order
from entity_gym.errors import TraceFormatError
from entity_gym.ragged._internal import Array, Ints, ranges, starts_of, sum_by_sequence
from entity_gym.serialization._format import (
    CHOICES,
    HAS_LOGITS,
    MAX_RECORD_BYTES,
    VALUES,
    check_buffer,
    check_grid,
    is_metric,
    lengths_key,
    wrong_lengths,
)

_BUFFER_FIELDS = {*(field.name for field in FIELDS if field.ragged), *CHOICES}
_PER_FRAME = {*PER_SLOT, "step", "episode"}
_NO_ROWS = np.empty((0, 1), np.bool_)
_MOST_PADDING = 1000


def count_frames(frames: Flat) -> int:
    return len(frames["done"])


def join_frames(flats: Sequence[Flat]) -> Flat:
    """Concatenate the frames of samples that passed `check_outline`. Their buffers must agree.

    What a sample lacks is filled in: no entities, no actors, true flags, logits of -inf, and
    values of NaN.
    """
    sizes = list(map(count_frames, flats))
    layouts = dict.fromkeys(map(tuple, flats))
    keys = dict.fromkeys(chain.from_iterable(layouts))
    joined: Flat = {}
    for key in filter(_PER_FRAME.__contains__, keys):
        joined[key] = _join_vectors(key, [flat[key] for flat in flats], sizes)
    for key in keys:
        if key.startswith("grids/"):
            joined[key] = _join_grids(key, flats, sizes)
    if VALUES in keys:
        unknown = np.full(max(sizes), np.nan, np.float32)
        values = [flat.get(VALUES, unknown[:size]) for flat, size in zip(flats, sizes, strict=True)]
        joined[VALUES] = _join_vectors(VALUES, values, sizes)
    if HAS_LOGITS in keys:
        joined[HAS_LOGITS] = np.empty(0, np.bool_)
    for key in _buffer_order(tuple(layouts)):
        _join_buffer(key, flats, sizes, joined)
    return joined


def join_and_clear(parts: list[Flat]) -> Flat:
    """Join results of `join_frames` into one, and empty `parts` to free their memory."""
    joined = parts[0] if len(parts) == 1 else join_frames(parts)
    parts.clear()
    return joined


@lru_cache(maxsize=16)
def _buffer_order(layouts: tuple[tuple[str, ...], ...]) -> list[str]:
    """The keys of the buffers in `layouts`, in the order in which to join them.

    Types keep their order, since entity indices depend on it. Flags come last, since their
    lengths are checked against the other buffers.
    """
    types: list[str] = []
    for layout in layouts:
        names = [key.partition("/")[2] for key in layout if key.startswith("features/")]
        types = merged_order(types, names) if types and names != types else names
    keys = dict.fromkeys(chain((f"features/{name}" for name in types), *layouts))
    buffers = [key for key in keys if "/" in key and key.partition("/")[0] in _BUFFER_FIELDS]
    return sorted(buffers, key=lambda key: key.partition("/")[0] in FLAGS_FOR)


def _join_vectors(key: str, vectors: list[Array], sizes: list[int]) -> Array:
    if [vector.shape for vector in vectors] != [(size,) for size in sizes]:
        raise TraceFormatError(f"{key!r} does not have one entry for each frame of its sample")
    return np.concatenate(vectors)


def _join_grids(key: str, flats: Sequence[Flat], sizes: list[int]) -> Array:
    blocks = [flat[key] for flat in flats if key in flat]
    for block in blocks:
        check_grid(key, block)
    if [len(flat.get(key, ())) for flat in flats] != sizes or len(
        {b.shape[1:] for b in blocks}
    ) > 1:
        raise TraceFormatError(f"{key!r} does not have one map of the same shape for each frame")
    return np.concatenate(blocks)


def _join_buffer(key: str, flats: Sequence[Flat], sizes: list[int], joined: Flat) -> None:
    field, _, name = key.partition("/")
    counts_key = f"{field}.lengths/{name}"
    blocks = [flat.get(key, _NO_ROWS) for flat in flats]
    counts = [
        flat[counts_key] if key in flat else np.zeros(size, np.int64)
        for flat, size in zip(flats, sizes, strict=True)
    ]
    lengths = _join_vectors(key, counts, sizes)
    values = _stack(key, [block for block in blocks if block is not _NO_ROWS])
    check_buffer(key, values, lengths)
    if sum_by_sequence(lengths, np.array(sizes)).tolist() != list(map(len, blocks)):
        raise wrong_lengths(key)
    if field in FLAGS_FOR:
        values, lengths = _with_all_flags(key, values, lengths, blocks, sizes, joined)
    joined[key], joined[counts_key] = values, lengths


def _stack(key: str, blocks: list[Array]) -> Array:
    if any(block.ndim != 2 for block in blocks):
        raise TraceFormatError(f"{key!r} must be rows of float32, int64 or bool")
    # The width and dtype of a buffer with no rows say nothing.
    blocks = [block for block in blocks if len(block)] or blocks[:1]
    forms = {(block.dtype, block.shape[1]) for block in blocks}
    if len(forms) == 1:
        return np.concatenate(blocks)
    if not key.startswith(("logits/", "probs/")) or any(d != np.float32 for d, _ in forms):
        found = " and ".join(sorted(f"{width} x {dtype}" for dtype, width in forms))
        raise TraceFormatError(f"the rows of {key!r} differ between samples: {found}")
    width = max(width for _, width in forms)
    needed = sum(map(len, blocks)) * width * 4
    _require_modest_padding(key, needed, sum(block.nbytes for block in blocks))
    return np.concatenate([widened(block, width) for block in blocks])


def widened(logits: Array, width: int) -> Array:
    """Pad `logits` to `width` columns with -inf: a missing choice has a probability of 0."""
    wide = np.full((len(logits), width), -np.inf, np.float32)
    wide[:, : logits.shape[1]] = logits
    return wide


def _with_all_flags(
    key: str, given: Array, lengths: Ints, blocks: list[Array], sizes: list[int], joined: Flat
) -> tuple[Array, Ints]:
    """The values and lengths of a buffer of flags, with true flags for samples that lack it."""
    field, _, name = key.partition("/")
    no_rows = np.zeros_like(lengths)
    expected: Any = prod(joined.get(f"{each}.lengths/{name}", no_rows) for each in FLAGS_FOR[field])
    has_flags = np.repeat([block is not _NO_ROWS for block in blocks], sizes)
    if given.dtype != np.bool_ or (lengths != expected)[has_flags].any():
        raise TraceFormatError(f"{key!r} does not have one row of flags for each row it describes")
    if has_flags.all():
        return given, lengths
    needed = int(expected.sum(dtype=np.float64)) * (given.shape[1] + 1)
    _require_modest_padding(key, needed, sum(array.nbytes for array in joined.values()))
    flags = np.ones((expected.sum(), given.shape[1]), np.bool_)
    flags[has_flags.repeat(expected)] = given
    return flags, expected


def _require_modest_padding(key: str, needed: int, present: int) -> None:
    if needed > max(MAX_RECORD_BYTES, _MOST_PADDING * present):
        raise TraceFormatError(
            f"filling in {key!r} would take {needed:,} bytes; the limit is {MAX_RECORD_BYTES:,}"
        )


def take_frames(frames: Flat, chosen: Ints) -> Flat:
    """A copy of the frames at the positions `chosen`. Metrics are per batch, and pass unchanged."""
    taken: dict[str, Any] = dict.fromkeys(frames)
    for key, array in frames.items():
        if counts_key := lengths_key(key):
            counts = frames[counts_key]
            taken[key] = array.take(ranges(starts_of(counts)[chosen], counts[chosen]), axis=0)
        else:
            taken[key] = array if key == HAS_LOGITS or is_metric(key) else array[chosen]
    return taken
