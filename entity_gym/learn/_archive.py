"""Read a NumPy archive that may be damaged or forged, without trusting any size that it claims."""

import io
import zipfile
import zlib
from math import prod
from typing import IO

import numpy as np

from entity_gym.ragged._internal import Array

MOST_BYTES = 8 << 30
MOST_ARRAYS = 50_000
# Weights hardly compress, so a file that unpacks to far more than its size holds something else.
_MOST_EXPANSION, _ALWAYS_ALLOWED = 20, 64 << 20
_END_RECORD, _LONGEST_END_RECORD = b"PK\5\6", 22 + 2**16
_HEADER_READERS = {
    (1, 0): np.lib.format.read_array_header_1_0,
    (2, 0): np.lib.format.read_array_header_2_0,
}


def read_arrays(file: IO[bytes]) -> dict[str, Array]:
    """All arrays, read-only. Raises ValueError unless the file is whole and within the limits."""
    if file.read(2) != b"PK":
        raise ValueError("it is not a NumPy archive")
    size = file.seek(0, io.SEEK_END)
    require_at_most(MOST_BYTES, size, "bytes")
    require_at_most(MOST_ARRAYS, count := _entries_claimed(file, size), "arrays")
    try:
        with zipfile.ZipFile(file) as archive:
            entries = archive.infolist()
            # One wrong length in the directory hides the entries after it, and has no checksum.
            if len({entry.filename for entry in entries}) != count:
                raise ValueError(f"its directory is damaged: it lists {len(entries)} of {count}")
            allowed = min(MOST_BYTES, max(_ALWAYS_ALLOWED, _MOST_EXPANSION * size))
            require_at_most(allowed, sum(entry.file_size for entry in entries), "bytes unpacked")
            return {e.filename.removesuffix(".npy"): _read_array(archive, e) for e in entries}
    except (zipfile.BadZipFile, zlib.error, EOFError, OverflowError, RuntimeError) as error:
        raise ValueError(f"it is damaged: {error}") from None


def require_at_most(limit: int, amount: int, unit: str) -> None:
    if amount > limit:
        raise ValueError(f"it claims {amount:,} {unit}; the limit is {limit:,}")


def _entries_claimed(file: IO[bytes], size: int) -> int:
    file.seek(max(0, size - _LONGEST_END_RECORD))
    _, found, record = file.read().rpartition(_END_RECORD)
    if not found:
        raise ValueError("it is cut short or damaged: its directory is missing")
    return int.from_bytes(record[6:8], "little")


def _read_array(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Array:
    name = entry.filename.removesuffix(".npy")
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f'"{name}" is damaged, or compressed in a way that NumPy does not write')
    with archive.open(entry) as member:
        data = member.read(entry.file_size)  # All of it, so that its checksum is compared first.
    stream = io.BytesIO(data)
    if (read_header := _HEADER_READERS.get(np.lib.format.read_magic(stream))) is None:
        raise ValueError(f'"{name}" is in an unknown version of NumPy\'s format')
    shape, is_fortran, dtype = read_header(stream)
    if dtype.kind not in "biuf":
        raise ValueError(f'"{name}" holds {dtype}, not numbers; pickles are never loaded')
    claimed, held = prod(shape) * dtype.itemsize, len(data) - stream.tell()
    require_at_most(MOST_BYTES, claimed, f'bytes for "{name}"')
    if claimed != held:
        raise ValueError(f'"{name}" claims {claimed:,} bytes, and holds {held:,}')
    return np.ndarray(shape, dtype, data, stream.tell(), order="F" if is_fortran else "C")
