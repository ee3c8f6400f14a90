"""Write version 2. A thread compresses and writes, so neither delays a step."""

import threading
from contextlib import suppress
from time import monotonic
from typing import NamedTuple

from entity_gym.env._internal import Flat
from entity_gym.serialization._format import (
    RESULT,
    Header,
    KnownMaps,
    MapsRecord,
    encode_header,
    version2,
)
from entity_gym.serialization._record.output import Output

# A record is the unit of shuffling and of random access, so it must not grow large.
_FULL_RECORD_FRAMES = 4096
# Once a record is due, the next `add` seals it. If none comes, the thread seals it when overdue.
_DUE_SECONDS, _OVERDUE_SECONDS = 0.4, 0.6
_MOST_WAITING_RECORDS = 2
_RECHECK_SECONDS = 0.05


class _Sealed(NamedTuple):
    """A record that waits to be compressed and written."""

    body: bytes
    samples: int
    next_episode: int
    #: The maps that it is the first to refer to.
    maps: list[MapsRecord]

    def encode(self) -> bytes:
        records = [version2.encode_record(version2.MAPS, *each) for each in self.maps]
        own = version2.encode_record(version2.SAMPLES, self.body, self.samples, self.next_episode)
        return b"".join([*records, own])


class Version2Writer:
    """Collects samples in `_pending`, and seals them into records that a thread writes."""

    def __init__(self, output: Output, next_episode: int) -> None:
        self._output = output
        self._next_episode = next_episode
        # The caller takes `_lock` directly and never waits on `_changed`. `Condition` is written
        # in Python, so Ctrl-C inside it can leave the lock held and block the thread for ever.
        self._lock = threading.RLock()
        self._changed = threading.Condition(self._lock)
        self._progress = threading.Lock()  # The thread releases it after each record.
        self._pending: list[Flat] = []
        self._pending_bytes = self._pending_frames = 0
        self._pending_since = 0.0
        self._sealed: list[_Sealed] = []
        self._maps = KnownMaps()
        self._closing = False
        self._failure: BaseException | None = None
        self._reported = False
        self._thread = threading.Thread(target=self._run, name="trace writer", daemon=True)
        self._thread.start()

    @staticmethod
    def opening(header: Header) -> bytes:
        return version2.SIGNATURE + Version2Writer.continuation(header)

    @staticmethod
    def continuation(header: Header) -> bytes:
        return version2.encode_record(version2.HEADER, encode_header(header))

    def add(self, flat: Flat) -> None:
        size = version2.checked_size(flat)
        with self._lock:
            self.check()
            if not self._pending:
                self._pending_since = monotonic()
                self._pending_bytes = self._pending_frames = 0
                self._changed.notify_all()
            self._pending.append(flat)
            self._pending_bytes += size
            self._pending_frames += len(flat["episode"])
            if (
                self._pending_bytes >= version2.FULL_RECORD_BYTES
                or self._pending_frames >= _FULL_RECORD_FRAMES
                or monotonic() - self._pending_since >= _DUE_SECONDS
            ):
                self._seal()
        self._wait_for(_MOST_WAITING_RECORDS)

    def check(self) -> None:
        """Raise the error that stopped the thread, if there was one."""
        if self._failure is not None:
            self._reported = True
            raise self._failure

    def flush(self) -> None:
        with self._lock:
            self._seal()
        self._wait_for(0)

    def close(self) -> None:
        with self._lock:
            try:
                self._seal()
            finally:
                self._closing = True
                self._changed.notify_all()
        # The cycle collector may close a forgotten recorder from any thread.
        if threading.current_thread() is not self._thread:
            self._release_leaked_lock()
            self._thread.join()
            if not self._reported:
                self.check()

    def _wait_for(self, waiting: int) -> None:
        while len(self._sealed) > waiting and self._failure is None:
            self._release_leaked_lock()
            self._progress.acquire(timeout=_RECHECK_SECONDS)
        self.check()

    def _release_leaked_lock(self) -> None:
        """On Python 3.14, Ctrl-C can come after `with` has taken a lock and before its block has
        begun. The lock then stays held, and the thread would wait for it for ever."""
        with suppress(RuntimeError):
            while True:
                self._lock.release()

    def _seal(self) -> None:
        if not (flats := self._pending):
            return
        # The writer thread does not narrow dtypes: that releases the GIL many times, and each
        # time a busy program keeps the GIL for 5 ms.
        narrow = threading.current_thread() is not self._thread
        with_references, new_maps, maps = self._maps.store(flats)
        body = version2.encode_samples(with_references, narrow)
        for flat in flats:
            for numbers in (flat["episode"], flat.get(RESULT + "episode", flat["episode"])):
                if len(numbers):
                    after = min(numbers.item(numbers.argmax()) + 1, 2**63 - 1)
                    self._next_episode = max(self._next_episode, after)
        record = _Sealed(body, len(flats), self._next_episode, new_maps)
        # In one statement and last, so that Ctrl-C neither loses samples nor repeats them.
        self._sealed, self._pending, self._maps = [*self._sealed, record], [], maps
        self._changed.notify_all()

    def _run(self) -> None:
        try:
            try:
                while (record := self._next_record()) is not None:
                    self._output.write(record.encode())
                    with self._lock:
                        del self._sealed[0]
                    with suppress(RuntimeError):  # Nobody has waited since the last record.
                        self._progress.release()
                self._output.write(version2.encode_record(version2.END, b""))
            finally:
                self._output.close()
        except BaseException as error:
            self._failure = error

    def _next_record(self) -> _Sealed | None:
        with self._lock:
            while not self._sealed:
                left = self._pending_since + _OVERDUE_SECONDS - monotonic()
                if self._pending and (left <= 0 or self._closing):
                    self._seal()
                elif self._closing:
                    return None
                else:
                    self._changed.wait(left if self._pending else None)
            return self._sealed[0]
