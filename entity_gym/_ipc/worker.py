"""What a vectorizer needs from a worker, be it a process or a Ray actor."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, TypeVar

W = TypeVar("W", bound="Worker")


class WorkerLost(Exception):
    """The worker is gone or cannot be reached. The message says how, such as "was killed"."""


class Worker(ABC):
    """Answers one request at a time, by calling a handler that lives in the worker."""

    #: A request has been sent and its reply has not been taken.
    busy = False
    #: An exception such as Ctrl-C cut a message short, so the line is no longer in step.
    torn = False

    @abstractmethod
    def send(self, request: Any) -> None:
        """Never fails for a lost worker: that shows in `take_reply`."""

    @abstractmethod
    def take_reply(self) -> Any:
        """Call it once `wait` has named this worker. Raises WorkerLost."""

    @classmethod
    @abstractmethod
    def wait(cls: type[W], workers: Sequence[W], timeout: float | None, needs_all: bool) -> list[W]:
        """The workers that have replied or are lost, once there is one.

        :param needs_all: The caller will wait for all of them, so it may get them a little later.
        """

    @classmethod
    @abstractmethod
    def stop_all(cls: type[W], workers: Sequence[W], patience: float) -> None:
        """Let each close its handler, and kill those that take longer than `patience` seconds."""
