"""Frames in ragged dicts, the form that enn-trainer trains from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from entity_gym._util import EmptyDict
from entity_gym.env._internal import visible_flags
from entity_gym.ragged import RaggedBufferBool, RaggedBufferF32, RaggedBufferI64
from entity_gym.ragged._internal import Array, empty_like, lengths_of, values_of, wrap_f32
from entity_gym.ragged_dict import RaggedActionDict, RaggedBatchDict
from entity_gym.serialization._format import Sample, unflatten_sample
from entity_gym.serialization._load.frames import join_and_clear, take_frames, widened
from entity_gym.serialization._load.ledger import Section


@dataclass
class MergedSamples:
    """Frames from many samples. Each buffer has one sequence per frame.

    :param logits: ``None`` until a sample has logits. Shorter rows are padded with ``-inf``.
    :param grids: Each map, as ``(frames, height, width, channels)``.
    """

    entities: RaggedBatchDict[np.float32]
    visible: RaggedBatchDict[np.bool_]
    actions: RaggedBatchDict[np.int64]
    logprobs: RaggedBatchDict[np.float32]
    masks: RaggedActionDict
    logits: RaggedBatchDict[np.float32] | None
    frames: int
    grids: dict[str, Array] = field(default_factory=dict, compare=False)

    @classmethod
    def empty(cls) -> "MergedSamples":
        """No frames."""
        return cls(
            RaggedBatchDict(RaggedBufferF32),
            RaggedBatchDict(RaggedBufferBool),
            RaggedBatchDict(RaggedBufferI64),
            RaggedBatchDict(RaggedBufferF32),
            RaggedActionDict(),
            None,
            0,
        )

    def push_sample(self, sample: Sample) -> None:
        """Append a copy of the sample's frames."""
        added = len(sample.episode)
        visible = visible_flags(sample.obs.features)
        visible.update(sample.obs.visible)
        self.entities.extend(sample.obs.features)
        self.visible.extend(visible)
        self.masks.extend(sample.obs.action_masks)
        if self.logits is None and sample.logits is not None:
            self.logits = RaggedBatchDict(RaggedBufferF32)
        self._append(self.actions, sample.actions, added)
        self._append(self.logprobs, sample.probs or {}, added)
        if self.logits is not None:
            self._append(self.logits, _same_widths(self.logits.buffers, sample.logits or {}), added)
        for name, cells in sample.obs.grids.items():
            self.grids[name] = np.concatenate([self.grids.get(name, cells[:0]), cells])
        self.frames += added

    def _append(self, into: RaggedBatchDict[Any], new: Mapping[str, Any], added: int) -> None:
        """Like `into.extend(new)`, but a buffer that either side lacks gets empty sequences."""
        for name in new:
            if name not in into.buffers:
                into.buffers[name] = empty_like(new[name], self.frames)
        for name, buffer in into.buffers.items():
            buffer.extend(new[name] if name in new else empty_like(buffer, added))


MergedSamples.grids = EmptyDict("grids")  # type: ignore[assignment]


def _same_widths(old: dict[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    """Pad each action's logits to one width: in place in `old`, and in a returned copy of `new`."""
    new = dict(new)
    for name in old.keys() & new.keys():
        width = max(old[name].size2(), new[name].size2())
        for side in (old, new):
            if side[name].size2() < width:
                side[name] = wrap_f32(widened(values_of(side[name]), width), lengths_of(side[name]))
    return new


def split_episodes(
    section: Section, test_frac: float, seed: int
) -> tuple[MergedSamples, MergedSamples]:
    """Split `section`, a whole trace, into `(train, test)` by whole episodes chosen at random."""
    frames, ledger = join_and_clear(section.frames), section.over
    order = np.random.default_rng(seed).permutation(np.flatnonzero(ledger.frame_count))
    sizes = np.concatenate([[0], ledger.frame_count[order].cumsum()])
    in_test = int(abs(sizes - test_frac * sizes[-1]).argmin())
    if 0 < test_frac < 1 and len(order) > 1:
        in_test = min(max(in_test, 1), len(order) - 1)
    train, test = MergedSamples.empty(), MergedSamples.empty()
    for side, chosen in ((train, order[in_test:]), (test, order[:in_test])):
        if len(chosen):
            side.push_sample(
                unflatten_sample(take_frames(frames, ledger[np.sort(chosen)].positions))
            )
    return train, test
