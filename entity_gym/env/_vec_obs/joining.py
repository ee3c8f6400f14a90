"""Split environments and their actions into runs of adjacent slots, and join the batches again."""

import heapq
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from operator import itemgetter
from typing import Any

import numpy as np

from entity_gym.env._vec_obs.action_checks import Request
from entity_gym.env._vec_obs.batch import VecObs, visible_flags
from entity_gym.env._vec_obs.flat import unflatten_batch
from entity_gym.env._vec_obs.masks import VecActionMask, all_true
from entity_gym.env._vec_obs.metric import Metric, merge_metrics
from entity_gym.ragged._internal import Array, join_sequences, lengths_of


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
    columns = _columns(*[(tuple(flat), prefix) for flat, prefix in parts])
    if columns is None:
        return join_batches([unflatten_batch(*part)._clone() for part in parts])
    arrays = [array for flat, _ in parts for array in flat.values()]
    return unflatten_batch({key: join(pick(arrays)) for key, pick, join in columns})


@lru_cache(maxsize=256)
def _columns(*parts: tuple[tuple[str, ...], str]) -> list[tuple[str, Any, Any]] | None:
    """For each key: how to pick its arrays from those of all parts, and how to join them.

    None if only some parts have a mask or flags, so that the others need all-true rows.
    """
    places: dict[str, list[int]] = {}
    for place, key in enumerate(key[len(prefix) :] for keys, prefix in parts for key in keys):
        places.setdefault(key, []).append(place)
    finals = len(places.get("final.done", ()))
    columns: list[tuple[str, Any, Any]] = []
    for key, own in places.items():
        pick = itemgetter(*own) if len(own) > 1 else itemgetter(slice(own[0], own[0] + 1))
        if key.startswith(("metrics/", "final.metrics/")):
            columns.append((key, pick, _join_metrics))
        elif len(own) == (finals if key.startswith("final.") else len(parts)):
            columns.append((key, pick, np.concatenate))
        else:
            return None
    return columns


def _join_metrics(arrays: Sequence[Array]) -> Array:
    counts, sums, smallest, largest = zip(*[array.tolist() for array in arrays], strict=True)
    return np.array([sum(counts), sum(sums), min(smallest), max(largest)])


def join_batches(batches: Sequence[VecObs]) -> VecObs:
    """One batch from several of the same spaces, which it may reuse."""
    if len(batches) == 1:
        return batches[0]
    features = {
        name: join_sequences([b.features[name] for b in batches]) for name in batches[0].features
    }
    visible = visible_flags(features)
    flagged = set().union(*[batch.visible for batch in batches])
    for name in filter(flagged.__contains__, features):
        visible[name] = join_sequences(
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
    columns = [[getattr(mask, field) for mask in masks] for field in masks[0].__match_args__]
    joined: VecActionMask = type(masks[0])(
        *[None if c[0] is None else join_sequences(c) for c in columns]
    )
    return joined
