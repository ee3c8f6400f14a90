"""Store each map once. Most maps stay the same for many steps, and so for many records.

The maps go into records of their own. In a sample, `grid_refs/NAME` then replaces `grids/NAME`: for
each frame, how far its map lies before the end of all maps so far.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from entity_gym.env._internal import Flat
from entity_gym.errors import TraceFormatError
from entity_gym.ragged._internal import Array, Ints
from entity_gym.serialization._format import version2
from entity_gym.serialization._format.checks import check_grid
from entity_gym.serialization._format.keys import is_grid
from entity_gym.serialization._format.limits import MAX_RECORD_BYTES, require_within

# A writer forgets its maps once they take this much, or as much as those of some records. That
# bounds its memory, and what a reader must decode for one record.
_REMEMBERED_BYTES, _REMEMBERED_RECORDS = 8 << 20, 16
_LEAST_BYTES_PER_MAP = 512  # A small map's entry in the table is larger than the map.


class MapsRecord(NamedTuple):
    body: bytes
    maps: int


@dataclass(frozen=True)
class KnownMaps:
    """The maps that a writer may refer to. It never changes, so Ctrl-C cannot leave it out of step
    with the file."""

    #: By dtype and shape, the number of each map's bytes.
    numbers: dict[Any, dict[bytes, int]] = field(default_factory=dict)
    count: int = 0
    size: int = 0

    def store(self, flats: list[Flat]) -> tuple[list[Flat], list[MapsRecord], "KnownMaps"]:
        """The samples with references, the records to write before them, and what is known then."""
        by_form: dict[Any, list[tuple[int, str]]] = {}
        for sample, flat in enumerate(flats):
            for key in filter(is_grid, flat):
                if flat[key].size:
                    by_form.setdefault((flat[key].dtype, flat[key].shape[1:]), []).append(
                        (sample, key)
                    )
        if not by_form:
            return flats, [], self
        given = sum(flats[sample][key].nbytes for each in by_form.values() for sample, key in each)
        most = min(max(_REMEMBERED_BYTES, _REMEMBERED_RECORDS * given), MAX_RECORD_BYTES // 2)
        known = self if self.size < most else KnownMaps()
        numbers, count, size = dict(known.numbers), known.count, known.size
        found, records = {}, []
        for (dtype, shape), places in by_form.items():
            table = numbers[dtype, shape] = dict(numbers.get((dtype, shape), {}))
            new: list[bytes] = []
            for sample, key in places:
                found[sample, key] = _look_up(flats[sample][key], table, new, count)
            if new:
                cells = np.frombuffer(b"".join(new), dtype).reshape(len(new), *shape)
                records.append(MapsRecord(version2.encode_samples([{"maps": cells}]), len(new)))
                count += len(new)
                size += max(cells.nbytes, len(new) * _LEAST_BYTES_PER_MAP)
        stored = [dict(flat) for flat in flats]
        for (sample, key), each in found.items():
            del stored[sample][key]
            stored[sample][key.replace("grids/", "grid_refs/", 1)] = count - each
        return stored, records, KnownMaps(numbers, count, size)


def _look_up(cells: Array, table: dict[bytes, int], new: list[bytes], count: int) -> Ints:
    """The number of each map. One that `table` lacks is added to it and to `new`."""
    rows = np.ascontiguousarray(cells).reshape(len(cells), -1)
    numbers = []
    for data in rows.view(f"V{rows[0].nbytes}").ravel().tolist():
        number = table.get(data)
        if number is None:
            number = table[data] = count + len(new)
            new.append(data)
        numbers.append(number)
    return np.array(numbers, np.int64)


def decode_maps(body: bytes, count: int) -> Array:
    [flat] = version2.decode_samples(body, 1)
    if list(flat) != ["maps"] or len(flat["maps"]) != count:
        raise TraceFormatError(f"it does not hold the {count} maps that it claims")
    check_grid("maps", flat["maps"])
    return flat["maps"]


def with_maps(flats: list[Flat], starts: Sequence[int], read: Callable[[int], Array]) -> None:
    """Put the maps in place of the references of a record's samples.

    :param starts: The number of the first map in each record of maps before this record, followed
        by the number of all those maps.
    :param read: Gives the maps of one of those records.
    """
    by_key: dict[str, list[Flat]] = {}
    for flat in flats:
        for key in flat:
            if key.partition("/")[0].endswith("grid_refs"):
                by_key.setdefault(key, []).append(flat)
    decoded = expanded = 0
    for key, having in by_key.items():
        parts = [flat.pop(key) for flat in having]
        if any(part.ndim != 1 or part.dtype != np.int64 or not len(part) for part in parts):
            raise TraceFormatError(f"{key!r} must list int64")
        distances = np.concatenate(parts)
        if not 0 < distances.min() <= distances.max() <= starts[-1]:
            raise TraceFormatError(f"{key!r} refers to a map that the file does not have")
        numbers = starts[-1] - distances
        records = np.searchsorted(starts, numbers, "right") - 1
        cells = None
        for record in np.unique(records).tolist():
            maps, frames = read(record), np.flatnonzero(records == record)
            decoded += maps.nbytes
            require_within(2 * MAX_RECORD_BYTES, decoded, "the sum of the maps that it refers to")
            if cells is None:
                expanded += len(numbers) * maps[0].nbytes
                require_within(MAX_RECORD_BYTES, expanded, "the sum of its maps")
                cells = np.empty((len(numbers), *maps.shape[1:]), maps.dtype)
            elif cells.shape[1:] != maps.shape[1:]:
                raise TraceFormatError(f"the maps of {key!r} differ in shape")
            cells = cells.astype(np.result_type(cells, maps), copy=False)
            cells[frames] = maps[numbers[frames] - starts[record]]
        assert cells is not None
        pieces = np.split(cells, np.cumsum([len(part) for part in parts[:-1]]))
        for flat, piece in zip(having, pieces, strict=True):
            flat[key.replace("grid_refs/", "grids/", 1)] = piece
