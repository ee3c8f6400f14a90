"""Build episodes from frames, all at once or as a stream."""

import gc
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, fields
from itertools import repeat
from typing import Any

import numpy as np

from entity_gym._util import EmptyDict
from entity_gym.env import VecActionMask, VecObs
from entity_gym.env._internal import Flat
from entity_gym.ragged import RaggedBufferBool, RaggedBufferF32
from entity_gym.ragged._internal import Array, Floats, Ints
from entity_gym.serialization._format import VALUES
from entity_gym.serialization._load.frames import count_frames, join_and_clear, take_frames
from entity_gym.serialization._load.ledger import Ledger, Section
from entity_gym.serialization._load.splitting import Splitter

# How many episodes a stream builds at a time.
_STREAM_BLOCK = 256


@dataclass
class Episode:
    """The frames of one episode. Each buffer has one sequence per frame.

    :param steps: The number of frames. In a subsampled trace, the episode had more.
    :param logits: Shorter rows are padded with ``-inf``.
    :param total_reward: The sum of all its rewards, including those of frames that were not kept.
    :param complete: The trace shows its end.
    :param truncated: A limit cut it off.
    :param final: Its last observation, as a batch of one, if the trace has it.
    :param rewards: What each frame's actions paid; NaN where the trace does not say.
    :param step_numbers: Each frame's position in the episode.
    :param grids: Each map, as ``(steps, height, width, channels)``.
    :param values: The return that the agent predicted in each frame, or NaN. It may be ``None``
        if the agent predicted none.
    """

    number: int
    steps: int
    entities: dict[str, RaggedBufferF32]
    visible: dict[str, RaggedBufferBool]
    actions: dict[str, Any]
    masks: dict[str, VecActionMask]
    logprobs: dict[str, RaggedBufferF32]
    logits: dict[str, RaggedBufferF32]
    total_reward: float
    complete: bool = False
    truncated: bool = False
    final: VecObs | None = None
    rewards: Floats | None = field(default=None, compare=False)
    step_numbers: list[int] | None = None
    grids: dict[str, Array] = field(default_factory=dict, compare=False)
    values: Floats | None = field(default=None, compare=False)

    def __repr__(self) -> str:
        ending = "truncated" if self.truncated else "complete" if self.complete else "incomplete"
        return (
            f"<Episode {self.number}: {self.steps} steps, return {self.total_reward:g}, {ending}>"
        )


Episode.grids = EmptyDict("grids")  # type: ignore[assignment]


class Builder:
    """Builds the episodes of `ledger`. `frames` holds their frames, episode by episode."""

    def __init__(self, frames: Flat, finals: Flat | None, ledger: Ledger, copy: bool) -> None:
        self._ledger, self._frames = ledger, Splitter(frames, ledger.frame_count, copy)
        self._values = frames.get(VALUES)
        self._finals = None
        if finals is not None:
            self._finals = Splitter(finals, np.ones(count_frames(finals), np.int64), copy)
        with np.errstate(over="ignore"):
            self._rewards = ledger.rewards.astype(np.float32)

    def episodes(self, rows: Ints) -> list[Episode]:
        """The episodes in these rows of the ledger."""
        ledger, frames, ends = self._ledger, self._frames, self._ledger.final[rows]
        observed = frames.observed(rows)
        finals = iter(self._finals.batches(ends[ends >= 0]) if self._finals else ())
        columns: dict[str, Iterable[Any]] = {
            "number": ledger.number[rows].tolist(),
            "steps": ledger.frame_count[rows].tolist(),
            "entities": observed["features"],
            "visible": observed["visible"],
            "actions": frames.buffers("actions", rows),
            "masks": observed["action_masks"],
            "logprobs": frames.buffers("probs", rows),
            "logits": frames.buffers("logits", rows),
            "total_reward": ledger.total[rows].tolist(),
            "complete": ledger.complete[rows].tolist(),
            "truncated": ledger.truncated[rows].tolist(),
            "final": [next(finals) if end >= 0 else None for end in ends.tolist()],
            "rewards": frames.cut(self._rewards, rows),
            "step_numbers": map(np.ndarray.tolist, frames.cut(ledger.steps, rows)),
            "grids": observed["grids"],
            "values": repeat(None) if self._values is None else frames.cut(self._values, rows),
        }
        return list(map(Episode, *[columns[each.name] for each in fields(Episode)]))


def all_episodes(section: Section, wanted: Callable[[Ledger], Ledger]) -> list[Episode]:
    """The wanted episodes of `section`, a whole trace. They are views of shared arrays."""
    ledger = wanted(section.over)
    frames = take_frames(join_and_clear(section.frames), ledger.positions)
    finals = join_and_clear(section.finals) if section.finals else None
    builder = Builder(frames, finals, ledger, copy=False)
    # Building runs none of the caller's code and leaves no cycles. Python's cycle collector would
    # scan the growing list again and again, which doubles the time for short episodes.
    with ExitStack() as stack:
        if gc.isenabled():
            stack.callback(gc.enable)
            gc.disable()
        return builder.episodes(np.arange(len(ledger.number)))


def stream_episodes(
    sections: Iterable[Section], wanted: Callable[[Ledger], Ledger]
) -> Iterator[Episode]:
    """Yield each wanted episode as it ends, as a copy. Only running episodes stay in memory."""
    running: list[Flat] = []
    held = np.empty(0, np.int64)  # The positions of the frames in `running`.
    frames_seen = finals_seen = 0
    for added, finals, over in sections:
        new = sum(map(count_frames, added))
        held = np.concatenate([held, np.arange(frames_seen, frames_seen + new)])
        frames_seen += new
        added[:0], running = running, []
        pool, ledger = join_and_clear(added), wanted(over)
        ready = take_frames(pool, held.searchsorted(ledger.positions))
        kept = np.delete(np.arange(len(held)), held.searchsorted(over.positions))
        running, held = [take_frames(pool, kept)], held[kept]
        del pool
        ledger.final -= finals_seen
        finals_seen += sum(map(count_frames, finals))
        builder = Builder(ready, join_and_clear(finals) if finals else None, ledger, copy=True)
        rows = np.arange(len(ledger.number))
        for start in range(0, len(rows), _STREAM_BLOCK):
            yield from builder.episodes(rows[start : start + _STREAM_BLOCK])
