"""What a vectorizer needs from a worker, be it a process or a Ray actor."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

from entity_gym._ipc.packing import Arrays

#: Lives in the worker and answers each request. It also has `close()`.
Handler: TypeAlias = Callable[[Any, Arrays], tuple[Any, Arrays]]
W = TypeVar("W", bound="Worker")


class WorkerLost(Exception):
    """The worker is gone or cannot be reached. The message says how, such as "was killed"."""


class Worker(ABC):
    """Has at most one request to answer at a time."""

    #: A request has been posted and its reply has not been taken.
    busy = False
    #: An exception such as Ctrl-C cut a message short, so the line is no longer in step.
    torn = False

    @abstractmethod
    def post(self, message: Any, arrays: Arrays) -> None:
        """Never fails for a lost worker: that shows in `take_reply`."""

    @abstractmethod
    def take_reply(self) -> tuple[Any, Arrays]:
        """Call it once `wait` has named this worker. Raises WorkerLost."""

    @classmethod
    @abstractmethod
    def wait(cls: type[W], workers: Sequence[W], timeout: float | None) -> list[W]:
        """The workers that have replied or are lost, as soon as there is one."""

    @classmethod
    @abstractmethod
    def stop_all(cls: type[W], workers: Sequence[W], patience: float) -> None:
        """Let each close its handler, and kill those that take longer than `patience` seconds."""
