"""The flat form of a batch: named arrays. Shared memory, Ray and traces all move this form.

A key is `field` or `field/name`, where the name (of a type, action or metric) may hold any
character. A ragged buffer is two arrays, `field/name` and `field.lengths/name`. The keys of
`final` start with `final.`.
"""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any, TypeAlias

import numpy as np

from entity_gym.env._metric import Metric
from entity_gym.env._vec_masks import (
    VecActionMask,
    VecCategoricalActionMask,
    VecContinuousActionMask,
    VecSelectEntityActionMask,
)
from entity_gym.env._vec_obs import VecObs, visible_flags
from entity_gym.ragged._arrays import Array
from entity_gym.ragged._backend import AnyBuffer, lengths_of, values_of, wrap

Flat: TypeAlias = dict[str, Array]

_MASK_KINDS: dict[str, Any] = {
    "categorical": VecCategoricalActionMask,
    "select": VecSelectEntityActionMask,
    "continuous": VecContinuousActionMask,
}
_MASK_FIELDS = {kind: [field.name for field in fields(cls)] for kind, cls in _MASK_KINDS.items()}
_PER_SLOT = ("reward", "done", "truncated", "env_ids")


def key_of(field: str, name: object) -> str:
    # Formatting a member of a string enum would give `Kind.NAME`, not the value that it equals.
    return field + "/" + (name if isinstance(name, str) else str(name))


def flatten_buffers(field: str, buffers: Mapping[str, AnyBuffer], into: Flat) -> None:
    """The arrays are for reading only."""
    for name, buffer in buffers.items():
        into[key_of(field, name)] = values_of(buffer)
        into[key_of(f"{field}.lengths", name)] = lengths_of(buffer)


def unflatten_buffers(field: str, flat: Mapping[str, Array]) -> dict[str, Any]:
    """The buffers may keep the arrays, and do not check them."""
    prefix = f"{field}/"
    names = [key[len(prefix) :] for key in flat if key.startswith(prefix)]
    return {name: wrap(flat[prefix + name], flat[f"{field}.lengths/{name}"]) for name in names}


def flatten_batch(batch: VecObs, prefix: str = "") -> Flat:
    """The arrays are for reading only."""
    flat = {prefix + field: np.asarray(getattr(batch, field)) for field in _PER_SLOT}
    flatten_buffers(f"{prefix}features", batch.features, flat)
    flatten_buffers(f"{prefix}visible", batch.visible, flat)
    for name, mask in batch.action_masks.items():
        kind = next(kind for kind, cls in _MASK_KINDS.items() if isinstance(mask, cls))
        for field in _MASK_FIELDS[kind]:
            if (buffer := getattr(mask, field)) is not None:
                flatten_buffers(f"{prefix}{kind}.{field}", {name: buffer}, flat)
    for name, m in batch.metrics.items():
        flat[key_of(f"{prefix}metrics", name)] = np.array(
            [m.count, m.sum, m.min, m.max], np.float64
        )
    if batch.final is not None:
        flat |= flatten_batch(batch.final, f"{prefix}final.")
    return flat


def unflatten_batch(flat: Mapping[str, Array], prefix: str = "") -> VecObs:
    """The batch may keep the arrays, and does not check them."""
    features = unflatten_buffers(f"{prefix}features", flat)
    visible = visible_flags(features)
    visible.update(unflatten_buffers(f"{prefix}visible", flat))
    masks: dict[str, VecActionMask] = {}
    metrics = {}
    actors_of = {f"{prefix}{kind}.actors": kind for kind in _MASK_KINDS}
    for key, array in flat.items():
        field, _, name = key.partition("/")
        if field in actors_of:
            masks[name] = _unflatten_mask(flat, prefix, actors_of[field], name)
        elif field == f"{prefix}metrics":
            count, total, smallest, largest = array.tolist()
            metrics[name] = Metric(int(count), total, smallest, largest)
    reward, done, truncated, env_ids = (flat[prefix + field] for field in _PER_SLOT)
    final = unflatten_batch(flat, f"{prefix}final.") if f"{prefix}final.done" in flat else None
    return VecObs(features, visible, masks, reward, done, metrics, truncated, final, env_ids)


def _unflatten_mask(flat: Mapping[str, Array], prefix: str, kind: str, name: str) -> VecActionMask:
    buffers = []
    for field in _MASK_FIELDS[kind]:
        path = f"{prefix}{kind}.{field}"
        values = flat.get(f"{path}/{name}")
        buffers.append(None if values is None else wrap(values, flat[f"{path}.lengths/{name}"]))
    mask: VecActionMask = _MASK_KINDS[kind](*buffers)
    return mask
