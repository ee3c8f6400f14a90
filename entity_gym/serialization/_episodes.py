"""Build episodes from frames, all at once or as a stream."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate, chain, pairwise, repeat
from typing import Any

import numpy as np

from entity_gym.env import VecActionMask, VecObs
from entity_gym.env._flat import _MASK_FIELDS, _MASK_KINDS, _PER_SLOT, Flat
from entity_gym.env._vec_obs import visible_flags
from entity_gym.ragged import RaggedBufferBool, RaggedBufferF32
from entity_gym.ragged._arrays import Floats, Ints
from entity_gym.ragged._backend import _WRAP_BY_DTYPE
from entity_gym.serialization._frames import count_frames, join_frames, take_frames
from entity_gym.serialization._ledger import Stretch, Tally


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

    def __repr__(self) -> str:
        ending = "truncated" if self.truncated else "complete" if self.complete else "incomplete"
        return (
            f"<Episode {self.number}: {self.steps} steps, return {self.total_reward:g}, {ending}>"
        )


class _Splitter:
    """Cuts frames into runs, a column at a time.

    :param copy: Give each run rows of its own, so that keeping one does not keep all.
    """

    def __init__(self, frames: Flat, sizes: Iterable[int], copy: bool) -> None:
        self._frames, self._copy = frames, copy
        self.edges = [0, *accumulate(sizes)]

    def _buffers(self, field: str, name: str) -> Iterable[Any]:
        values = self._frames.get(f"{field}/{name}")
        if values is None:
            return repeat(None)
        lengths = self._frames[f"{field}.lengths/{name}"]
        row_edges = np.concatenate([[0], lengths.cumsum()])[self.edges].tolist()
        rows, counts = self.cut(values, row_edges), self.cut(lengths, self.edges)
        return map(_WRAP_BY_DTYPE[values.dtype], rows, counts)

    def cut(self, array: Any, edges: list[int]) -> Iterable[Any]:
        if self._copy:
            return (array[start:stop].copy() for start, stop in pairwise(edges))
        return (array[start:stop] for start, stop in pairwise(edges))

    def _by_name(self, columns: dict[str, Iterable[Any]]) -> list[dict[str, Any]]:
        dicts: list[dict[str, Any]] = [{} for _ in self.edges[1:]]
        for name, column in columns.items():
            for each, value in zip(dicts, column, strict=True):
                each[name] = value
        return dicts

    def field(self, field: str) -> list[dict[str, Any]]:
        names = [key.partition("/")[2] for key in self._frames if key.startswith(f"{field}/")]
        return self._by_name({name: self._buffers(field, name) for name in names})

    def masks(self) -> list[dict[str, Any]]:
        columns: dict[str, Iterable[Any]] = {}
        for key in self._frames:
            field, _, name = key.partition("/")
            kind, _, role = field.partition(".")
            if role == "actors":
                parts = [self._buffers(f"{kind}.{part}", name) for part in _MASK_FIELDS[kind]]
                columns[name] = map(_MASK_KINDS[kind], *parts)
        return self._by_name(columns)

    def scenes(self) -> tuple[list[Any], list[Any], list[Any]]:
        features = self.field("features")
        visible = list(map(visible_flags, features))
        for flags, given in zip(visible, self.field("visible"), strict=True):
            flags.update(given)
        return features, visible, self.masks()


def split_finals(frames: Flat) -> list[VecObs]:
    splitter = _Splitter(frames, repeat(1, count_frames(frames)), copy=True)
    reward, done, truncated, env_ids = (splitter.cut(frames[k], splitter.edges) for k in _PER_SLOT)
    metrics: Iterable[Any] = iter(dict, None)
    scenes = splitter.scenes()
    return list(map(VecObs, *scenes, reward, done, metrics, truncated, repeat(None), env_ids))


def positions_of(tallies: Iterable[Tally]) -> Ints:
    return np.fromiter(chain.from_iterable(tally.positions for tally in tallies), np.int64)


def build_episodes(frames: Flat, tallies: list[Tally], copy: bool) -> list[Episode]:
    """`frames` holds those of each episode in turn."""
    splitter = _Splitter(frames, (len(tally.steps) for tally in tallies), copy)
    with np.errstate(over="ignore"):
        rewards = np.fromiter(chain.from_iterable(tally.rewards for tally in tallies), np.float32)
    columns = zip(
        tallies,
        *splitter.scenes(),
        splitter.field("actions"),
        splitter.field("probs"),
        splitter.field("logits"),
        splitter.cut(rewards, splitter.edges),
        strict=True,
    )
    return [
        Episode(
            tally.number,
            len(tally.steps),
            entities,
            visible,
            actions,
            masks,
            logprobs,
            logits,
            tally.total,
            tally.complete,
            tally.truncated,
            tally.final,
            paid,
            tally.steps,
        )
        for tally, entities, visible, masks, actions, logprobs, logits, paid in columns
    ]


def gather(stretches: Iterable[Stretch]) -> tuple[Flat, list[Tally]]:
    """All frames, and all episodes by number."""
    parts, tallies = [], []
    for frames, closed in stretches:
        parts += [] if frames is None else [frames]
        tallies += closed
    tallies.sort(key=lambda tally: tally.number)
    return join_frames(parts) if parts else {}, tallies


def stream_episodes(
    stretches: Iterable[Stretch], wanted: Callable[[Tally], bool]
) -> Iterator[Episode]:
    """Holds the frames of running episodes, and at most as many again."""
    parts: list[Flat] = []
    held = np.empty(0, np.int64)  # The positions of the frames in `parts[0]`, after a round.
    first_new = new = 0
    over: list[Tally] = []
    for frames, closed in stretches:
        over += closed
        if frames is not None:
            parts.append(frames)
            new += count_frames(frames)
        # Each round copies what is held, so waiting for as many new frames keeps the work linear.
        if not over or (frames is not None and new < len(held)):
            continue
        pool = join_frames(parts)
        held = np.concatenate([held, np.arange(first_new, first_new + new)])
        first_new, new = first_new + new, 0
        chosen = list(filter(wanted, over))
        ready = take_frames(pool, held.searchsorted(positions_of(chosen)))
        running = np.delete(np.arange(len(held)), held.searchsorted(positions_of(over)))
        parts, held, over = [take_frames(pool, running)], held[running], []
        del pool
        yield from build_episodes(ready, chosen, copy=True)
