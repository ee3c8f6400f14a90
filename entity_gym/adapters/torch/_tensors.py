"""Batches as torch tensors, and tensors as actions."""

from __future__ import annotations

from collections import namedtuple
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor

from entity_gym.adapters.padding import PaddedBatch
from entity_gym.env import VecActions, VecContinuousActionMask, VecObs
from entity_gym.errors import InvalidAction
from entity_gym.ragged._internal import AnyBuffer, Array, lengths_of, values_of, wrap

Device: TypeAlias = "torch.device | str | None"


class Packed(NamedTuple):
    """A ragged buffer: environment ``i`` has the rows ``values[offsets[i]:offsets[i + 1]]``."""

    values: Tensor
    offsets: Tensor


class PackedTensors(NamedTuple):
    """The fields of a :class:`~entity_gym.env.VecObs`, with those of its action masks by action.

    ``actees`` has the select-entity actions, and ``masks`` the actions that have a mask.
    """

    features: dict[str, Packed]
    visible: dict[str, Packed]
    actors: dict[str, Packed]
    actees: dict[str, Packed]
    masks: dict[str, Packed]
    reward: Tensor
    done: Tensor
    truncated: Tensor

    @property
    def grids(self) -> dict[str, Tensor]:
        """By grid, environments x height x width x channels, in the batch's dtype."""
        return {}

    def to(self, device: Device, non_blocking: bool = False) -> PackedTensors:
        """The same tensors on ``device``."""
        return type(self)(*moved(self, device, non_blocking))


class PaddedTensors(NamedTuple):
    """The fields of a :class:`~entity_gym.adapters.padding.PaddedBatch`."""

    features: dict[str, Tensor]
    present: dict[str, Tensor]
    global_features: Tensor
    actors: dict[str, Tensor]
    masks: dict[str, Tensor]

    @property
    def grids(self) -> dict[str, Tensor]:
        """By grid, environments x height x width x channels, in the batch's dtype."""
        return {}

    def to(self, device: Device, non_blocking: bool = False) -> PaddedTensors:
        """The same tensors on ``device``."""
        return type(self)(*moved(self, device, non_blocking))


def _and_grids(base: Any) -> Any:
    """Programs unpack these tuples, so only a game with grids gets one that is a field longer.

    It must be a field, since `DataLoader` rebuilds each tuple from its items.
    """
    return namedtuple(base.__name__, [*base._fields, "grids"])


class _PackedWithGrids(_and_grids(PackedTensors), PackedTensors):  # type: ignore[misc]
    __slots__ = ()


class _PaddedWithGrids(_and_grids(PaddedTensors), PaddedTensors):  # type: ignore[misc]
    __slots__ = ()


def packed_tensors(batch: VecObs, device: Device = None) -> PackedTensors:
    """A batch as values and offsets.

    On the CPU the tensors may share memory with the batch and its clones, so do not write to them.
    """

    def of_masks(field: str) -> dict[str, Packed]:
        buffers = {name: getattr(mask, field, None) for name, mask in batch.action_masks.items()}
        return packed({n: buffer for n, buffer in buffers.items() if buffer is not None}, device)

    tensors = PackedTensors(
        packed(batch.features, device),
        packed(batch.visible, device),
        of_masks("actors"),
        of_masks("actees"),
        of_masks("mask"),
        tensor(batch.reward, device),
        tensor(batch.done, device),
        tensor(batch.truncated, device),
    )
    if batch.grids:
        return _PackedWithGrids._make([*tensors, _each(batch.grids, device)])
    return tensors


def padded_tensors(padded: PaddedBatch, device: Device = None) -> PaddedTensors:
    """A padded batch as tensors. On the CPU they share its memory."""
    tensors = PaddedTensors(
        _each(padded.features, device),
        _each(padded.present, device),
        tensor(padded.global_features, device),
        _each(padded.actors, device),
        _each(padded.masks, device),
    )
    if padded.grids:
        return _PaddedWithGrids._make([*tensors, _each(padded.grids, device)])
    return tensors


def ragged_actions(batch: VecObs, actions: Mapping[str, Tensor]) -> VecActions:
    """The argument of ``VecEnv.act`` that answers ``batch``.

    :param actions: By action, a tensor on any device with one row per actor of the whole batch: an
        integer, or the values of a continuous action.
    """
    buffers = {}
    for name, values in actions.items():
        if name not in batch.action_masks:
            raise InvalidAction(
                f'unknown action "{name}"; the actions are {list(batch.action_masks)}'
            )
        mask = batch.action_masks[name]
        if values.ndim not in (1, 2) or len(values) != mask.actors.items():
            raise InvalidAction(
                f'action "{name}" needs one row for each of its {mask.actors.items()} actors, got '
                f"shape {tuple(values.shape)}"
            )
        continuous = isinstance(mask, VecContinuousActionMask)
        if values.is_floating_point() and not continuous:
            raise InvalidAction(f'action "{name}" needs integers, got {values.dtype}')
        rows = values.detach().unsqueeze(1) if values.ndim == 1 else values.detach()
        dtype = torch.float32 if continuous else torch.int64
        # A copy, since a buffer's rows must never change.
        rows = rows.to("cpu", dtype, copy=True, memory_format=torch.contiguous_format)
        buffers[name] = wrap(rows.numpy(), lengths_of(mask.actors))
    return buffers


def tensor(array: Array, device: Device) -> Tensor:
    # Torch has no read-only tensors, and a read-only array may be shared by many batches.
    shared = torch.from_numpy(array if array.flags.writeable else array.copy())
    return shared if device is None else shared.to(device)


def _each(arrays: Mapping[str, Array], device: Device) -> dict[str, Tensor]:
    return {name: tensor(array, device) for name, array in arrays.items()}


def packed(buffers: Mapping[str, AnyBuffer], device: Device) -> dict[str, Packed]:
    tensors = {}
    for name, buffer in buffers.items():
        offsets = np.zeros(buffer.size0() + 1, np.int64)
        lengths_of(buffer).cumsum(out=offsets[1:])
        tensors[name] = Packed(tensor(values_of(buffer), device), tensor(offsets, device))
    return tensors


def moved(value: Any, device: Device, non_blocking: bool) -> Any:
    return mapped(value, lambda each: each.to(device, non_blocking=non_blocking))


def mapped(value: Any, function: Callable[[Any], Any]) -> Any:
    """The same dicts and named tuples, with `function` applied to each tensor or array in them."""
    if isinstance(value, dict):
        return {name: mapped(each, function) for name, each in value.items()}
    if isinstance(value, tuple):
        return type(value)(*[mapped(each, function) for each in value])
    return None if value is None else function(value)
