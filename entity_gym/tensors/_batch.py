"""The dense batch."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple
from weakref import WeakMethod

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from entity_gym.adapters.torch._internal import Device, mapped, moved

# By the rewards of a batch that games on a device write to: the method that raises their errors.
_checks: Any = WeakIdKeyDictionary()


class DenseBatch(NamedTuple):
    """All that a :class:`~entity_gym.env.VecObs` holds, in the layout of a padded batch.

    The first axis of each tensor, but for the metrics, is the environment. Places, the rows
    of an action and its choices are those of :class:`~entity_gym.adapters.padding.PaddedBatch`.
    """

    #: By type, places x features, hidden entities included. Empty places hold zeros.
    features: dict[str, Tensor]
    #: By type, how many places are filled, from the front; int32.
    counts: dict[str, Tensor]
    #: By type, a flag per place: it holds an entity that the policy may see.
    visible: dict[str, Tensor]
    #: The global features.
    global_features: Tensor
    #: By action, a flag per row: its entity acts.
    actors: dict[str, Tensor]
    #: By select-entity action, a flag per place: it holds an actee.
    actees: dict[str, Tensor]
    #: By discrete action, rows x choices: what is legal. A row with no actor allows only 0.
    masks: dict[str, Tensor]
    #: What the last step paid.
    reward: Tensor
    #: The episode is over. With ``autoreset``, the slot may already show the next one.
    done: Tensor
    #: It was cut off by a limit.
    truncated: Tensor
    #: It ended in this very step, so ``final`` has its last observation.
    ended: Tensor
    #: The last observations, with a slot for every environment. They have a meaning only where
    #: ``ended`` is true. Its own ``final`` is ``None``.
    final: DenseBatch | None
    #: By name, the count, sum, minimum and maximum over all environments; float64.
    metrics: dict[str, Tensor]
    #: The id of each environment.
    env_ids: Tensor
    #: By action, the rows of the actors in the order that the game named them, then -1; int32.
    actor_order: dict[str, Tensor]
    #: Likewise the places of the actees.
    actee_order: dict[str, Tensor]
    #: By type, whether the game gave visibility flags, as opposed to hiding nothing by default.
    gave_visible: dict[str, Tensor]
    #: By discrete action, whether the game gave a mask.
    gave_masks: dict[str, Tensor]
    #: By grid, height x width x channels: bool, uint8 or float32, as the game gave it.
    grids: dict[str, Tensor] = {}  # noqa: RUF012

    @property
    def present(self) -> dict[str, Tensor]:
        """By type, a flag per place: it holds an entity, hidden or not. Computed on each use."""
        return {
            name: torch.arange(flags.shape[1], device=flags.device) < self.counts[name][:, None]
            for name, flags in self.visible.items()
        }

    def to(self, device: Device, non_blocking: bool = False) -> DenseBatch:
        """The same tensors on ``device``. Those that are already there are not copied."""
        if device is not None and torch.device(device).type == "cpu" and not non_blocking:
            raise_pending_errors(self)
        return DenseBatch(*moved(self, device, non_blocking))

    def clone(self) -> DenseBatch:
        """A copy in contiguous tensors, which no later step changes."""
        copy = mapped(self, lambda each: each.clone(memory_format=torch.contiguous_format))
        return DenseBatch(*copy)


def check_before_reading(batch: DenseBatch, check: Callable[[], None]) -> None:
    """Have a method called whenever this batch is about to be read on the host."""
    _checks[batch.reward] = WeakMethod(check)


def raise_pending_errors(batch: DenseBatch) -> None:
    if batch.reward in _checks and (check := _checks[batch.reward]()):
        check()
