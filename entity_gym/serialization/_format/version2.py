"""The bytes of version 2, as docs/trace-format.md specifies them."""

import struct
import zlib
from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import msgpack  # type: ignore[import-untyped]
import numpy as np

from entity_gym.env._internal import Flat
from entity_gym.errors import InvalidArgument, TraceFormatError
from entity_gym.ragged._internal import Array
from entity_gym.serialization._format.limits import (
    DTYPES,
    EMPTY_ROW_BYTES,
    MAX_DESCRIPTION_BYTES,
    MAX_EXTENT,
    MAX_RECORD_BYTES,
    bytes_claimed,
    member,
    require_within,
    typed,
    unpack,
)

MAGIC = b"ENTGYM\r\n"
SIGNATURE = struct.pack("<Q", 2) + MAGIC
HEADER, SAMPLES, END, MAPS = 1, 2, 3, 4
#: A writer starts a new record once it has this much, which keeps every record within the limits.
FULL_RECORD_BYTES = MAX_DESCRIPTION_BYTES // 2

_FIELDS = struct.Struct("<IIIIQI")
_U32 = struct.Struct("<I")
PREFIX_BYTES = _FIELDS.size + _U32.size
_COLUMN_ENTRY_BYTES = 80  # The most that a column's description takes, without its name.
_COMPRESSION_LEVEL = 3
_NAMES = {dtype: name for name, dtype in DTYPES.items()}
_SMALL_INTEGERS = [np.iinfo(name) for name in ("uint8", "int8", "int16", "int32")]


class Prefix(NamedTuple):
    """The fixed-size start of a record."""

    kind: int
    stored_bytes: int
    body_bytes: int
    samples: int
    next_episode: int
    checksum: int


def encode_record(kind: int, body: bytes, samples: int = 0, next_episode: int = 0) -> bytes:
    stored = zlib.compress(body, _COMPRESSION_LEVEL)
    fields = _FIELDS.pack(kind, len(stored), len(body), samples, next_episode, zlib.crc32(stored))
    return b"".join([fields, _U32.pack(zlib.crc32(fields)), stored])


def decode_prefix(data: bytes) -> Prefix:
    if data[_FIELDS.size :] != _U32.pack(zlib.crc32(data[: _FIELDS.size])):
        raise TraceFormatError("the checksum of its length is wrong")
    prefix = Prefix(*_FIELDS.unpack_from(data))
    if prefix.kind not in (HEADER, SAMPLES, END, MAPS):
        raise TraceFormatError(f"it is of the unknown kind {prefix.kind}")
    limit = MAX_RECORD_BYTES if prefix.kind in (SAMPLES, MAPS) else MAX_DESCRIPTION_BYTES
    require_within(MAX_RECORD_BYTES, prefix.stored_bytes, "it")
    require_within(limit, prefix.body_bytes, "once decompressed, it")
    if prefix.samples > min(prefix.body_bytes, MAX_DESCRIPTION_BYTES) or prefix.next_episode >> 63:
        raise TraceFormatError("it claims more samples or episodes than it can hold")
    if prefix.kind in (SAMPLES, MAPS) and not prefix.samples:
        raise TraceFormatError("it has no samples")
    return prefix


def require_intact(prefix: Prefix, stored: bytes) -> None:
    if zlib.crc32(stored) != prefix.checksum:
        raise TraceFormatError("the checksum of its contents is wrong")


def decompress(prefix: Prefix, stored: bytes) -> bytes:
    require_intact(prefix, stored)
    stream = zlib.decompressobj()
    try:
        body = stream.decompress(stored, prefix.body_bytes + 1)
    except zlib.error as error:
        raise TraceFormatError(f"it cannot be decompressed ({error})") from None
    if len(body) != prefix.body_bytes or not stream.eof or stream.unused_data:
        raise TraceFormatError(f"it does not decompress to the {prefix.body_bytes:,} bytes claimed")
    return body


def checked_size(flat: Flat) -> int:
    """An upper bound on the bytes that a sample adds to a record. Raises if it is too large."""
    try:
        description = len("".join(flat).encode()) + _COLUMN_ENTRY_BYTES * len(flat)
    except UnicodeEncodeError as error:
        raise InvalidArgument(f"a name in the sample is not valid Unicode: {error}") from None
    size = description + sum([a.nbytes or EMPTY_ROW_BYTES * len(a) for a in flat.values()])
    if size > FULL_RECORD_BYTES and (
        description > FULL_RECORD_BYTES - _COLUMN_ENTRY_BYTES
        or size > MAX_RECORD_BYTES - 2 * FULL_RECORD_BYTES
        or max(max(array.shape) for array in flat.values()) > MAX_EXTENT - FULL_RECORD_BYTES
    ):
        raise InvalidArgument(
            f"a sample of {len(flat):,} arrays and {size:,} bytes is past the limits of a record; "
            "record fewer environments at a time"
        )
    return size


