"""All that some games keep on a device."""

from math import prod

import torch
from torch import Tensor

from entity_gym.device._game import Game
from entity_gym.device._launch import Launch
from entity_gym.device._layout import TALLIES, KernelLayout
from entity_gym.device._processors import Processor
from entity_gym.errors import DeviceError


class Memory:
    """`launch` points to it, and `batch` is made of views of it. Everything starts as zeros."""

    @torch.inference_mode(False)  # Or the tensors could be changed in that mode alone.
    def __init__(
        self, game: Game, layout: KernelLayout, processor: Processor, games: int, first_id: int
    ) -> None:
        players, metrics = game.description.players, len(game.description.metrics)
        self.games, self.slots = games, games * players
        game_pitch, slot_pitch = _pitch(games), _pitch(self.slots)
        interleaved = (layout.state_words, game_pitch), torch.int32
        # Named as in `Launch`.
        forms: dict[str, tuple[tuple[int, ...], torch.dtype]] = {
            "batch": ((layout.bytes_per_slot, slot_pitch), torch.uint8),
            "states": ((games, layout.state_stride), torch.uint8)
            if layout.state_stride
            else interleaved,
            "random": ((games,), torch.int64),
            "agent_random": ((games,), torch.int64),
            "awaits_seed": ((games,), torch.bool),
            "out": ((games, players), torch.uint8),
            "shared": ((game.shared.size,), torch.uint8),
            "seed": ((), torch.int64),
            "raised": ((), torch.int32),
            "needed": ((), torch.int64),
            "tallies": ((TALLIES, 2, metrics, 4), torch.float64),
            "metrics": ((2, metrics, 4), torch.float64),
        }
        self.tensors = tensors = _allocate(
            forms | {"env_ids": ((self.slots,), torch.int64)},
            processor,
            f"{games:,} games of {game.name}",
        )
        self.launch = Launch(first_id=first_id, game_pitch=game_pitch, slot_pitch=slot_pitch)
        for name in forms:
            setattr(self.launch, name, tensors[name].data_ptr())
        self.launch.shared = game.shared.copy_to(tensors["shared"])
        torch.arange(first_id * players, (first_id + games) * players, out=tensors["env_ids"])
        self.batch = layout.batch(tensors["batch"], tensors["env_ids"], tensors["metrics"])
        states = tensors["states"] if layout.state_stride else tensors["states"].T
        self._by_game = [states, *(tensors[n] for n in ("random", "agent_random", "awaits_seed"))]
        self._by_game.append(tensors["out"])

    def take_over(self, other: "Memory") -> None:
        """Continue as many of the other's games as fit here."""
        kept = min(self.games, other.games)
        for mine, theirs in zip(self._by_game, other._by_game, strict=True):
            mine[:kept] = theirs[:kept]
        for name in ("seed", "raised"):
            self.tensors[name].copy_(other.tensors[name])
        # States may point into the shared memory, so it has to stay where it is.
        self.tensors["shared"], self.launch.shared = other.tensors["shared"], other.launch.shared


def _pitch(count: int) -> int:
    """Room for `count` elements: a multiple of 32, so that a warp's part of an array starts at the
    edge of a sector, and an odd one, so that the arrays do not all compete for one cache set."""
    return (-(-count // 32) | 1) * 32


def _allocate(
    forms: dict[str, tuple[tuple[int, ...], torch.dtype]], processor: Processor, purpose: str
) -> dict[str, Tensor]:
    needed = sum(prod(shape) * dtype.itemsize for shape, dtype in forms.values())
    too_little = DeviceError(
        f"too little memory: {purpose} need {needed / 2**30:,.1f} GiB, and {processor.device} has "
        f"{processor.memory / 2**30:,.1f} GiB in all, part of which may be in use; run fewer "
        "games, lower max_entities, or narrow the actions with actor_types"
    )
    if needed > processor.memory:
        raise too_little
    try:
        return {
            name: torch.zeros(shape, dtype=dtype, device=processor.device)
            for name, (shape, dtype) in forms.items()
        }
    except torch.cuda.OutOfMemoryError as error:
        raise too_little from error
