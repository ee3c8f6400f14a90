"""Record a function's work on a GPU once, and then replay it with a single call."""

from collections.abc import Callable
from typing import Generic, TypeVar

import torch

T = TypeVar("T")
# Ordinary calls, in which libraries choose their kernels and the optimizer makes its state.
_WARM_UP_CALLS = 2


class Replayed(Generic[T]):
    """A function as a CUDA graph. Each call overwrites the tensors that the last one gave.

    The function must queue the same work each time, never wait for the device, and keep all that
    lasts from call to call in tensors that it changes in place.
    """

    def __init__(self, function: Callable[[], T], generator: torch.Generator) -> None:
        self._function, self._generator, self._calls = function, generator, 0
        self._stream = torch.cuda.Stream(generator.device)  # type: ignore[no-untyped-call]

    def __call__(self) -> T:
        self._calls += 1
        with torch.cuda.device(self._generator.device):
            if self._calls <= _WARM_UP_CALLS:
                torch.cuda.synchronize()
                with torch.cuda.stream(self._stream):
                    result = self._function()
                torch.cuda.synchronize()
                return result
            if self._calls == _WARM_UP_CALLS + 1:
                self._graph = torch.cuda.CUDAGraph()
                self._graph.register_generator_state(self._generator)
                with torch.cuda.graph(self._graph, stream=self._stream):
                    self._result = self._function()
            self._graph.replay()
        return self._result
