"""Wall-clock timing of nested spans."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter

from entity_gym.errors import InvalidState

__all__ = ["Tracer"]


class _UnbalancedSpan(InvalidState, AssertionError):
    """Also an AssertionError, which is what programs for 0.1.10 catch."""


class Tracer:
    """Adds up the time spent in named, nested spans.

    :param cuda: Wait for the GPU at the end of each span, if PyTorch is using one.
    """

    def __init__(self, cuda: bool = True) -> None:
        self.cuda = cuda
        self.callstack: list[str] = []
        self.start_time: list[float] = []
        self.total_time: defaultdict[str, float] = defaultdict(float)
        self._time_in_children: defaultdict[str, float] = defaultdict(float)

    @property
    def stack(self) -> str:
        """The dotted path of the open spans."""
        return ".".join(self.callstack)

    def start(self, name: str) -> None:
        """Open a span inside the current one."""
        self.callstack.append(name)
        self.start_time.append(perf_counter())

    def end(self, name: str) -> None:
        """Close the innermost span, which must be ``name``."""
        if self.callstack[-1:] != [name]:
            raise _UnbalancedSpan(f'cannot end span "{name}": the open spans are "{self.stack}"')
        if self.cuda:
            _wait_for_gpu()
        elapsed = perf_counter() - self.start_time.pop()
        self.total_time[self.stack] += elapsed
        self.callstack.pop()
        self._time_in_children[self.stack] += elapsed

    @contextmanager
    def span(self, name: str) -> Iterator[None]:
        """Time a ``with`` block. An exception closes the span and those left open inside it."""
        depth = len(self.callstack) + 1
        self.start(name)
        try:
            yield
        except BaseException:
            while len(self.callstack) >= depth:
                self.end(self.callstack[-1])
            raise
        self.end(name)

    def finish(self) -> dict[str, float]:
        """Return and clear the seconds per path ``a.b``, and per ``a.b[self]`` without children."""
        if self.callstack:
            raise _UnbalancedSpan(f'cannot finish while spans are open: "{self.stack}"')
        seconds = dict(self.total_time)
        for path, total in self.total_time.items():
            seconds[f"{path}[self]"] = total - self._time_in_children[path]
        self.total_time.clear()
        self._time_in_children.clear()
        return seconds


def _wait_for_gpu() -> None:
    # A program that has not imported torch has no GPU work to wait for.
    torch = sys.modules.get("torch")
    if torch is not None and torch.cuda.is_available():
        torch.cuda.synchronize()
