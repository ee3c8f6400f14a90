"""Build episodes from frames, all at once or as a stream."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from entity_gym.env import VecActionMask, VecObs
from entity_gym.env._internal import Flat
from entity_gym.ragged import RaggedBufferBool, RaggedBufferF32
from entity_gym.ragged._internal import Floats
from entity_gym.serialization._load.frames import count_frames, join_and_clear, take_frames
from entity_gym.serialization._load.ledger import Ledger, Section
from entity_gym.serialization._load.splitting import Splitter

# Wrapping a short episode's few rows in buffers takes far longer than reading and sorting them.
# So `Trace.episodes` leaves these fields until one is used, and then builds a block of episodes.
_DEFERRED = (
    *("entities", "visible", "masks", "actions", "logprobs", "logits"),
    *("rewards", "step_numbers", "final"),
)
_BLOCK_EPISODES = 256


@dataclass
class Episode:
    """The frames of one episode. Each buffer has one sequence per frame.

    :param steps: The number of frames. In a subsampled trace, the episode had more.
    :param logits: Padded with ``-inf`` where their number varies.
    :param total_reward: The sum of all its rewards, including those of frames that were not kept.
    :param complete: The trace shows its end.
    :param truncated: A limit cut it off.
    :param final: Its last observation, as a batch of one, if the trace has it.
    :param rewards: What each frame's actions paid; NaN where the trace does not say.
    :param step_numbers: Each frame's position in the episode.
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

    def __getstate__(self) -> dict[str, Any]:
        # Without the table that a loaded episode's fields are cut from.
        built = {name: getattr(self, name) for name in _DEFERRED}
        return {k: v for k, v in vars(self).items() if k not in ("_table", "_row")} | built

    def __repr__(self) -> str:
        ending = "truncated" if self.truncated else "complete" if self.complete else "incomplete"
        return (
            f"<Episode {self.number}: {self.steps} steps, return {self.total_reward:g}, {ending}>"
        )


class _Table:
    """The frames of many episodes, each episode's in turn."""

    def __init__(self, frames: Flat, finals: Flat | None, ledger: Ledger, copy: bool) -> None:
        self._ledger, self._frames = ledger, Splitter(frames, ledger.frames, copy)
        self._finals = None
        if finals is not None:
            self._finals = Splitter(finals, np.ones(count_frames(finals), np.int64), copy)
        with np.errstate(over="ignore"):
            self._rewards = ledger.rewards.astype(np.float32)
        self._blocks: dict[int, list[tuple[Any, ...]]] = {}

    def episodes(self) -> Iterator[Episode]:
        """Their deferred fields are not set."""
        ledger, new = self._ledger, object.__new__
        columns = ledger.number, ledger.frames, ledger.total, ledger.complete, ledger.truncated
        rows = zip(range(len(ledger.number)), *[c.tolist() for c in columns], strict=True)
        for row, number, steps, total, complete, truncated in rows:
            episode: Any = new(Episode)
            episode.number = number
            episode.steps = steps
            episode.total_reward = total
            episode.complete = complete
            episode.truncated = truncated
            episode._table = self
            episode._row = row
            yield episode

    def contents(self, row: int, in_order: bool = False) -> tuple[Any, ...]:
        """The values of an episode's deferred fields. `in_order` forgets the earlier blocks."""
        block, place = divmod(row, _BLOCK_EPISODES)
        if block not in self._blocks:
            if in_order:
                self._blocks.clear()
            self._blocks[block] = self._build(row - place)
        return self._blocks[block][place]

    def _build(self, first: int) -> list[tuple[Any, ...]]:
        rows = np.arange(first, min(first + _BLOCK_EPISODES, len(self._ledger.number)))
        frames, ends = self._frames, self._ledger.final[rows]
        finals = iter(self._finals.batches(ends[ends >= 0]) if self._finals else ())
        columns = zip(
            *frames.scenes(rows),
            *(frames.field(name, rows) for name in ("actions", "probs", "logits")),
            frames.cut(self._rewards, rows),
            [steps.tolist() for steps in frames.cut(self._ledger.steps, rows)],
            [next(finals) if end >= 0 else None for end in ends.tolist()],
            strict=True,
        )
        return list(columns)


class _Deferred:
    """A field of a loaded episode. A value that is set on the episode hides this."""

    def __init__(self, index: int) -> None:
        self._index = index

    def __get__(self, episode: Any, owner: type) -> Any:
        return self if episode is None else episode._table.contents(episode._row)[self._index]


for _index, _name in enumerate(_DEFERRED):
    setattr(Episode, _name, _Deferred(_index))


def all_episodes(section: Section, wanted: Callable[[Ledger], Ledger]) -> list[Episode]:
    """`section` is a whole trace. Its episodes share their memory."""
    ledger = wanted(section.over)
    frames = take_frames(join_and_clear(section.frames), ledger.positions)
    finals = join_and_clear(section.finals) if section.finals else None
    return list(_Table(frames, finals, ledger, copy=False).episodes())


def stream_episodes(
    sections: Iterable[Section], wanted: Callable[[Ledger], Ledger]
) -> Iterator[Episode]:
    """Holds the frames of running episodes. Each episode that it gives has memory of its own."""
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
        table = _Table(ready, join_and_clear(finals) if finals else None, ledger, copy=True)
        for row, episode in enumerate(table.episodes()):
            attributes = vars(episode)
            del attributes["_table"], attributes["_row"]
            attributes.update(zip(_DEFERRED, table.contents(row, in_order=True), strict=True))
            yield episode
