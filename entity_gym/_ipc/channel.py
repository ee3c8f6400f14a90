"""One end of a line between two processes. A message goes through shared memory, and a pipe says
when it is there."""

import pickle
from multiprocessing.connection import Connection
from typing import Any

from entity_gym._ipc.arena import Arena


class Channel:
    """The two ends must take turns, since they share one arena."""

    def __init__(self, pipe: Connection, arena_file: Connection | None) -> None:
        self.pipe = pipe
        #: Why shared memory ran out at either end, once it has.
        self.shortage: str | None = None
        self._arena = None if arena_file is None else Arena(arena_file)
        self._too_large = float("inf")

    def send(self, message: Any) -> None:
        self.pipe.send_bytes(self.prepare(message))

    def prepare(self, message: Any) -> bytes:
        """What to write to the pipe. Until that is done, the other end notices nothing."""
        try:
            pickled = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        except (pickle.PicklingError, AttributeError):
            import cloudpickle  # Slower, but it takes lambdas and local classes.

            pickled = cloudpickle.dumps(message)
        inline = None if self._share(pickled) else pickled
        return pickle.dumps((len(pickled), inline, self.shortage))

    def receive(self) -> Any:
        size, pickled, shortage = pickle.loads(self.pipe.recv_bytes())
        self.shortage = self.shortage or shortage
        if pickled is None and self._arena is not None:
            pickled = self._arena.for_reading(size)
        return pickle.loads(pickled)

    def close(self) -> None:
        self.pipe.close()
        if self._arena is not None:
            self._arena.close()

    def _share(self, data: bytes) -> bool:
        """Put the data into the arena, if there is one and it has room."""
        if self._arena is None or len(data) >= self._too_large:
            return False
        try:
            self._arena.for_writing(len(data))[: len(data)] = data
        except OSError as error:
            self.shortage, self._too_large = str(error), len(data) // 2
            return False
        return True