def encode_samples(flats: Sequence[Flat], narrow: bool = True) -> bytes:
    """The body of a record. Arrays of one name are stored together, which compresses well."""
    columns: dict[tuple[Any, ...], tuple[int, list[Array]]] = {}
    samples = []
    for flat in flats:
        parts: list[int] = []
        for key, array in flat.items():
            shape = array.shape
            form = key, array.dtype, shape[1:]
            column = columns.get(form)
            if column is None:
                column = columns[form] = len(columns), []
            column[1].append(array)
            parts += column[0], shape[0]
        samples.append(parts)
    entries, data = [], []
    for (key, dtype, row_shape), (_, arrays) in columns.items():
        # `concatenate` would release the GIL, and the writer thread is slow to get the GIL back.
        values = np.frombuffer(b"".join([array.tobytes() for array in arrays]), dtype)
        if narrow and len(values) and dtype.itemsize > 1:
            values = _narrowed(values)
        extents = [sum(map(len, arrays)), *row_shape]
        stored = _NAMES[values.dtype]
        entries.append({"name": key, "dtype": _NAMES[dtype], "stored": stored, "shape": extents})
        data.append(values.astype(values.dtype.newbyteorder("<"), copy=False).tobytes())
    description = msgpack.packb({"columns": entries, "samples": samples})
    return b"".join([_U32.pack(len(description)), description, *data])


def _narrowed(values: Array) -> Array:
    """The same values in a smaller dtype, if one holds them exactly: less to compress."""
    if values.dtype.kind == "f":
        with np.errstate(all="ignore"):
            whole = values.astype(np.int16)
            # Comparing bits keeps a -0.0 and a NaN.
            if whole.astype(values.dtype).tobytes() != values.tobytes():
                return values
        values = whole
    low, high = values.item(values.argmin()), values.item(values.argmax())
    for limits in _SMALL_INTEGERS:
        if limits.min <= low and high <= limits.max:
            return values.astype(limits.dtype)
    return values


def decode_samples(body: bytes, count: int) -> list[Flat]:
    """Decode the `count` samples in a record's body. The caller checks their keys and lengths."""
    start = _U32.size + int.from_bytes(body[: _U32.size], "little")
    require_within(MAX_DESCRIPTION_BYTES, start - _U32.size, "its description")
    description = unpack(body[_U32.size : start])
    samples = member(description, "samples", list)
    if len(samples) != count:
        raise TraceFormatError(f"it claims {count} samples and holds {len(samples)}")
    names, columns = _decode_columns(member(description, "columns", list), body, start)
    used = [0] * len(columns)
    flats = []
    for parts in samples:
        if set(map(type, typed(parts, list, "a sample"))) != {int} or len(parts) % 2:
            raise TraceFormatError("a sample must list pairs of a column and a number of rows")
        if min(parts) < 0 or max(parts[::2]) >= len(columns):
            raise TraceFormatError("a sample names a column or rows that do not exist")
        flat = {}
        for column, rows in zip(parts[::2], parts[1::2], strict=True):
            first = used[column]
            used[column] = last = first + rows
            flat[names[column]] = columns[column][first:last]
        if 2 * len(flat) != len(parts):
            raise TraceFormatError("a sample has two arrays of one name")
        flats.append(flat)
    if used != list(map(len, columns)):
        raise TraceFormatError("the rows of its samples do not add up to those of its columns")
    return flats


def _decode_columns(entries: list[Any], body: bytes, start: int) -> tuple[list[str], list[Array]]:
    plan, memory, offset = [], 0, start
    for entry in entries:
        dtype, stored = _dtype(entry, "dtype"), _dtype(entry, "stored")
        if stored != dtype and stored.kind not in "iu":
            raise TraceFormatError(f"a column of {dtype} cannot be stored as {stored}")
        shape = entry.get("shape")
        memory += bytes_claimed(shape, dtype.itemsize)
        plan.append((shape, stored, offset, dtype))
        offset += prod(shape) * stored.itemsize
    require_within(MAX_RECORD_BYTES, memory, "the sum of its arrays")
    if offset != len(body):
        raise TraceFormatError(f"its shapes claim {offset:,} bytes, and it has {len(body):,}")
    columns = []
    with np.errstate(all="ignore"):
        for shape, stored, offset, dtype in plan:
            # Flags are read as uint8, so that the cast to bool turns any nonzero byte into 1.
            source = np.dtype(np.uint8) if stored.kind == "b" else stored.newbyteorder("<")
            values = np.frombuffer(body, source, prod(shape), offset)
            columns.append(values.astype(dtype).reshape(shape))
    return [member(entry, "name", str) for entry in entries], columns


def _dtype(entry: Any, key: str) -> np.dtype[Any]:
    name = member(entry, key, str)
    if name not in DTYPES:
        raise TraceFormatError(f"a column has the unknown dtype {name!r}")
    return DTYPES[name]
