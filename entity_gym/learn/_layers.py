"""Layers and small operations that the parts of the policy share."""

from __future__ import annotations

from math import sqrt

import torch
from torch import Generator, Tensor, nn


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

    def __init__(self, width: int, device: torch.device | None = None) -> None:
        super().__init__()
        self.register_buffer("count", torch.zeros((), dtype=torch.int64, device=device))
        self.register_buffer("mean", torch.zeros(width, device=device))
        self.register_buffer("variance", torch.zeros(width, device=device))
        self.register_buffer("deviation", torch.ones(width, device=device))

    def update(self, rows: Tensor, counted: Tensor | None = None) -> None:
        """Add the rows, or those of them that `counted` flags."""
        if not rows.numel():
            return
        precise = torch.float32 if rows.device.type == "mps" else torch.float64
        columns = rows.T.to(precise, memory_format=torch.contiguous_format)
        weights = torch.ones_like(columns[0]) if counted is None else counted.to(precise)
        added = weights.sum()
        weights /= added.clamp(min=1)
        self.count += added.long()
        share, mean = added / self.count.clamp(min=1), columns @ weights
        variance, shift = (columns - mean[:, None]).square_() @ weights, mean - self.mean
        variance = (1 - share) * (self.variance + share * shift**2) + share * variance
        self.mean.copy_(self.mean + share * shift)
        self.variance.copy_(variance)
        # A column that has never changed keeps its scale.
        self.deviation.copy_(torch.where(variance > 1e-12, variance.sqrt(), 1))

    def start_with(self, rows: Tensor, counted: Tensor | None) -> None:
        """Like `update`, but only if there were no rows so far."""
        is_empty = (self.count == 0).expand(len(rows))
        self.update(rows, is_empty if counted is None else is_empty & counted)

    def forward(self, rows: Tensor) -> Tensor:
        return (rows - self.mean).div_(self.deviation).clamp_(-10, 10)

    def of_columns(self, columns: Tensor) -> Tensor:
        """The same for transposed rows."""
        return (columns - self.mean[:, None]).div_(self.deviation[:, None]).clamp_(-10, 10)


def equal(a: Tensor, b: Tensor) -> Tensor:
    """1 or 0, as numbers. This is several times as fast as converting the bools of `a == b`."""
    if torch.compiler.is_compiling():  # An export cannot follow `out` to another dtype.
        return (a == b).to(a.dtype)
    return torch.eq(a, b, out=a.new_empty(0))


def limit_for(like: Tensor, limits: dict[str, int]) -> int:
    return limits["cpu" if like.is_cpu else "gpu"]
