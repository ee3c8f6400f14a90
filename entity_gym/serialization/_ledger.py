"""Which episode each frame belongs to, what each episode paid, and how it ended."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from math import inf, nan
from typing import NamedTuple

from entity_gym.env import VecObs
from entity_gym.env._flat import Flat
from entity_gym.errors import InvalidArgument, TraceFormatError
from entity_gym.serialization._checks import RESULT_KEYS, check_outline
from entity_gym.serialization._chunks import Chunks
from entity_gym.serialization._frames import join_frames
from entity_gym.serialization._keys import RESULT, RESULT_FINAL


@dataclass(slots=True, eq=False)
class Tally:
    """One episode. Its lists have an entry for each frame that the trace holds."""

    number: int
    positions: list[int] = field(default_factory=list)  # Among all frames of the trace.
    steps: list[int] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    total: float = 0.0
    #: The number of actions whose result is known.
    length: int = 0
    complete: bool = False
    truncated: bool = False
    final: VecObs | None = None
    awaits_result: bool = False


class Ledger:
    """Follows episodes through consecutive samples. It keeps only those that are still running."""

    def __init__(self, subsample: int) -> None:
        self._keeps_slots = subsample == 1
        self._running: dict[int, Tally] = {}
        self._closed: list[Tally] = []
        # The episode in each slot of the last sample, if that did not store its result.
        self._slots: list[Tally] = []
        #: The episodes that ended with a final observation, in the order of those.
        self.with_final: list[Tally] = []
        self.frames = 0

    def take_closed(self) -> list[Tally]:
        closed, self._closed, self.with_final = self._closed, [], []
        return closed

    def close_all(self) -> list[Tally]:
        self._closed += self._running.values()
        self._running.clear()
        return self.take_closed()

    def add(self, flat: Flat) -> None:
        numbers, steps = flat["episode"].tolist(), flat["step"].tolist()
        has_result = RESULT + "episode" in flat
        if has_result:
            for number in flat[RESULT + "abandoned"].tolist():
                self._close(number)
        else:
            self._infer_results(numbers, steps, flat["reward"].tolist(), flat["done"].tolist())
        running, slots = self._running, []
        for position, (number, step) in enumerate(zip(numbers, steps, strict=True), self.frames):
            tally = running.get(number)
            # 0.1.10 keeps the number through a reset, but its count of steps starts again.
            if tally is None or (tally.steps and step <= tally.steps[-1]):
                self._close(number)
                tally = running[number] = Tally(number)
            tally.positions.append(position)
            tally.steps.append(step)
            tally.rewards.append(nan)
            tally.awaits_result = True
            slots.append(tally)
        self.frames += len(slots)
        self._slots = [] if has_result or not self._keeps_slots else slots
        if has_result:
            self._add_results(flat)

    def _infer_results(
        self, numbers: list[int], steps: list[int], rewards: list[float], dones: list[bool]
    ) -> None:
        """An observation's reward and `done` are the result of its slot's previous frame."""
        aligned = len(self._slots) == len(numbers)
        for slot, (number, done) in enumerate(zip(numbers, dones, strict=True)):
            if done:
                tally = self._slots[slot] if aligned else None
                if tally is not None and self._running.get(tally.number) is tally:
                    self._credit(tally, rewards[slot], done=True)
                continue
            tally = self._running.get(number)
            if tally is not None and tally.steps and steps[slot] > tally.steps[-1]:
                tally.awaits_result &= steps[slot] == tally.steps[-1] + 1
                self._credit(tally, rewards[slot], done=False)

    def _add_results(self, flat: Flat) -> None:
        columns = [flat[key] for key in RESULT_KEYS[:4]]
        if any(column.shape != columns[0].shape for column in columns):
            raise TraceFormatError("a result does not have one entry for each of its episodes")
        ended = []
        for number, reward, done, truncated in zip(*[c.tolist() for c in columns], strict=True):
            tally = self._running.get(number)
            if tally is None:
                tally = self._running[number] = Tally(number)
            self._credit(tally, reward, done)
            if done:
                tally.truncated = bool(truncated)
                ended.append(tally)
        if RESULT_FINAL + "done" in flat:
            if len(flat[RESULT_FINAL + "done"]) != len(ended):
                raise TraceFormatError("a result needs a final observation for each ended episode")
            self.with_final += ended

    def _credit(self, tally: Tally, reward: float, done: bool) -> None:
        tally.total += reward
        tally.length += 1
        if tally.awaits_result:
            tally.rewards[-1] = reward
            tally.awaits_result = False
        if done:
            tally.complete = True
            self._close(tally.number)

    def _close(self, number: int) -> None:
        if (tally := self._running.pop(number, None)) is not None:
            self._closed.append(tally)


class Stretch(NamedTuple):
    """The next frames of a trace, and the episodes that are over after them."""

    frames: Flat | None
    closed: list[Tally]


def follow_episodes(
    chunks: Chunks,
    subsample: int,
    task: str,
    split_finals: Callable[[Flat], Sequence[VecObs]] | None = None,
) -> Iterator[Stretch]:
    """A stretch for each chunk, then one with no frames that closes what was still running."""
    ledger = Ledger(subsample)
    for chunk, flats in chunks.read(task):
        with chunks.blaming(chunk):
            frames = checked_frames(flats)
            for flat in flats:
                ledger.add(flat)
            if split_finals and ledger.with_final:
                finals = split_finals(join_frames(list(filter(None, map(_final_of, flats)))))
                for tally, final in zip(ledger.with_final, finals, strict=True):
                    tally.final = final
        yield Stretch(frames, ledger.take_closed())
    yield Stretch(None, ledger.close_all())


def checked_frames(flats: Sequence[Flat]) -> Flat:
    for flat in flats:
        check_outline(flat)
    return join_frames(flats)


def _final_of(flat: Flat) -> Flat:
    if RESULT_FINAL + "done" not in flat:
        return {}
    return {k[len(RESULT_FINAL) :]: a for k, a in flat.items() if k.startswith(RESULT_FINAL)}


def episode_filter(
    include_incomplete: bool, min_return: float | None, max_return: float | None
) -> Callable[[Tally], bool]:
    if min_return is None and max_return is None:
        return lambda tally: include_incomplete or tally.complete
    low, high = (
        -inf if min_return is None else min_return,
        inf if max_return is None else max_return,
    )
    if not low <= high:
        raise InvalidArgument(f"expected min_return <= max_return, got {low} and {high}")
    return lambda tally: (include_incomplete or tally.complete) and low <= tally.total <= high
