"""A batch of observations: its fields, its flat form, and checks of the actions that answer it."""

from entity_gym.env._vec_obs.action_checks import ActionChecker, Request, VecActions, requests_of
from entity_gym.env._vec_obs.batch import VecObs, VisibleFlags, merged_order, visible_flags
from entity_gym.env._vec_obs.flat import (
    MASK_FIELDS,
    MASK_KINDS,
    PER_SLOT,
    Flat,
    flatten_batch,
    flatten_buffers,
    key_of,
    unflatten_batch,
    unflatten_buffers,
)
from entity_gym.env._vec_obs.joining import (
    join_batches,
    join_flat_batches,
    level_out,
    split_evenly,
    split_values,
)
from entity_gym.env._vec_obs.masks import (
    VecActionMask,
    VecCategoricalActionMask,
    VecContinuousActionMask,
    VecSelectEntityActionMask,
    all_true,
)
from entity_gym.env._vec_obs.metric import Metric, merge_metrics, metric_of
from entity_gym.env._vec_obs.random_play import random_actions
from entity_gym.env._vec_obs.slots import chosen_slots, whole_games

__all__ = [
    "MASK_FIELDS",
    "MASK_KINDS",
    "PER_SLOT",
    "ActionChecker",
    "Flat",
    "Metric",
    "Request",
    "VecActionMask",
    "VecActions",
    "VecCategoricalActionMask",
    "VecContinuousActionMask",
    "VecObs",
    "VecSelectEntityActionMask",
    "VisibleFlags",
    "all_true",
    "chosen_slots",
    "flatten_batch",
    "flatten_buffers",
    "join_batches",
    "join_flat_batches",
    "key_of",
    "level_out",
    "merge_metrics",
    "merged_order",
    "metric_of",
    "random_actions",
    "requests_of",
    "split_evenly",
    "split_values",
    "unflatten_batch",
    "unflatten_buffers",
    "visible_flags",
    "whole_games",
]
