"""Split environments and their actions into runs of adjacent slots, and join the batches again."""

import heapq
from collections.abc import Mapping, Sequence
from dataclasses import fields
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from entity_gym.env._action_checks import Request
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


def join_requests(parts: Sequence[dict[str, Request]]) -> dict[str, Request]:
    if len(parts) == 1:
        return parts[0]
    joined = {}
    for name in parts[0]:
        requests = [part[name] for part in parts]
        actors = np.concatenate([request.actors for request in requests])
        selects = [request.actees for request in requests if request.actees is not None]
        masks = [request.allowed for request in requests if request.allowed is not None]
        allowed = None
        if masks:
            allowed = np.concatenate([_allowed(request, masks[0].shape[1]) for request in requests])
        joined[name] = Request(actors, np.concatenate(selects) if selects else None, allowed)
    return joined


def _allowed(request: Request, width: int) -> Array:
    if request.allowed is not None:
        return request.allowed
    rows = request.actors if request.actees is None else request.actors * request.actees
    return np.ones((rows.sum(), width), np.bool_)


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
