"""The flat form of a batch: named arrays. Workers, Ray and traces all move this form.

A key is `field` or `field/name`, where the name (of a type, grid, action or metric) may hold any
character. A ragged buffer is two arrays, `field/name` and `field.lengths/name`. The keys of
`final` start with `final.`.

Flattening and unflattening share the arrays, so they are for reading only. Nothing is checked.
"""

from collections.abc import Mapping, Sequence
from itertools import chain
from math import prod
from typing import Any, TypeAlias

import numpy as np

from entity_gym.env._vec_obs.batch import VecObs, batch_of
from entity_gym.env._vec_obs.fields import (
    BY_NAME,
    FLAGS_FOR,
    MASK_FIELDS,
    MASK_KINDS,
    PER_SLOT,
    PER_SLOT_BY_NAME,
)
from entity_gym.env._vec_obs.metric import Metric, merge_metrics
from entity_gym.errors import InvalidObservation
from entity_gym.ragged._internal import AnyBuffer, Array, lengths_of, values_of, wrap

Flat: TypeAlias = dict[str, Array]

_DICTS = (*BY_NAME, *PER_SLOT_BY_NAME)
_KIND_OF_ACTORS = {f"{kind}.actors": kind for kind in MASK_KINDS}


def key_of(field: str, name: object) -> str:
    # Formatting a member of a string enum would give `Kind.NAME`, not the value that it equals.
    return field + "/" + (name if isinstance(name, str) else str(name))


def flatten_buffers(field: str, buffers: Mapping[str, AnyBuffer], into: Flat) -> None:
    for name, buffer in buffers.items():
        suffix = key_of("", name)
        into[field + suffix] = values_of(buffer)
        into[f"{field}.lengths{suffix}"] = lengths_of(buffer)


def unflatten_buffers(field: str, flat: Mapping[str, Array]) -> dict[str, Any]:
    start = f"{field}/"
    names = [key.removeprefix(start) for key in flat if key.startswith(start)]
    return {name: wrap(flat[start + name], flat[f"{field}.lengths/{name}"]) for name in names}


def flatten_fields(batch: VecObs, prefix: str = "") -> Flat:
    """The fields of the table: all of the batch but its metrics and `final`."""
    flat = {prefix + field: np.asarray(getattr(batch, field)) for field in PER_SLOT}
    for field in BY_NAME:
        flatten_buffers(prefix + field, getattr(batch, field), flat)
    for field in PER_SLOT_BY_NAME:
        for name, array in getattr(batch, field).items():
            flat[key_of(prefix + field, name)] = array
    for name, mask in batch.action_masks.items():
        kind = next(kind for kind, cls in MASK_KINDS.items() if isinstance(mask, cls))
        for field in MASK_FIELDS[kind]:
            if (buffer := getattr(mask, field)) is not None:
                flatten_buffers(f"{prefix}{kind}.{field}", {name: buffer}, flat)
    return flat


def flatten_batch(batch: VecObs, prefix: str = "") -> Flat:
    flat = flatten_fields(batch, prefix)
    for name, metric in batch.metrics.items():
        summary = [metric.count, metric.sum, metric.min, metric.max]
        flat[key_of(f"{prefix}metrics", name)] = np.array(summary, np.float64)
    if batch.final is not None:
        flat |= flatten_batch(batch.final, f"{prefix}final.")
    return flat


def unflatten_batch(flat: Mapping[str, Array], prefix: str = "") -> VecObs:
    fields: dict[str, Any] = {field: flat[prefix + field] for field in PER_SLOT}
    for field in _DICTS:
        fields[field] = {}
    masks, metrics = {}, {}
    for key in flat:
        if not key.startswith(prefix):
            continue
        field, slash, name = key.removeprefix(prefix).partition("/")
        if field in BY_NAME and slash:
            fields[field][name] = _buffer(flat, prefix + field, name)
        elif kind := _KIND_OF_ACTORS.get(field):
            buffers = [_buffer(flat, f"{prefix}{kind}.{each}", name) for each in MASK_FIELDS[kind]]
            masks[name] = MASK_KINDS[kind](*buffers)
        elif field in PER_SLOT_BY_NAME and slash:
            fields[field][name] = flat[key]
        elif field == "metrics":
            count, total, smallest, largest = flat[key].tolist()
            metrics[name] = Metric(int(count), total, smallest, largest)
    batch = batch_of(fields, masks)
    batch.metrics = metrics
    if f"{prefix}final.done" in flat:
        batch.final = unflatten_batch(flat, f"{prefix}final.")
    return batch


def _buffer(flat: Mapping[str, Array], field: str, name: str) -> Any:
    values = flat.get(f"{field}/{name}")
    return None if values is None else wrap(values, flat[f"{field}.lengths/{name}"])


def join_fields(parts: Sequence[Flat]) -> Flat:
    """Join results of `flatten_fields` into new arrays. The parts have the same spaces, but only
    some of them may have flags."""
    examples = dict(chain.from_iterable(part.items() for part in parts))
    positions = {key: position for position, key in enumerate(examples)}

    def position(key: str) -> int:
        """Flags keep the order of what they describe, whichever part is the first to have them."""
        field, _, name = key.partition("/")
        return positions.get(f"{FLAGS_FOR.get(field, [field])[0]}/{name}", positions[key])

    return {
        key: np.concatenate(
            [part[key] if key in part else _all_true(key, examples[key], part) for part in parts]
        )
        for key in sorted(examples, key=position)
    }


def _all_true(key: str, example: Array, part: Flat) -> Array:
    """The values or the lengths of flags that `part` has left out."""
    field, _, name = key.partition("/")
    described = [f"{f}.lengths/{name}" for f in FLAGS_FOR.get(field.removesuffix(".lengths"), ())]
    if not described or described[0] not in part:
        raise InvalidObservation(f'cannot join batches of which only some have "{key}"')
    lengths: Any = prod(part[each] for each in described)
    if field.endswith(".lengths"):
        return np.asarray(lengths)
    return np.ones((lengths.sum(), example.shape[1]), np.bool_)


def join_batches(batches: Sequence[VecObs]) -> VecObs:
    """One batch from several of the same spaces. A single batch is returned as it is."""
    if len(batches) == 1:
        return batches[0]
    joined = unflatten_batch(join_fields(list(map(flatten_fields, batches))))
    for field in (*BY_NAME, "action_masks"):
        # The flat form has only strings, but a game may name its types and actions by an enum.
        names = {key_of("", name): name for batch in batches for name in getattr(batch, field)}
        buffers = getattr(joined, field)
        for name in list(buffers):
            buffers[names[key_of("", name)]] = buffers.pop(name)
    for batch in batches:
        merge_metrics(joined.metrics, batch.metrics)
    if finals := [batch.final for batch in batches if batch.final is not None]:
        joined.final = join_batches(finals)
    return joined
