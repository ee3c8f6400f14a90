"""Cut a trace into minibatches without holding it in memory."""

from collections.abc import Callable, Iterator

import numpy as np

from entity_gym.env._internal import Flat
from entity_gym.ragged._internal import Ints
from entity_gym.serialization._format import Sample, unflatten_sample
from entity_gym.serialization._load.chunks import Chunks
from entity_gym.serialization._load.frames import count_frames, join_and_clear, take_frames
from entity_gym.serialization._load.ledger import Ledger, checked_frames, follow_episodes


class FrameChoice:
    """The frames of the wanted episodes, found in one pass and kept as a bit each."""

    def __init__(self, chunks: Chunks, subsample: int, wanted: Callable[[Ledger], Ledger]) -> None:
        self._bits = bytearray()
        self._starts = [0]
        for parts, _, over in follow_episodes(chunks, subsample, "Finding episodes"):
            for frames in parts:
                self._starts.append(self._starts[-1] + count_frames(frames))
            self._bits += bytes(self._starts[-1] // 8 + 1 - len(self._bits))
            positions = wanted(over).positions
            bits = (1 << (positions & 7)).astype(np.uint8)
            np.bitwise_or.at(np.frombuffer(self._bits, np.uint8), positions >> 3, bits)

    def rows_in(self, chunk: int) -> Ints:
        positions = np.arange(self._starts[chunk], self._starts[chunk + 1])
        bits = np.frombuffer(self._bits, np.uint8)
        return np.flatnonzero(bits[positions >> 3] >> (positions & 7) & 1)


def minibatches(
    chunks: Chunks,
    choice: FrameChoice | None,
    batch_size: int,
    buffer_size: int,
    rng: "np.random.Generator | None",
) -> Iterator[Sample]:
    """Yield each frame in `choice` (or all) once. With `rng`, shuffle chunks and pooled frames."""
    order = None if rng is None else map(int, rng.permutation(len(chunks)))
    kept = 0 if rng is None else buffer_size // 2
    pool: list[Flat] = []
    size = 0

    def draw(count: int) -> Iterator[Sample]:
        frames = join_and_clear(pool)
        rows = np.arange(size) if rng is None else rng.permutation(size)
        for start in range(0, count, batch_size):
            yield unflatten_sample(take_frames(frames, rows[start : start + batch_size]))
        pool.append(take_frames(frames, rows[count:]))

    for chunk, flats in chunks.read("Reading batches", order):
        with chunks.blaming(chunk):
            pool.append(checked_frames(flats))
        if choice is not None:
            pool[-1] = take_frames(pool[-1], choice.rows_in(chunk))
        if not count_frames(pool[-1]):
            pool.pop()
            continue
        size += count_frames(pool[-1])
        if size >= kept + max(kept, batch_size):
            count = (size - kept) // batch_size * batch_size
            yield from draw(count)
            size -= count
    if size:
        yield from draw(size)
