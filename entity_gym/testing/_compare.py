"""Find the first difference between two batches."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import astuple, fields
from typing import Any

import numpy as np

from entity_gym.env import Metric, ObsSpace, VecObs
from entity_gym.env._internal import GLOBAL_ENTITY, PER_SLOT, all_true
from entity_gym.errors import InvalidArgument
from entity_gym.ragged._internal import Array, lengths_of, sequence_of_rows, starts_of, values_of


def assert_same_batch(
    a: VecObs, b: VecObs, *, tolerance: float = 0.0, obs_space: ObsSpace | None = None
) -> None:
    """Raise an ``AssertionError`` that names the field, slot, row and feature that first differ.

    It compares the values of every field, ``final`` and ``metrics`` included; ``batch[:]`` is a
    batch without its metrics. An absent mask or ``visible`` equals an all-true one, and NaN equals
    NaN.

    :param tolerance: Floats may differ by this much, plus this share of their size.
    :param obs_space: With it, the message names a feature instead of numbering it.
    """
    for batch in (a, b):
        if not isinstance(batch, VecObs):
            raise InvalidArgument(f"expected two VecObs, got a {type(batch).__name__}")
    if not tolerance >= 0:
        raise InvalidArgument(f"tolerance must be at least 0, got {tolerance}")
    if difference := first_difference(a, b, tolerance, obs_space):
        raise AssertionError(f"the batches differ at {difference}")


def first_difference(
    a: VecObs, b: VecObs, tolerance: float = 0.0, obs_space: ObsSpace | None = None
) -> str | None:
    """Describe the first difference, as in `batch.reward, slot 3: 1.0 and 2.0`, if there is one."""
    return next(_Comparison(tolerance, obs_space or ObsSpace()).batches(a, b, "batch"), None)


class _Comparison:
    """Its methods yield differences. Only the first is read, so each may assume none before it."""

    def __init__(self, tolerance: float, space: ObsSpace) -> None:
        self._tolerance = tolerance
        self._features = {name: entity.features for name, entity in space.entities.items()}
        self._features[GLOBAL_ENTITY] = space.global_features

    def batches(self, a: VecObs, b: VecObs, path: str) -> Iterator[str]:
        if len(a) != len(b):
            yield f"{path}: {len(a)} and {len(b)} slots"
        # Entity indices count through the types, so their order matters.
        if list(a.features) != list(b.features):
            yield f"{path}.features: the types {list(a.features)} and {list(b.features)}"
        for name, rows in a.features.items():
            labels = self._features.get(name, ())
            where = f"{path}.features[{name!r}]"
            yield from self._buffers(rows, b.features[name], where, "feature", labels)
        for name in {**a.visible, **b.visible}:
            given = a.visible[name] if name in a.visible else b.visible[name]
            absent = all_true(lengths_of(a.features.get(name, given)))
            flags = a.visible.get(name, absent), b.visible.get(name, absent)
            yield from self._buffers(*flags, f"{path}.visible[{name!r}]")
        for field in ("action_masks", "grids"):
            yield from _keys(getattr(a, field), getattr(b, field), f"{path}.{field}")
        for name, mask in a.action_masks.items():
            yield from self._masks(mask, b.action_masks[name], f"{path}.action_masks[{name!r}]")
        for name, cells in a.grids.items():
            where = f"{path}.grids[{name!r}]"
            yield from self._arrays(cells, b.grids[name], where, ["slot", "y", "x", "channel"])
        for field in PER_SLOT:
            yield from self._arrays(
                getattr(a, field), getattr(b, field), f"{path}.{field}", ["slot"]
            )
        yield from _keys(a.metrics, b.metrics, f"{path}.metrics")
        for name, metric in a.metrics.items():
            yield from self._metrics(metric, b.metrics[name], f"{path}.metrics[{name!r}]")
        if a.final is not None and b.final is not None:
            yield from self.batches(a.final, b.final, f"{path}.final")
        elif a.final is not b.final:
            yield f"{path}.final: only the {'first' if a.final is None else 'second'} is None"

    def _masks(self, a: Any, b: Any, path: str) -> Iterator[str]:
        if type(a) is not type(b):
            yield f"{path}: a {type(a).__name__} and a {type(b).__name__}"
        a, b = copy(a), copy(b)
        for one, other in ((a, b), (b, a)):
            if getattr(one, "mask", True) is None and other.mask is not None:
                one._allow_all(other.mask.size2())
        for field in fields(a):
            if (rows := getattr(a, field.name)) is not None:
                column = "choice" if field.name == "mask" and not hasattr(a, "actees") else None
                yield from self._buffers(
                    rows, getattr(b, field.name), f"{path}.{field.name}", column
                )

    def _metrics(self, a: Metric, b: Metric, path: str) -> Iterator[str]:
        if a.count != b.count or self._first(np.array(astuple(a)), np.array(astuple(b))):
            yield f"{path}: {a} and {b}"

    def _buffers(
        self, a: Any, b: Any, path: str, column: str | None = None, labels: Sequence[str] = ()
    ) -> Iterator[str]:
        lengths, left, right = lengths_of(a), values_of(a), values_of(b)
        for difference in self._arrays(lengths, lengths_of(b), path, ["slot"]):
            yield f"{difference} rows"
        if left.shape != right.shape:
            yield f"{path}: the widths {left.shape[1]} and {right.shape[1]}"
        if at := self._first(left, right):
            slot = sequence_of_rows(lengths)[at[0]]
            where = f"{path}, slot {slot}, row {at[0] - starts_of(lengths)[slot]}"
            if column:
                named = len(labels) == left.shape[1]
                where += f', {column} "{labels[at[1]]}"' if named else f", {column} {at[1]}"
            yield f"{where}: {left[at]!s} and {right[at]!s}"

    def _arrays(self, a: Any, b: Any, path: str, axes: list[str]) -> Iterator[str]:
        left, right = np.asarray(a), np.asarray(b)
        if left.shape != right.shape:
            yield f"{path}: the shapes {left.shape} and {right.shape}"
        if at := self._first(left, right):
            where = ", ".join(f"{axis} {index}" for axis, index in zip(axes, at, strict=False))
            yield f"{path}, {where}: {left[at]!s} and {right[at]!s}"

    def _first(self, a: Array, b: Array) -> tuple[int, ...]:
        """The index of the first values that differ; empty if there are none."""
        differs = a != b
        if differs.any() and "f" in (a.dtype.kind, b.dtype.kind):
            differs = ~np.isclose(a, b, self._tolerance, self._tolerance, equal_nan=True)
        return tuple(np.argwhere(differs)[0].tolist()) if differs.any() else ()


def _keys(a: Mapping[str, Any], b: Mapping[str, Any], path: str) -> Iterator[str]:
    if a.keys() != b.keys():
        yield f"{path}: the keys {list(a)} and {list(b)}"
