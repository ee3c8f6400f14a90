"""How far a policy's distributions are from what a trace recorded."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor
from torch.distributions import Categorical, Distribution

from entity_gym.adapters.torch._internal import tensor
from entity_gym.env import VecSelectEntityActionMask
from entity_gym.errors import InvalidArgument
from entity_gym.learn._heads import FORBIDDEN, WIDEST_RANGE
from entity_gym.ragged._internal import lengths_of, ranges, starts_of, values_of
from entity_gym.serialization import Sample


def losses(sample: Sample, name: str, distribution: Distribution) -> Tensor:
    """The cross-entropy for each actor. A choice that its mask forbids counts for nothing."""
    taken = _taken(sample, name, distribution)
    if not isinstance(distribution, Categorical):
        return -distribution.log_prob(taken)
    log_probs = distribution.logits
    allowed = log_probs > FORBIDDEN / 2
    targets = torch.zeros_like(log_probs).scatter_(1, taken[:, None], 1)
    if sample.logits and name in sample.logits and sample.logits[name].items():
        # A trace that was appended to may have logits for some frames only.
        actors, given = lengths_of(sample.actions[name]), lengths_of(sample.logits[name])
        if ((given > 0) & (given != actors)).any():
            raise InvalidArgument(f'the trace\'s logits of "{name}" are not one row per actor')
        rows = tensor(ranges(starts_of(actors), given), taken.device)
        logits = tensor(values_of(sample.logits[name]), taken.device)
        columns, missing = logits.shape[1], log_probs.shape[1] - logits.shape[1]
        # The logits of a select-entity action may be padded to any width.
        selects = isinstance(sample.obs.action_masks[name], VecSelectEntityActionMask)
        if allowed[rows, columns:].any() if selects else missing:
            raise InvalidArgument(
                f'the trace has {columns} logits for "{name}", which has '
                f"{log_probs.shape[1]} choices"
            )
        logits = torch.nn.functional.pad(logits, (0, missing), value=-torch.inf)
        taught = logits.masked_fill(~allowed[rows], -torch.inf).softmax(dim=1)
        targets[rows] = torch.where(taught.isnan(), targets[rows], taught)
    return -(targets * log_probs.masked_fill(~allowed, 0)).sum(dim=1)


def scores(sample: Sample, name: str, distribution: Distribution) -> dict[str, Tensor]:
    """By metric, a value for each actor: its loss, and how near its likeliest action comes."""
    taken, likeliest = _taken(sample, name, distribution), distribution.mode
    found = {"loss": losses(sample, name, distribution)}
    if not isinstance(distribution, Categorical):
        return found | {f"error/{name}": (likeliest - taken).abs().mean(dim=1)}
    right = (likeliest == taken).float()
    return found | {"accuracy": right, f"accuracy/{name}": right}


def _taken(sample: Sample, name: str, distribution: Distribution) -> Tensor:
    """The recorded action of each actor."""
    actors = lengths_of(sample.obs.action_masks[name].actors)
    if name not in sample.actions or not np.array_equal(lengths_of(sample.actions[name]), actors):
        raise InvalidArgument(f'the trace lacks a value of "{name}" for some of its actors')
    values = values_of(sample.actions[name])
    if isinstance(distribution, Categorical):
        choices = distribution.logits.shape[1]
        if not 0 <= values.min() <= values.max() < choices:
            raise InvalidArgument(f'the trace has a value of "{name}" outside 0 to {choices - 1}')
        return tensor(values.ravel(), distribution.logits.device)
    if not (largest := np.abs(values).max()) < WIDEST_RANGE:
        raise InvalidArgument(
            f'the trace has a value of "{name}" of size {largest:.3g}, too large to learn from; if '
            "its bounds stand for infinity, declare them as infinite and record again"
        )
    return tensor(values, distribution.mean.device)
