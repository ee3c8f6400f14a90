"""What runs the kernels: an NVIDIA GPU, or a loop on the CPU."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

import torch

from entity_gym._util import needs_extra
from entity_gym.device._launch import Launch
from entity_gym.errors import DeviceError, InvalidArgument

#: Starts the kernel of a name, with a thread for each game from `launch.first` to `launch.end`.
Module = Callable[[str, Launch], None]

# Never freed: a kernel may still be running when its games are collected, and torch, which does not
# know of that kernel, would hand the memory to someone else.
_mailboxes: list[torch.Tensor] = []


class Processor(Protocol):
    device: torch.device
    #: All the memory that it has, in bytes.
    memory: int

    def load(self, path: Path) -> Module: ...

    def mailbox(self, size: int) -> tuple[torch.Tensor, int]:
        """Zeroed bytes on the host that a kernel can write to, and their address for a kernel."""

    def wait(self) -> None:
        """Return when every kernel that was started has ended."""


def parse_device(device: torch.device | str) -> torch.device:
    try:
        if (parsed := torch.device(device)).type in ("cpu", "cuda"):
            return parsed
    except (RuntimeError, TypeError):
        pass
    raise InvalidArgument(f'device must be "cuda", such as "cuda:1", or "cpu", got {device!r}')


def processor_for(device: torch.device | str) -> Processor:
    parsed = parse_device(device)
    return Loop() if parsed.type == "cpu" else Gpu(parsed.index)


class Loop:
    device = torch.device("cpu")

    def __init__(self) -> None:
        self.memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")

    def load(self, path: Path) -> Module:
        library = ctypes.CDLL(str(path))
        return lambda name, launch: getattr(library, name)(ctypes.byref(launch))

    def mailbox(self, size: int) -> tuple[torch.Tensor, int]:
        memory = torch.zeros(size, dtype=torch.uint8, device="cpu")
        return memory, memory.data_ptr()

    def wait(self) -> None:
        """A loop has ended when its call returns."""


class Gpu:
    """Runs kernels on torch's current stream."""

    def __init__(self, index: int | None) -> None:
        with needs_extra("cuda", "A game on a GPU"):
            from entity_gym.device._driver import Context, require_gpu
        require_gpu(index or 0)
        if not torch.cuda.is_available():
            raise DeviceError(
                f"there is a GPU, but torch {torch.__version__} cannot use it; install a build of "
                "torch for a version of CUDA that the driver supports"
            )
        self.device = torch.device("cuda", torch.cuda.current_device() if index is None else index)
        self.memory = torch.cuda.get_device_properties(self.device).total_memory
        self._context = Context(self.device.index)

    def load(self, path: Path) -> Module:
        kernels = self._context.load(path)

        def start(name: str, launch: Launch) -> None:
            stream = torch.cuda.current_stream(self.device).cuda_stream
            self._context.launch(kernels[name], launch, stream)

        return start

    def mailbox(self, size: int) -> tuple[torch.Tensor, int]:
        memory = torch.zeros(size, dtype=torch.uint8, device="cpu", pin_memory=True)
        _mailboxes.append(memory)
        return memory, self._context.device_address(memory.data_ptr())

    def wait(self) -> None:
        torch.cuda.synchronize(self.device)
