"""The flat form of a batch: named arrays. Shared memory, Ray and traces all move this form.

A key is `field` or `field/name`, where the name (of a type, action or metric) may hold any
character. A ragged buffer is two arrays, `field/name` and `field.lengths/name`. The keys of
`final` start with `final.`.
"""

from collections.abc import Mapping
from dataclasses import fields
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np

from entity_gym.env._vec_obs.batch import VecObs, visible_flags
from entity_gym.env._vec_obs.masks import (
    VecActionMask,
    VecCategoricalActionMask,
    VecContinuousActionMask,
    VecSelectEntityActionMask,
)
from entity_gym.env._vec_obs.metric import Metric
from entity_gym.ragged._internal import AnyBuffer, Array, lengths_of, values_of, wrap

Flat: TypeAlias = dict[str, Array]

MASK_KINDS: dict[str, Any] = {
    "categorical": VecCategoricalActionMask,
    "select": VecSelectEntityActionMask,
    "continuous": VecContinuousActionMask,
}
MASK_FIELDS = {kind: [field.name for field in fields(cls)] for kind, cls in MASK_KINDS.items()}
PER_SLOT = ("reward", "done", "truncated", "env_ids")


def key_of(field: str, name: object) -> str:
    # Formatting a member of a string enum would give `Kind.NAME`, not the value that it equals.
    return field + "/" + (name if isinstance(name, str) else str(name))


@lru_cache(maxsize=4096, typed=True)
def buffer_keys(field: str, name: object) -> tuple[str, str]:
    """The keys of a buffer's values and lengths."""
    return key_of(field, name), key_of(f"{field}.lengths", name)


def flatten_buffers(field: str, buffers: Mapping[str, AnyBuffer], into: Flat) -> None:
    """The arrays are for reading only."""
    for name, buffer in buffers.items():
        values, lengths = buffer_keys(field, name)
        into[values], into[lengths] = values_of(buffer), lengths_of(buffer)


def unflatten_buffers(field: str, flat: Mapping[str, Array]) -> dict[str, Any]:
    """The buffers may keep the arrays, and do not check them."""
    return {name: wrap(flat[v], flat[n]) for name, v, n in _buffers_in(tuple(flat), field)}


def flatten_batch(batch: VecObs, prefix: str = "") -> Flat:
    """The arrays are for reading only."""
    flat = {prefix + field: np.asarray(getattr(batch, field)) for field in PER_SLOT}
    flatten_buffers(prefix + "features", batch.features, flat)
    if batch.visible:
        flatten_buffers(prefix + "visible", batch.visible, flat)
    for name, mask in batch.action_masks.items():
        for field, values, lengths in _mask_keys(cast(type, type(mask)), prefix, name):
            if (buffer := getattr(mask, field)) is not None:
                flat[values], flat[lengths] = values_of(buffer), lengths_of(buffer)
    for name, m in batch.metrics.items():
        flat[key_of(f"{prefix}metrics", name)] = np.array(
            [m.count, m.sum, m.min, m.max], np.float64
        )
    if batch.final is not None:
        flat |= flatten_batch(batch.final, prefix + "final.")
    return flat


def unflatten_batch(flat: Mapping[str, Array], prefix: str = "") -> VecObs:
    """The batch may keep the arrays, and does not check them."""
    return _assemble(flat, _contents(tuple(flat), prefix))


class _Contents(NamedTuple):
    """Which keys hold what. Batches repeat their keys, so these are worked out once."""

    per_slot: list[str]
    features: list[tuple[str, str, str]]
    visible: list[tuple[str, str, str]]
    masks: list[tuple[str, Any, list[tuple[str, str, str]]]]
    metrics: list[tuple[str, str]]
    final: "_Contents | None"


@lru_cache(maxsize=256)
def _contents(keys: tuple[str, ...], prefix: str) -> _Contents:
    actors_of = {f"{prefix}{kind}.actors": cls for kind, cls in MASK_KINDS.items()}
    named = [(*key.partition("/")[::2], key) for key in keys]
    return _Contents(
        [prefix + field for field in PER_SLOT],
        _buffers_in(keys, f"{prefix}features"),
        _buffers_in(keys, f"{prefix}visible"),
        [
            (name, actors_of[field], _mask_keys(actors_of[field], prefix, name))
            for field, name, _ in named
            if field in actors_of
        ],
        [(name, key) for field, name, key in named if field == f"{prefix}metrics"],
        _contents(keys, f"{prefix}final.") if f"{prefix}final.done" in keys else None,
    )


@lru_cache(maxsize=256)
def _buffers_in(keys: tuple[str, ...], field: str) -> list[tuple[str, str, str]]:
    prefix = f"{field}/"
    names = [key[len(prefix) :] for key in keys if key.startswith(prefix)]
    return [(name, *buffer_keys(field, name)) for name in names]


@lru_cache(maxsize=1024, typed=True)
def _mask_keys(cls: type, prefix: str, name: object) -> list[tuple[str, str, str]]:
    kind = next(kind for kind, base in MASK_KINDS.items() if issubclass(cls, base))
    return [(field, *buffer_keys(f"{prefix}{kind}.{field}", name)) for field in MASK_FIELDS[kind]]


def _assemble(flat: Mapping[str, Array], contents: _Contents) -> VecObs:
    features = {name: wrap(flat[v], flat[n]) for name, v, n in contents.features}
    visible = visible_flags(features)
    for name, values, lengths in contents.visible:
        visible[name] = wrap(flat[values], flat[lengths])
    masks: dict[str, VecActionMask] = {}
    for name, cls, keys in contents.masks:
        masks[name] = cls(*[wrap(flat[v], flat[n]) if v in flat else None for _, v, n in keys])
    metrics = {}
    for name, key in contents.metrics:
        count, total, smallest, largest = flat[key].tolist()
        metrics[name] = Metric(int(count), total, smallest, largest)
    reward, done, truncated, env_ids = map(flat.__getitem__, contents.per_slot)
    final = None if contents.final is None else _assemble(flat, contents.final)
    return VecObs(features, visible, masks, reward, done, metrics, truncated, final, env_ids)
