"""One head for each kind of action: from the actors' rows to a distribution for each actor."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Generator, Tensor, nn
from torch.distributions import Categorical, Distribution, Independent, Normal

from entity_gym.adapters.torch._internal import tensor
from entity_gym.learn._layers import Linear
from entity_gym.learn._rows import Rows

# The logit of a masked choice. Its probability is exactly 0, without the NaNs that -inf causes.
FORBIDDEN = -1e9
# In a wider range, or a narrower one than its inverse, the square of a draw is beyond a float32, so
# training would diverge. Such a bound is a stand-in for infinity, and is treated as one.
WIDEST_RANGE = 1.5e19


class Encoded(NamedTuple):
    """What an encoder makes of the visible part of some frames."""

    viewers: Tensor
    summaries: Tensor
    #: What the encoder's own kind of select-entity head needs to know of the entities.
    context: Any


class Selection(NamedTuple):
    """The choices of a select-entity action."""

    context: Any
    #: For each actor, its row of the viewers, and its rows of the actees.
    viewers: Tensor
    pairs: Rows
    #: For each actee, its type and its number, as in `Frames`.
    types: Tensor
    numbers: Tensor


class CategoricalHead(nn.Module):
    def __init__(self, width: int, choices: int, generator: Generator) -> None:
        super().__init__()
        self.logits = near_zero(width, choices, generator)

    def forward(self, actors: Tensor) -> Tensor:
        logits: Tensor = self.logits(actors)
        return logits


class SelectEntityHead(nn.Module):
    """Scores each actee by the product of its token and the actor's query."""

    def __init__(self, width: int, generator: Generator) -> None:
        super().__init__()
        self.query = near_zero(width, width, generator)
        self.key = nn.LayerNorm(width, bias=False)

    def forward(self, actors: Tensor, selection: Selection) -> Tensor:
        keys = self.key(selection.context.index_select(0, selection.numbers))
        queries = self.query(actors).index_select(0, selection.pairs.slots)
        scores: Tensor = (queries * keys.index_select(0, selection.pairs.values)).sum(1)
        return scores.div(actors.shape[1] ** 0.5)


class ContinuousHead(nn.Module):
    """A normal distribution in each dimension, in units of half its range. Not clipped here."""

    middle: Tensor
    unit: Tensor

    def __init__(
        self, width: int, low: list[float], high: list[float], generator: Generator
    ) -> None:
        super().__init__()
        self.mean = near_zero(width, len(low), generator)
        self.log_deviation = nn.Parameter(torch.full((len(low),), -0.5))
        lows, highs = torch.tensor(low), torch.tensor(high)
        bounded = (highs - lows < WIDEST_RANGE) & (highs - lows > 1 / WIDEST_RANGE)
        middle = torch.where(bounded, (lows + highs) / 2, torch.zeros(len(low)).clamp(lows, highs))
        self.register_buffer("middle", middle, persistent=False)
        self.register_buffer("unit", torch.where(bounded, (highs - lows) / 2, 1), persistent=False)

    def forward(self, actors: Tensor) -> Distribution:
        mean = self.middle + self.unit * self.mean(actors)
        normal = Normal(mean, self.unit * self.log_deviation.exp(), validate_args=False)
        return Independent(normal, 1, validate_args=False)


def choice(logits: Tensor, allowed: Tensor) -> Categorical:
    logits = logits.float() if logits.dtype == torch.bfloat16 else logits
    return Categorical(logits=logits.masked_fill(~allowed, FORBIDDEN), validate_args=False)


def choice_of_actee(scores: Tensor, allowed: Tensor, pairs: Rows) -> Categorical:
    """From a score and a flag for each pair. An actor with fewer actees than others is padded."""
    actors = torch.arange(pairs.lengths.shape[0], device=scores.device)
    rows, filled = pairs.table(actors, pairs.longest)
    logits = scores.index_select(0, rows.view(-1)).view(rows.shape)
    return choice(logits, filled & allowed[rows])


def draw(distribution: Distribution, rng: np.random.Generator | Generator | None) -> Tensor:
    """A sample for each actor, or without `rng` the likeliest value. Torch's seed plays no part."""
    if rng is None:
        return distribution.mode
    if isinstance(distribution, Categorical):
        logits = distribution.logits
        if isinstance(rng, Generator):
            uniform = torch.rand(logits.shape, generator=rng, device=logits.device)
            noise = uniform.clamp_(min=1e-20).log_().neg_().log_().neg_()
        else:
            noise = tensor(rng.gumbel(size=logits.shape).astype(np.float32), logits.device)
        return (logits + noise).argmax(dim=1)
    mean = distribution.mean
    if isinstance(rng, Generator):
        noise = torch.randn(mean.shape, generator=rng, device=mean.device)
    else:
        noise = tensor(rng.standard_normal(mean.shape, np.float32), mean.device)
    return mean + distribution.stddev * noise


def near_zero(inputs: int, outputs: int, generator: Generator) -> nn.Linear:
    """A linear layer with outputs near 0, so that a new policy tries all choices equally often."""
    layer = Linear(inputs, outputs, generator)
    nn.init.normal_(layer.weight, std=0.01, generator=generator)
    nn.init.zeros_(layer.bias)
    return layer
