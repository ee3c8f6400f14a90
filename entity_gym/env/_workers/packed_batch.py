"""A batch on its way from a worker to the parent."""

from collections.abc import Sequence
from itertools import chain
from typing import TypeAlias

from entity_gym._ipc import Packed, pack, unpack
from entity_gym.env._vec_obs import (
    Metric,
    VecObs,
    flatten_fields,
    join_fields,
    unflatten_batch,
)

#: The fields, the count, sum, minimum and maximum of each metric, and `final`. Like `Packed`, it is
#: a plain tuple for speed.
PackedBatch: TypeAlias = tuple[
    Packed, dict[str, tuple[int, float, float, float]], "PackedBatch | None"
]


def pack_batch(batch: VecObs) -> PackedBatch:
    metrics = {
        name: (int(each.count), float(each.sum), float(each.min), float(each.max))
        for name, each in batch.metrics.items()
    }
    final = None if batch.final is None else pack_batch(batch.final)
    return pack(flatten_fields(batch)), metrics, final


def unpack_batch(parts: Sequence[PackedBatch]) -> VecObs:
    """One new batch with the slots of all parts."""
    fields, metrics, finals = zip(*parts, strict=True)
    if len({layout for layout, _, _ in fields}) == 1:
        batch = unflatten_batch(unpack(*fields))
    else:  # Only some of the parts have certain flags, or their maps differ in dtype.
        batch = unflatten_batch(join_fields(list(map(unpack, fields))))
    for name in dict.fromkeys(chain(*metrics)):
        summaries = [each[name] for each in metrics if name in each]
        counts, sums, smallest, largest = zip(*summaries, strict=True)
        batch.metrics[name] = Metric(sum(counts), sum(sums), min(smallest), max(largest))
    if any(finals):
        batch.final = unpack_batch(list(filter(None, finals)))
    return batch
