"""One end of a line between two processes: messages go by pipe, their arrays by shared memory."""

import pickle
from multiprocessing.connection import Connection
from typing import Any

from entity_gym._ipc import packing
from entity_gym._ipc.arena import Arena


class Channel:
    """The two ends must take turns, since they share one arena."""

    def __init__(self, pipe: Connection, arena_file: Connection | None) -> None:
        self.pipe = pipe
        #: Why shared memory ran out at either end, once it has.
        self.shortage: str | None = None
        self._arena = None if arena_file is None else Arena(arena_file)
        self._too_large = float("inf")

    def send(self, message: Any, arrays: packing.Arrays) -> None:
        self.pipe.send_bytes(self.prepare(message, arrays))

    def prepare(self, message: Any, arrays: packing.Arrays) -> bytes:
        """What to write to the pipe. Until that is done, the other end notices nothing."""
        layout, size = packing.plan(arrays)
        shared = self._room_for(size)
        inline = bytearray(size) if shared is None else None
        packing.write(arrays, layout, inline if shared is None else shared)
        header = message, layout, size, inline, self.shortage
        try:
            return pickle.dumps(header, pickle.HIGHEST_PROTOCOL)
        except (pickle.PicklingError, AttributeError):
            import cloudpickle  # Slower, but it takes lambdas and local classes.

            return bytes(cloudpickle.dumps(header))

    def receive(self) -> tuple[Any, packing.Arrays]:
        """The arrays are the caller's own."""
        message, layout, size, memory, shortage = pickle.loads(self.pipe.recv_bytes())
        self.shortage = self.shortage or shortage
        if memory is None and self._arena is not None:
            memory = self._arena.copy(size)
        return message, packing.unpack(layout, memory)

    def close(self) -> None:
        self.pipe.close()
        if self._arena is not None:
            self._arena.close()

    def _room_for(self, size: int) -> Any:
        if self._arena is None or size >= self._too_large:
            return None
        try:
            return self._arena.for_writing(size)
        except OSError as error:
            self.shortage, self._too_large = str(error), size // 2
            return None
