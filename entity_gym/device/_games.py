"""Run a game's kernels on its memory. The arguments have been checked, and no method waits for the
device unless it says so."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.autograd.graph import increment_version

from entity_gym.device._build import kernel_file
from entity_gym.device._failure import Failure
from entity_gym.device._game import Game
from entity_gym.device._launch import Answer
from entity_gym.device._layout import KernelLayout
from entity_gym.device._memory import Memory
from entity_gym.device._processors import Module, Processor


class Games:
    def __init__(
        self,
        game: Game,
        layout: KernelLayout,
        processor: Processor,
        count: int,
        first_id: int,
        seed: int,
    ) -> None:
        """Starts `init` in each game."""
        self.game, self.layout, self.processor = game, layout, processor
        self.memory = Memory(game, layout, processor, count, first_id)
        self._modules: dict[str, Module] = {}
        self._mailbox, self._failure_address = processor.mailbox(ctypes.sizeof(Failure))
        self._failure = Failure.from_address(self._mailbox.data_ptr())
        self.reseed(seed)
        self._start("init")
        self._total_metrics()  # This makes the tallies empty, which is not all zeros.

    def reseed(self, seed: int) -> None:
        """`seed` has 64 bits."""
        self.memory.tensors["seed"].fill_(ctypes.c_int64(seed).value)
        self.memory.tensors["awaits_seed"].fill_(True)

    def reset(self, chosen: Tensor) -> None:
        """`chosen` is a contiguous flag per slot."""
        self.memory.launch.chosen = chosen.data_ptr()
        self._start("check_chosen")
        self._write_batch("reset")

    def step(self, actions: Sequence[Tensor | None], autoreset: bool, strict: bool) -> None:
        self.memory.launch.autoreset, self.memory.launch.strict = autoreset, strict
        self._point_at(actions)
        self._start("check_actions")
        self._write_batch("step")

    def draw_actions(self, into: Sequence[Tensor]) -> None:
        self._point_at(into)
        self._start("draw_actions")

    def keep_actors(self, action: str, slots: Tensor, counts: Tensor) -> None:
        """Make the next step see only the first few actors of an action in these slots."""
        view = self.layout.view(
            self.memory.tensors["batch"], self.memory.slots, "actor_counts", action
        )
        view[slots] = counts.to(view)

    def save(self, game: int) -> bytes:
        """Waits. The result is garbage after a failure."""
        size = 0
        while True:
            contents = self._room_for_a_game(room := size)
            self._start("save", game, game + 1)
            if (size := int(self.memory.tensors["needed"])) <= room:
                return contents[:size].numpy(force=True).tobytes()

    def load(self, game: int, contents: bytes) -> None:
        """Copies from the host."""
        on_device = self._room_for_a_game(len(contents))
        on_device.copy_(torch.from_numpy(np.frombuffer(contents, np.uint8).copy()))
        self._start("load", game, game + 1)

    def render(self, size: int) -> Tensor:
        shape = self.memory.games, size, size, 3
        images = torch.zeros(shape, dtype=torch.uint8, device=self.processor.device)
        self.memory.launch.bytes, self.memory.launch.room = images.data_ptr(), size
        self._start("render", module="render")
        return images

    def resize(self, count: int) -> None:
        """Close the games from `count` on, or add some. Waits, and leaves the batch blank."""
        old = self.memory
        new = Memory(self.game, self.layout, self.processor, count, old.launch.first_id)
        self._start("close", count)
        new.tensors["awaits_seed"].fill_(True)
        new.take_over(old)
        self.memory = new
        self._start("init", old.games)
        self._total_metrics()
        self.processor.wait()

    def close(self) -> None:
        self._start("close")

    def take_failure(self) -> Failure | None:
        """The first failure that the device has got to, if any. Only then does this wait, and from
        then on kernels run again."""
        if not self._failure.status:
            return None
        self.processor.wait()
        failure = Failure.from_buffer_copy(self._failure)
        self._failure.status = 0
        self.memory.tensors["raised"].zero_()
        return failure

    def _write_batch(self, kernel: str) -> None:
        # Autograd then refuses a backward pass through the old values, instead of using the new.
        increment_version(self.memory.tensors["batch"])
        increment_version(self.memory.tensors["metrics"])
        self._start(kernel, rewards=self.memory.batch.reward.data_ptr())
        self._total_metrics()

    def _total_metrics(self) -> None:
        self._start("total_metrics", 0, 2 * len(self.game.description.metrics))

    def _point_at(self, actions: Sequence[Tensor | None]) -> None:
        answers = self.memory.launch.answers
        for number, values in enumerate(actions):
            found = () if values is None else (values.data_ptr(), *values.stride())
            answers[number] = Answer(*found)

    def _room_for_a_game(self, size: int) -> Tensor:
        """The bytes for the next save or load. A game may cast its own part to a structure, which a
        GPU needs aligned, and that part follows the random stream and a byte per player."""
        skipped = -(8 + self.game.description.players) % 16
        memory = torch.zeros(skipped + size, dtype=torch.uint8, device=self.processor.device)
        self.memory.launch.bytes, self.memory.launch.room = memory.data_ptr() + skipped, size
        return memory[skipped:]

    def _start(
        self,
        kernel: str,
        first: int = 0,
        end: int | None = None,
        *,
        rewards: int = 0,
        module: str = "play",
    ) -> None:
        launch = self.memory.launch
        launch.first, launch.end = first, self.memory.games if end is None else end
        launch.failure, launch.rewards = self._failure_address, rewards
        if launch.first >= launch.end:
            return
        if module not in self._modules:
            path = kernel_file(self.game, self.layout, module, self.processor.device.type)
            self._modules[module] = self.processor.load(path)
        self._modules[module](f"eg_kernel_{kernel}", launch)
