"""One head for each kind of action: from the actors' rows to a distribution for each actor."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Generator, Tensor, nn
from torch.distributions import Categorical, Distribution, Independent, Normal

from entity_gym.adapters.torch._internal import tensor
from entity_gym.env import ActionSpace
from entity_gym.env._internal import CATEGORICAL_SPACES, CONTINUOUS_SPACES
from entity_gym.errors import InvalidObservation
from entity_gym.learn._layers import Linear
from entity_gym.learn._network import Layout
from entity_gym.ragged._internal import Bools, lengths_of, sequence_of_rows, values_of

# The logit of a masked choice. Its probability is exactly 0, without the NaNs that -inf causes.
FORBIDDEN = -1e9
# In a wider range, or a narrower one than its inverse, the square of a draw is beyond a float32, so
# training would diverge. Such a bound is a stand-in for infinity, and is treated as one.
WIDEST_RANGE = 1.5e19


def head_for(name: str, space: ActionSpace, width: int, generator: Generator) -> nn.Module:
    if isinstance(space, CATEGORICAL_SPACES):
        return CategoricalHead(name, width, len(space), generator)
    if isinstance(space, CONTINUOUS_SPACES):
        return ContinuousHead(width, space.low, space.high, generator)
    return SelectEntityHead(name, width, generator)


class CategoricalHead(nn.Module):
    def __init__(self, name: str, width: int, choices: int, generator: Generator) -> None:
        super().__init__()
        self.name = name
        self.logits = _near_zero(width, choices, generator)

    def forward(self, mask: Any, actors: Tensor) -> Distribution:
        allowed = None if mask.mask is None else values_of(mask.mask)
        return _choice(self.name, self.logits(actors), allowed)


class SelectEntityHead(nn.Module):
    """Scores each actee by the product of its key and the actor's query."""

    def __init__(self, name: str, width: int, generator: Generator) -> None:
        super().__init__()
        self.name = name
        self.query = _near_zero(width, width, generator)
        self.key = nn.LayerNorm(width, bias=False)

    def forward(self, mask: Any, actors: Tensor, actees: Tensor) -> Distribution:
        num_actors, num_actees = lengths_of(mask.actors), lengths_of(mask.actees)
        choices = num_actees.repeat(num_actors)
        allowed = np.arange(num_actees.max()) < choices[:, None]
        if mask.mask is not None:
            allowed[allowed.copy()] = values_of(mask.mask).ravel()
        _require_a_choice(self.name, allowed)
        rows, columns = (
            Layout.of(sequence_of_rows(lengths), len(lengths), actors.device)
            for lengths in (num_actors, num_actees)
        )
        scores = rows.pad(self.query(actors)) @ columns.pad(self.key(actees)).transpose(1, 2)
        return _choice(self.name, rows.unpad(scores) * actors.shape[1] ** -0.5, allowed)


class ContinuousHead(nn.Module):
    """A normal distribution in each dimension, in units of half its range. Not clipped here."""

    middle: Tensor
    unit: Tensor

    def __init__(
        self, width: int, low: list[float], high: list[float], generator: Generator
    ) -> None:
        super().__init__()
        self.mean = _near_zero(width, len(low), generator)
        self.log_deviation = nn.Parameter(torch.full((len(low),), -0.5))
        lows, highs = torch.tensor(low), torch.tensor(high)
        bounded = (highs - lows < WIDEST_RANGE) & (highs - lows > 1 / WIDEST_RANGE)
        middle = torch.where(bounded, (lows + highs) / 2, torch.zeros(len(low)).clamp(lows, highs))
        self.register_buffer("middle", middle, persistent=False)
        self.register_buffer("unit", torch.where(bounded, (highs - lows) / 2, 1), persistent=False)

    def forward(self, mask: Any, actors: Tensor) -> Distribution:
        mean = self.middle + self.unit * self.mean(actors)
        normal = Normal(mean, self.unit * self.log_deviation.exp(), validate_args=False)
        return Independent(normal, 1, validate_args=False)


def draw(distribution: Distribution, rng: np.random.Generator | None) -> Tensor:
    """A sample for each actor, or without `rng` the likeliest value. Torch's seed plays no part."""
    if rng is None:
        return distribution.mode
    if isinstance(distribution, Categorical):
        logits = distribution.logits
        noise = rng.gumbel(size=logits.shape).astype(np.float32)
        return (logits + tensor(noise, logits.device)).argmax(dim=1)
    mean = distribution.mean
    noise = rng.standard_normal(mean.shape, np.float32)
    return mean + distribution.stddev * tensor(noise, mean.device)


def _near_zero(inputs: int, outputs: int, generator: Generator) -> nn.Linear:
    """A linear layer with outputs near 0, so that a new policy tries all choices equally often."""
    layer = Linear(inputs, outputs, generator)
    nn.init.normal_(layer.weight, std=0.01, generator=generator)
    nn.init.zeros_(layer.bias)
    return layer


def _choice(name: str, logits: Tensor, allowed: Bools | None) -> Categorical:
    if allowed is not None:
        _require_a_choice(name, allowed)
        logits = logits.masked_fill(tensor(~allowed, logits.device), FORBIDDEN)
    return Categorical(logits=logits, validate_args=False)


def _require_a_choice(name: str, allowed: Bools) -> None:
    if not allowed.any(axis=1).all():
        raise InvalidObservation(
            f'action "{name}" has an actor whose mask row is all false; '
            "each actor needs a legal choice"
        )
