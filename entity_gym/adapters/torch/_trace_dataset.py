"""A trace as a dataset for torch's `DataLoader`."""

import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import IterableDataset, get_worker_info

from entity_gym._util import at_least
from entity_gym.adapters.torch._tensors import (
    Device,
    Packed,
    PackedTensors,
    moved,
    packed,
    packed_tensors,
)
from entity_gym.env._internal import Flat
from entity_gym.serialization import Sample, Trace
from entity_gym.serialization._internal import Chunks, FrameChoice, episode_filter, minibatches


class SampleTensors(NamedTuple):
    """The fields of a :class:`~entity_gym.serialization.Sample`, by frame or by action.

    ``logprobs`` and ``logits`` are empty if the agent gave none.
    """

    obs: PackedTensors
    actions: dict[str, Packed]
    logprobs: dict[str, Packed]
    logits: dict[str, Packed]
    step: Tensor
    episode: Tensor

    def to(self, device: Device, non_blocking: bool = False) -> "SampleTensors":
        """The same tensors on ``device``."""
        return SampleTensors(*moved(self, device, non_blocking))


class TraceDataset(IterableDataset[Any]):
    """The frames of a trace, each once per pass, in minibatches. The file is streamed.

    Use it with ``DataLoader(dataset, batch_size=None)``. Workers share out the file's records, and
    the last minibatch of each may be smaller.

    :param trace: A trace or its path.
    :param shuffle: Mix the frames anew on each pass, in an order that follows torch's seed.
    :param transform: Turns each minibatch, a ``Sample``, into what the dataset yields. It runs in
        the worker. By default the result is :class:`SampleTensors`.

    The other parameters are those of :meth:`~entity_gym.serialization.Trace.batches`.
    """

    def __init__(
        self,
        trace: Trace | str | os.PathLike[str],
        batch_size: int,
        shuffle: bool = True,
        *,
        transform: Callable[[Sample], Any] | None = None,
        min_return: float | None = None,
        max_return: float | None = None,
        buffer_size: int = 32768,
    ) -> None:
        self._sizes = at_least(1, "batch_size", batch_size), at_least(1, "buffer_size", buffer_size)
        #: The trace, which has the spaces.
        self.trace = trace if isinstance(trace, Trace) else Trace.load(trace)
        self._shuffle, self._transform = shuffle, transform or _sample_tensors
        filtered = min_return is not None or max_return is not None
        self._chunks = self.trace._chunks(progress_bar=False, needs_endings=filtered)
        self._choice = None
        if filtered:
            wanted = episode_filter(False, min_return, max_return)
            self._choice = FrameChoice(self._chunks, self.trace.subsample, wanted)

    def __iter__(self) -> Iterator[Any]:
        worker = get_worker_info()
        first, stride = (0, 1) if worker is None else (worker.id, worker.num_workers)
        share = _Share(self._chunks, range(first, len(self._chunks), stride))
        # DataLoader seeds torch differently in each worker and on each pass.
        rng = np.random.default_rng(int(torch.randint(2**62, ()))) if self._shuffle else None
        samples = minibatches(cast(Chunks, share), self._choice, *self._sizes, rng)
        return map(self._transform, samples)


class _Share:
    """One worker's share of the chunks. They keep the numbers that they have in the whole trace."""

    def __init__(self, chunks: Chunks, numbers: range) -> None:
        self._chunks, self._numbers = chunks, numbers
        self.blaming = chunks.blaming

    def __len__(self) -> int:
        return len(self._numbers)

    def read(self, task: str, order: Iterable[int] | None) -> Iterator[tuple[int, list[Flat]]]:
        numbers = self._numbers if order is None else map(self._numbers.__getitem__, order)
        return self._chunks.read(task, numbers)


def _sample_tensors(sample: Sample) -> SampleTensors:
    return SampleTensors(
        packed_tensors(sample.obs),
        packed(sample.actions, None),
        packed(sample.probs, None),
        packed(sample.logits or {}, None),
        torch.tensor(sample.step, dtype=torch.int64),
        torch.tensor(sample.episode, dtype=torch.int64),
    )
