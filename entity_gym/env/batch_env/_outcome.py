"""From a `BatchOutcome` to the rewards, ends and metrics of a batch."""

from typing import Any, TypeAlias

import numpy as np

from entity_gym._util import plain_name
from entity_gym.env._vec_obs import Metric, Outcome, metric_of_array
from entity_gym.env.batch_env._arrays import NUMBERS, Shape, by_name, fit, read, read_flags
from entity_gym.env.batch_env._types import BatchOutcome
from entity_gym.errors import InvalidObservation
from entity_gym.ragged._internal import Array, Bools, Ints

#: For each metric, a value per slot and the slots that report it.
Reports: TypeAlias = dict[str, tuple[Array, Bools]]


def read_outcome(
    given: Any, slot_shape: Shape, env_ids: Ints, active: Bools | None
) -> tuple[Outcome, Reports]:
    """Check what `step_games` returned, and flatten it. Only `active` slots report metrics."""
    if not isinstance(given, BatchOutcome):
        raise InvalidObservation(f"expected a BatchOutcome, got {type(given).__name__}")
    reward = fit(read(given.reward, "reward", NUMBERS), "reward", slot_shape).astype(np.float32)
    done = read_flags(given.done, "done", slot_shape).copy()
    if given.truncated is None:
        truncated = np.zeros(len(done), np.bool_)
    else:
        truncated = read_flags(given.truncated, "truncated", slot_shape).copy()
        unended = truncated > done if active is None else (truncated > done) & active
        if unended.any():
            raise InvalidObservation(
                f"env {env_ids[unended.argmax()]}: truncated=True needs done=True, got done=False"
            )
    reports = read_reports(given.metrics, slot_shape, active)
    return Outcome(reward, done, summarize(reports), truncated), reports


def read_reports(metrics: Any, slot_shape: Shape, active: Bools | None = None) -> Reports:
    reports = {}
    for name, values in by_name(metrics, "metrics").items():
        field, where = f'metrics["{name}"]', None
        if isinstance(values, tuple):
            if len(values) != 2:
                raise InvalidObservation(
                    f"{field} must be values or (values, flags), got a tuple of {len(values)}"
                )
            values, where = values[0], read_flags(values[1], f"the flags of {field}", slot_shape)
        values = fit(read(values, field, NUMBERS), field, slot_shape).astype(np.float64)
        where = np.ones(len(values), np.bool_) if where is None else where.copy()
        reports[name] = values, where if active is None else where & active
    return reports


def summarize(reports: Reports, slots: Ints | slice = slice(None)) -> dict[str, Metric]:
    metrics = {}
    for name, (values, where) in reports.items():
        reported = values[slots][where[slots]]
        if len(reported):
            metrics[plain_name(name)] = metric_of_array(reported)
    return metrics
