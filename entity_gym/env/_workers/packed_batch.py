"""A batch on its way from a worker to the parent."""

from collections.abc import Sequence
from typing import NamedTuple

from entity_gym._ipc import Packed, pack, unpack
from entity_gym.env._vec_obs import (
    Metric,
    VecObs,
    flatten_fields,
    join_fields,
    unflatten_batch,
)


class PackedBatch(NamedTuple):
    fields: Packed
    #: The count, sum, minimum and maximum of each metric.
    metrics: dict[str, tuple[int, float, float, float]]
    final: "PackedBatch | None"


def pack_batch(batch: VecObs) -> PackedBatch:
    metrics = {
        name: (int(each.count), float(each.sum), float(each.min), float(each.max))
        for name, each in batch.metrics.items()
    }
    final = None if batch.final is None else pack_batch(batch.final)
    return PackedBatch(pack(flatten_fields(batch)), metrics, final)


def unpack_batch(parts: Sequence[PackedBatch]) -> VecObs:
    """One new batch with the slots of all parts."""
    fields = [part.fields for part in parts]
    if len({each.layout for each in fields}) == 1:
        batch = unflatten_batch(unpack(*fields))
    else:  # Only some of the parts have certain flags.
        batch = unflatten_batch(join_fields(list(map(unpack, fields))))
    for name in {name: None for part in parts for name in part.metrics}:
        summaries = [part.metrics[name] for part in parts if name in part.metrics]
        counts, sums, smallest, largest = zip(*summaries, strict=True)
        batch.metrics[name] = Metric(sum(counts), sum(sums), min(smallest), max(largest))
    if finals := [part.final for part in parts if part.final is not None]:
        batch.final = unpack_batch(finals)
    return batch
