"""Layers that the parts of the policy share."""

from __future__ import annotations

from math import sqrt

import numpy as np
import torch
from torch import Generator, Tensor, nn

from entity_gym.ragged._internal import Array


class Linear(nn.Linear):
    """Starts as `nn.Linear` does, but from `generator`: threads share torch's global one."""

    _is_built = False

    def __init__(self, inputs: int, outputs: int, generator: Generator) -> None:
        super().__init__(inputs, outputs)
        nn.init.kaiming_uniform_(self.weight, a=sqrt(5), generator=generator)
        bound = 1 / sqrt(inputs)
        nn.init.uniform_(self.bias, -bound, bound, generator=generator)
        self._is_built = True

    def reset_parameters(self) -> None:
        if self._is_built:  # The base class also calls this as it is built.
            super().reset_parameters()


class Normalizer(nn.Module):
    """The mean and variance of all rows so far. Only `update` changes them, in any mode."""

    count: Tensor
    mean: Tensor
    variance: Tensor
    deviation: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("count", torch.zeros((), dtype=torch.int64))
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("variance", torch.zeros(width))
        self.register_buffer("deviation", torch.ones(width))

    def update(self, rows: Array) -> None:
        if not rows.size:
            return
        self.count += len(rows)
        share = len(rows) / int(self.count)
        mean, variance = (each.cpu().double().numpy() for each in (self.mean, self.variance))
        shift = rows.mean(axis=0, dtype=np.float64) - mean
        variance = (1 - share) * (variance + share * shift**2) + share * rows.var(0, np.float64)
        # Rounded on the CPU, since some devices have no doubles.
        self.mean.copy_(torch.from_numpy(mean + share * shift).to(self.mean.dtype))
        self.variance.copy_(torch.from_numpy(variance).to(self.mean.dtype))
        # A column that has never changed keeps its scale.
        deviation = np.where(variance > 1e-12, variance**0.5, 1)
        self.deviation.copy_(torch.from_numpy(deviation).to(self.mean.dtype))

    def forward(self, rows: Tensor) -> Tensor:
        return (rows - self.mean).div_(self.deviation).clamp_(-10, 10)
