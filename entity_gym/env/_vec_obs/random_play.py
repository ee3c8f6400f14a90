"""A random agent for whole batches."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from entity_gym.env._spaces import CONTINUOUS_SPACES, ActionSpace
from entity_gym.env._vec_obs.batch import VecObs
from entity_gym.env._vec_obs.masks import VecSelectEntityActionMask
from entity_gym.errors import InvalidArgument, InvalidObservation
from entity_gym.ragged._internal import (
    Floats,
    Ints,
    lengths_of,
    sequence_of_rows,
    starts_of,
    sum_by_sequence,
    values_of,
    wrap_f32,
    wrap_i64,
)


def random_actions(
    batch: VecObs, action_space: Mapping[str, ActionSpace], rng: "np.random.Generator"
) -> dict[str, Any]:
    """A legal action for every actor in ``batch``, drawn uniformly.

    A continuous dimension with an infinite bound is drawn from a normal distribution instead.
    """
    if not isinstance(rng, np.random.Generator | np.random.RandomState):
        raise InvalidArgument(f"rng must be a NumPy Generator, got {rng!r}")
    actions: dict[str, Any] = {}
    for name, space in action_space.items():
        mask = batch.action_masks[name]
        actors = lengths_of(mask.actors)
        if isinstance(space, CONTINUOUS_SPACES):
            actions[name] = wrap_f32(
                _within(space.low, space.high, mask.actors.items(), rng), actors
            )
            continue
        if isinstance(mask, VecSelectEntityActionMask):
            options = lengths_of(mask.actees).repeat(actors)
        else:
            options = np.full(actors.sum(), len(space), np.int64)  # type: ignore[arg-type]
        allowed = getattr(mask, "mask", None)
        flags = None if allowed is None else values_of(allowed).ravel()
        legal = options if flags is None else sum_by_sequence(flags, options)
        if not legal.all():
            env_id = batch.env_ids[sequence_of_rows(actors)[legal.argmin()]]
            raise InvalidObservation(
                f'env {env_id}: action "{name}" has an actor whose mask row is all false; '
                "each actor needs a legal choice"
            )
        picks: Ints = (rng.random(len(legal)) * legal).astype(np.int64)
        if flags is not None:
            picks = flags.nonzero()[0][starts_of(legal) + picks] - starts_of(options)
        actions[name] = wrap_i64(picks[:, None], actors)
    return actions


def _within(lows: list[float], highs: list[float], rows: int, rng: "np.random.Generator") -> Floats:
    values = np.empty((rows, len(lows)), np.float32)
    for column, (low, high) in enumerate(zip(lows, highs, strict=True)):
        if np.isfinite(high - low):
            values[:, column] = rng.uniform(low, high, rows)
        elif np.isfinite(low):
            values[:, column] = low + abs(rng.normal(size=rows))
        elif np.isfinite(high):
            values[:, column] = high - abs(rng.normal(size=rows))
        else:
            values[:, column] = rng.normal(size=rows)
    return values
