"""What a policy remembers of an episode, and the layer that updates it."""

from __future__ import annotations

import torch
from numpy.typing import ArrayLike
from torch import Generator, Tensor, nn

from entity_gym.errors import InvalidArgument
from entity_gym.learn._layers import Linear


class Memory:
    """What a policy remembers of the episode in each slot. :meth:`Policy.new_memory` makes one."""

    def __init__(self, state: Tensor) -> None:
        #: Slots x the setting ``memory``. Each call of the policy replaces it.
        self.state = state

    def clear(self, slots: ArrayLike | Tensor) -> None:
        """Forget the episodes of some slots.

        :param slots: A flag for each slot, such as a batch's ``done``.
        """
        flags = torch.asarray(slots, device=self.state.device, copy=True)
        if (flags.dtype, flags.shape) != (torch.bool, self.state.shape[:1]):
            raise InvalidArgument(
                f"clear needs a bool for each of the {len(self.state)} slots, got {flags.dtype} "
                f"of shape {tuple(flags.shape)}"
            )
        self.state = self.state.masked_fill(flags[:, None], 0)


class Recurrence(nn.Module):
    """A gated recurrent unit that reads the summaries, and a layer that adds what it holds."""

    def __init__(self, width: int, memory: int, generator: Generator) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.from_summary = Linear(width, 3 * memory, generator)
        self.from_state = Linear(memory, 3 * memory, generator)
        self.mix = Linear(width + memory, width, generator)
        # Units start with spans from one step to dozens, so that an old cue can be found at all.
        self.from_state.bias.data[memory : 2 * memory] = torch.linspace(0, 4, memory)

    def forward(self, summaries: Tensor, state: Tensor, starting: Tensor | None) -> Tensor:
        """The state after each frame. The frames are steps x slots, and `state` is before them."""
        steps = self.from_summary(self.norm(summaries)).unflatten(0, (-1, len(state)))
        size, states = state.shape[1], []
        for step, new in enumerate(steps.to(state.dtype)):
            if starting is not None:
                state = state.masked_fill(starting.view(len(steps), -1, 1)[step], 0)
            new_gates, new_content = new.split(2 * size, dim=1)
            old_gates, old_content = self.from_state(state).split(2 * size, dim=1)
            read, keep = (new_gates + old_gates).sigmoid().chunk(2, dim=1)
            state = torch.lerp((new_content + read * old_content).tanh(), state, keep)
            states.append(state)
        return torch.cat(states)

    def recall(self, rows: Tensor, states: Tensor) -> Tensor:
        recalled: Tensor = self.mix(torch.cat([rows, states], dim=1)).relu_()
        return rows + recalled
