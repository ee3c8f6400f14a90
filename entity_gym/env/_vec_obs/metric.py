"""Summaries of a number over many environments or steps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf

import numpy as np

from entity_gym.ragged._internal import Array


@dataclass
class Metric:
    """The count, sum, minimum and maximum of some values. ``+`` and ``+=`` merge two."""

    count: int = 0
    sum: float = 0.0
    min: float = inf
    max: float = -inf

    def push(self, value: float) -> None:
        """Add one value."""
        self += Metric(1, value, value, value)

    def __iadd__(self, m: "Metric") -> "Metric":
        self.count += m.count
        self.sum += m.sum
        self.min = min(self.min, m.min)
        self.max = max(self.max, m.max)
        return self

    def __add__(self, m: "Metric") -> "Metric":
        total = Metric(self.count, self.sum, self.min, self.max)
        total += m
        return total

    @property
    def mean(self) -> float:
        """The mean, or 0.0 if there are no values."""
        return self.sum / self.count if self.count else 0.0


def metric_of(values: Sequence[float]) -> Metric:
    return Metric(len(values), float(sum(values)), min(values), max(values)) if values else Metric()


def metric_of_array(values: Array) -> Metric:
    if not len(values):
        return Metric()
    # argmin and argmax cost far less per call than min and max.
    smallest, largest = values.item(values.argmin()), values.item(values.argmax())
    return Metric(len(values), np.add.reduce(values).item(), smallest, largest)


def merge_metrics(into: dict[str, Metric], other: Mapping[str, Metric]) -> None:
    """Add `other` without sharing its objects."""
    for name, metric in other.items():
        into[name] = into.get(name, Metric()) + metric
