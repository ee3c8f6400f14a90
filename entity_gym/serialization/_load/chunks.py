"""The samples of a trace, in chunks: consecutive samples that are read together."""

import operator
import os
from bisect import bisect_right
from collections.abc import Iterable, Iterator, MutableSequence, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, overload

from entity_gym.env._internal import Flat
from entity_gym.serialization._format import Sample, checked_sample, flatten_sample
from entity_gym.serialization._load.progress_bars import progress
from entity_gym.serialization._load.reader import Reader

_CHUNK_FRAMES = 4096


class StoredSamples(MutableSequence[Sample]):
    """The samples of a file. Each access decodes a new `Sample`.

    Code for 0.1.10 may edit the sequence as a list. The first edit reads all samples into memory.
    """

    def __init__(self, reader: Reader, in_memory: list[Sample] | None = None) -> None:
        self._reader, self._in_memory = reader, in_memory
        self._last_read: tuple[int, list[Flat]] = -1, []

    def __len__(self) -> int:
        return self._reader.starts[-1] if self._in_memory is None else len(self._in_memory)

    @overload
    def __getitem__(self, index: int) -> Sample: ...

    @overload
    def __getitem__(self, index: slice) -> list[Sample]: ...

    def __getitem__(self, index: int | slice) -> Sample | list[Sample]:
        if self._in_memory is not None:
            return self._in_memory[index]
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"there is no sample {index}; the trace has {len(self)}")
        index %= len(self)
        chunk = bisect_right(self._reader.starts, index) - 1
        cached, flats = self._last_read
        if cached != chunk:
            flats = self._reader.read(chunk)
            self._last_read = chunk, flats
        with self._reader.blaming(chunk):
            return checked_sample(flats[index - self._reader.starts[chunk]])

    def __setitem__(self, index: Any, value: Any) -> None:
        self._as_list()[index] = value

    def __delitem__(self, index: int | slice) -> None:
        del self._as_list()[index]

    def insert(self, index: int, value: Sample) -> None:
        self._as_list().insert(index, value)

    def clear(self) -> None:
        self._in_memory = []

    def sort(self, *, key: Any = None, reverse: bool = False) -> None:
        self._as_list().sort(key=key, reverse=reverse)

    def copy(self) -> list[Sample]:
        return list(self)

    def _as_list(self) -> list[Sample]:
        if self._in_memory is None:
            self._in_memory = list(self)
        return self._in_memory

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, list | StoredSamples):
            return NotImplemented
        return len(self) == len(other) and all(map(operator.eq, self, other))

    def __add__(self, other: Iterable[Sample]) -> list[Sample]:
        return [*self, *other]

    def __radd__(self, other: Iterable[Sample]) -> list[Sample]:
        return [*other, *self]

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredSamples, (self._reader, None if self._in_memory is None else self.copy())

    def __repr__(self) -> str:
        return f"<{len(self)} samples in {self._reader.source.name}>"


def file_status(samples: Sequence[Sample]) -> os.stat_result | None:
    """Tells the file that the samples come from, if any, under whatever name."""
    return samples._reader.source.status if isinstance(samples, StoredSamples) else None


class _ListReader:
    """Offers samples that are in memory the way that a `Reader` does."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        self._samples = samples
        self.starts, frames = [0], 0
        for stop, sample in enumerate(samples, 1):
            frames += len(sample.episode)
            if frames >= _CHUNK_FRAMES or stop == len(samples):
                self.starts.append(stop)
                frames = 0

    def read(self, chunk: int) -> list[Flat]:
        return [flatten_sample(self._samples[i]) for i in range(*self.starts[chunk : chunk + 2])]

    def first_chunk_with(self, episode: int) -> int:
        return 0

    def blaming(self, chunk: int) -> AbstractContextManager[None]:
        return nullcontext()


class Chunks:
    """Reads samples chunk by chunk, whether they are in a file or in memory."""

    def __init__(self, samples: Sequence[Sample], progress_bar: bool) -> None:
        self._reader: Reader | _ListReader
        if isinstance(samples, StoredSamples) and samples._in_memory is None:
            self._reader = samples._reader
        else:
            self._reader = _ListReader(samples)
        self._progress_bar = progress_bar
        self.blaming = self._reader.blaming
        self.first_chunk_with = self._reader.first_chunk_with

    def __len__(self) -> int:
        return len(self._reader.starts) - 1

    def read(
        self, task: str, order: Iterable[int] | None = None
    ) -> Iterator[tuple[int, list[Flat]]]:
        """The number of each chunk, and its samples, unchecked."""
        starts = self._reader.starts
        with progress(self._progress_bar, task, starts[-1], " samples") as bar:
            for chunk in range(len(self)) if order is None else order:
                yield chunk, self._reader.read(chunk)
                bar.update(starts[chunk + 1] - starts[chunk])
