"""The shapes of a game's dense actions. The kernel checks their values."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor

from entity_gym.device._games import Games
from entity_gym.env._internal import CONTINUOUS_SPACES
from entity_gym.errors import InvalidAction


class _Form(NamedTuple):
    dtype: torch.dtype
    #: After the axis of the slots: the rows, and the dimensions of a continuous action.
    shape: tuple[int, ...]


class ActionForms:
    def __init__(self, games: Games) -> None:
        self._games, self._device = games, games.processor.device
        self._forms = {
            name: _Form(torch.float32, (games.layout.rows_of(name), len(space)))
            if isinstance(space, CONTINUOUS_SPACES)
            else _Form(torch.int64, (games.layout.rows_of(name),))
            for name, space in games.game.description.action_space.items()
        }

    def empty(self) -> dict[str, Tensor]:
        """As in a batch, neighbouring slots are neighbours in memory."""
        slots = self._games.memory.slots
        return {
            name: torch.empty((*shape, slots), dtype=dtype, device=self._device).movedim(-1, 0)
            for name, (dtype, shape) in self._forms.items()
        }

    def checked(self, actions: Any) -> list[Tensor | None]:
        """A tensor for each action, or None where the caller left one out."""
        if not isinstance(actions, Mapping):
            raise InvalidAction(f"actions must map names to tensors, got {type(actions).__name__}")
        for name in actions.keys() - self._forms.keys():
            raise InvalidAction(f'unknown action "{name}"; the actions are {list(self._forms)}')
        return [
            self._tensor(name, actions[name]) if name in actions else None for name in self._forms
        ]

    def _tensor(self, name: str, values: object) -> Tensor:
        dtype, (rows, *dimensions) = self._forms[name]
        slots = self._games.memory.slots
        if not isinstance(values, Tensor) or values.device != self._device:
            given = (
                f"one on {values.device}" if isinstance(values, Tensor) else type(values).__name__
            )
            raise InvalidAction(
                f'action "{name}" needs a tensor on {self._device}, got {given}; for ragged '
                "buffers, use on_host()"
            )
        if rows == 1 and values.shape == (slots, *dimensions):
            values = values.unsqueeze(1)
        if values.shape != (shape := (slots, rows, *dimensions)):
            raise InvalidAction(f'action "{name}" needs shape {shape}, got {tuple(values.shape)}')
        if values.dtype == dtype:
            return values
        no_number = values.dtype == torch.bool or values.is_complex()
        if no_number or (values.is_floating_point() and not dimensions):
            wanted = "numbers" if dimensions else "integers"
            raise InvalidAction(f'action "{name}" needs {wanted}, got {values.dtype}')
        return values.detach().to(dtype)
