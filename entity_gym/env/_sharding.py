"""Split environments and their actions into runs of adjacent slots, and join the batches again."""

import heapq
from collections.abc import Mapping, Sequence
from dataclasses import fields
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from entity_gym.env._action_checks import Request
from entity_gym.env._flat import unflatten_batch
from entity_gym.env._metric import Metric, merge_metrics
from entity_gym.env._vec_masks import VecActionMask, all_true
from entity_gym.env._vec_obs import VecObs, visible_flags
from entity_gym.ragged import cat
from entity_gym.ragged._arrays import Array
from entity_gym.ragged._backend import lengths_of


def split_evenly(size: int, parts: int) -> list[range]:
    """Earlier parts take the remainder."""
    each, extra = divmod(size, parts)
    edges = [part * each + min(part, extra) for part in range(parts + 1)]
    return [range(start, stop) for start, stop in pairwise(edges)]


def level_out(loads: Sequence[int], added: int) -> list[int]:
    """How many to add to each load so that they end up as even as can be, earlier ones first."""
    lightest = [(load, index) for index, load in enumerate(loads)]
    heapq.heapify(lightest)
    counts = [0] * len(loads)
    for _ in range(added):
        load, index = lightest[0]
        heapq.heapreplace(lightest, (load + 1, index))
        counts[index] += 1
    return counts


def split_values(
    values: Mapping[str, Array], requests: Mapping[str, Request], sizes: Sequence[int]
) -> list[dict[str, Array]]:
    """The rows of each action that belong to each part, given the slots in each."""
    split: list[dict[str, Array]] = [{} for _ in sizes]
    last_slots = [end - 1 for end in accumulate(sizes)]
    for name, rows in values.items():
        ends = requests[name].actors.cumsum()[last_slots].tolist()
        for share, (start, stop) in zip(split, pairwise([0, *ends]), strict=True):
            share[name] = rows[start:stop]
    return split


def join_flat_batches(parts: Sequence[tuple[Mapping[str, Array], str]]) -> VecObs:
    """One new batch from flat forms, each with the prefix of its keys. One copy per field."""
    columns: dict[str, list[Array]] = {}
    for flat, prefix in parts:
        skip = len(prefix)
        for key, array in flat.items():
            columns.setdefault(key[skip:], []).append(array)
    joined = {}
    finals = len(columns.get("final.done", ()))
    for key, arrays in columns.items():
        if key.startswith(("metrics/", "final.metrics/")):
            counts, sums, smallest, largest = zip(
                *[array.tolist() for array in arrays], strict=True
            )
            joined[key] = np.array([sum(counts), sum(sums), min(smallest), max(largest)])
        elif len(arrays) == (finals if key.startswith("final.") else len(parts)):
            joined[key] = np.concatenate(arrays)
        else:  # Only some have this mask or these flags, so the others need all-true rows.
            return join_batches([unflatten_batch(*part)._clone() for part in parts])
    return unflatten_batch(joined)


def join_batches(batches: Sequence[VecObs]) -> VecObs:
    """One batch from several of the same spaces, which it may reuse."""
    if len(batches) == 1:
        return batches[0]
    features = {name: cat([b.features[name] for b in batches]) for name in batches[0].features}
    visible = visible_flags(features)
    flagged = set().union(*[batch.visible for batch in batches])
    for name in filter(flagged.__contains__, features):
        visible[name] = cat(
            [
                b.visible[name] if name in b.visible else all_true(lengths_of(b.features[name]))
                for b in batches
            ]
        )
    metrics: dict[str, Metric] = {}
    for batch in batches:
        merge_metrics(metrics, batch.metrics)
    finals = [batch.final for batch in batches if batch.final is not None]
    return VecObs(
        features,
        visible,
        {n: _join_masks([b.action_masks[n] for b in batches]) for n in batches[0].action_masks},
        np.concatenate([batch.reward for batch in batches]),
        np.concatenate([batch.done for batch in batches]),
        metrics,
        np.concatenate([batch.truncated for batch in batches]),
        join_batches(finals) if finals else None,
        np.concatenate([batch.env_ids for batch in batches]),
    )


def _join_masks(masks: list[Any]) -> VecActionMask:
    given = [mask.mask for mask in masks if getattr(mask, "mask", None) is not None]
    if 0 < len(given) < len(masks):
        for mask in masks:
            if mask.mask is None:
                mask._allow_all(given[0].size2())
    columns = [[getattr(mask, field.name) for mask in masks] for field in fields(masks[0])]
    joined: VecActionMask = type(masks[0])(*[None if c[0] is None else cat(c) for c in columns])
    return joined
