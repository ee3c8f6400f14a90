"""One end of a line between two processes. A message goes through shared memory, and its size
through a pipe. A size of 0 means that the message itself follows in the pipe."""

import os
import pickle
from multiprocessing.connection import Connection
from typing import Any

from entity_gym._ipc.arena import Arena

_SIZE_BYTES = 8


class Channel:
    """The two ends must take turns, since they share one arena."""

    def __init__(
        self, incoming: Connection, outgoing: Connection, arena_file: Connection | None
    ) -> None:
        self.incoming, self.outgoing = incoming, outgoing
        #: Why shared memory ran out at either end, once it has.
        self.shortage: str | None = None
        self._arena = None if arena_file is None else Arena(arena_file)
        self._too_large = float("inf")

    def send(self, message: Any) -> None:
        self.announce(*self.prepare(message))

    def prepare(self, message: Any) -> tuple[int, bytes | None]:
        """The arguments of `announce`. Until that is called, the other end notices nothing."""
        try:
            pickled = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        except (pickle.PicklingError, AttributeError):
            import cloudpickle  # Slower, but it takes lambdas and local classes.

            pickled = cloudpickle.dumps(message)
        if self._arena is not None and len(pickled) < self._too_large:
            try:
                self._arena.write(pickled)
                return len(pickled), None
            except OSError as error:
                self.shortage, self._too_large = str(error), len(pickled) // 2
        return 0, pickled

    def announce(self, shared_size: int, unshared: bytes | None) -> None:
        if self._arena is not None:
            os.write(self.outgoing.fileno(), shared_size.to_bytes(_SIZE_BYTES, "little"))
        if unshared is not None:
            self.outgoing.send((unshared, self.shortage))

    def receive(self) -> Any:
        """Raises EOFError if the other end is closed."""
        if self._arena is not None:
            shared_size = int.from_bytes(os.read(self.incoming.fileno(), _SIZE_BYTES), "little")
            if shared_size:
                return pickle.loads(self._arena.for_reading(shared_size))
        pickled, shortage = self.incoming.recv()
        self.shortage = self.shortage or shortage
        return pickle.loads(pickled)

    def close(self) -> None:
        self.outgoing.close()
        self.incoming.close()
        if self._arena is not None:
            self._arena.close()
