"""Which episode each frame belongs to, what each episode paid, and how it ended."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

import numpy as np

from entity_gym.env._internal import Flat
from entity_gym.errors import InvalidArgument
from entity_gym.ragged._internal import Array, Bools, Ints, ranges, starts_of
from entity_gym.serialization._format import RESULT_FINAL, check_outline
from entity_gym.serialization._load.chunks import Chunks
from entity_gym.serialization._load.events import (
    ABANDONED,
    AFTER_DONE,
    BARE,
    DONE,
    FRAME,
    PAID,
    TRUNCATED,
    EventReader,
    Events,
    join_events,
)
from entity_gym.serialization._load.frames import join_frames


@dataclass
class Ledger:
    """A table of episodes. `positions`, `steps` and `rewards` are by frame, episode by episode."""

    number: Ints
    total: Array
    #: The number of actions whose result is known.
    length: Ints
    complete: Bools
    truncated: Bools
    #: The position of the episode's final observation among all those of the trace, or -1.
    final: Ints
    frame_count: Ints
    #: The position of each frame among all frames of the trace.
    positions: Ints
    steps: Ints
    rewards: Array

    def __getitem__(self, chosen: Array) -> "Ledger":
        *by_episode, positions, steps, rewards = vars(self).values()
        rows = ranges(starts_of(self.frame_count)[chosen], self.frame_count[chosen])
        by_frame = positions[rows], steps[rows], rewards[rows]
        return Ledger(*[*(column[chosen] for column in by_episode), *by_frame])


def _settle(events: Events, at_end: bool, by_number: bool) -> tuple[Ledger, Events]:
    """Split `events` into a ledger of the episodes that are over, and the events of the rest."""
    events = events.take(np.lexsort((events.time, events.episode)))
    is_frame, counts_for = events.has(FRAME), events.has(PAID)
    frames, closes = np.flatnonzero(is_frame), events.has(DONE | ABANDONED)
    same_number = np.zeros(len(is_frame) + 1, np.bool_)
    same_number[1:-1] = events.episode[1:] == events.episode[:-1]
    opens = ~same_number
    opens[1:] |= closes
    # 0.1.10 keeps an episode's number through a reset, but its count of steps starts again.
    follows = np.diff(opens.cumsum()[frames]) == 0
    advance = np.diff(events.step[frames])
    opens[frames[1:][follows & (advance <= 0)]] = True
    edges = np.flatnonzero(opens)
    first, last = edges[:-1], edges[1:] - 1

    rewards = np.full(len(is_frame), np.nan)
    results = np.flatnonzero(counts_for & ~opens[:-1])
    rewards[results - 1] = events.reward[results]
    shows_result = events.has(BARE)[frames[:-1]] & ~events.has(AFTER_DONE)[frames[1:]]
    shows_result &= follows & (advance > 0)
    counts_for[frames[1:][shows_result]] = True
    adjacent = shows_result & (advance == 1)
    rewards[frames[:-1][adjacent]] = events.reward[frames[1:][adjacent]]

    episode = np.arange(len(first)).repeat(np.diff(edges))
    complete = events.has(DONE)[last]
    ledger = Ledger(
        events.episode[first],
        np.bincount(episode[counts_for], events.reward[counts_for], len(first)).astype(float),
        np.bincount(episode[counts_for], minlength=len(first)),
        complete,
        events.has(TRUNCATED)[last],
        np.where(complete, events.position[last], -1),
        np.bincount(episode[frames], minlength=len(first)),
        events.position[frames],
        events.step[frames],
        rewards[frames],
    )
    over = closes[last] | same_number[last + 1] | at_end
    chosen = np.flatnonzero(over & ((ledger.frame_count > 0) | (ledger.length > 0)))
    if not by_number:
        chosen = chosen[events.time[last[chosen]].argsort(kind="stable")]
    return ledger[chosen], events.take(np.flatnonzero(~over[episode]))


class Section(NamedTuple):
    """The next chunks of a trace, and the episodes that are over after them."""

    frames: list[Flat]
    finals: list[Flat]
    over: Ledger


def follow_episodes(
    chunks: Chunks, subsample: int, task: str, at_once: bool = False, first_chunk: int = 0
) -> Iterator[Section]:
    """Read the chunks in order, and yield their frames with the episodes that have ended.

    Memory holds the events of the running episodes, plus one chunk or an eighth as many again.

    :param at_once: Give one section, whose episodes are sorted by number and not by their end.
    :param first_chunk: Start here. Episodes that began earlier then lack their first part.
    """
    reader = EventReader(subsample)
    events: list[Events] = []
    frames: list[Flat] = []
    finals: list[Flat] = []
    held = new = 0
    for chunk, flats in chunks.read(task, range(first_chunk, len(chunks))):
        with chunks.blaming(chunk):
            frames.append(checked_frames(flats))
            added = reader.read(flats, frames[-1])
            if ended := list(filter(None, map(_final_of, flats))):
                finals.append(join_frames(ended))
        events += added
        new += sum(len(part.time) for part in added)
        at_end = chunk == len(chunks) - 1
        # `_settle` copies all held events. Waiting for an eighth more keeps the total work linear.
        if at_end or (8 * new >= held and not at_once):
            over, running = _settle(join_events(events), at_end, by_number=at_once)
            events, held, new = [running], len(running.time), 0
            yield Section(frames, finals, over)
            frames, finals = [], []


def checked_frames(flats: Sequence[Flat]) -> Flat:
    for flat in flats:
        check_outline(flat)
    return join_frames(flats)


def _final_of(flat: Flat) -> Flat:
    if RESULT_FINAL + "done" not in flat:
        return {}
    final = {k[len(RESULT_FINAL) :]: a for k, a in flat.items() if k.startswith(RESULT_FINAL)}
    # Unknown fields are ignored, but `join_frames` would expect these two in every final.
    return {key: array for key, array in final.items() if key not in ("step", "episode")}


def episode_filter(
    include_incomplete: bool, min_return: float | None, max_return: float | None
) -> Callable[[Ledger], Ledger]:
    low = -inf if min_return is None else min_return
    high = inf if max_return is None else max_return
    if not low <= high:
        raise InvalidArgument(f"expected min_return <= max_return, got {low} and {high}")

    def wanted(ledger: Ledger) -> Ledger:
        keep = ledger.complete | include_incomplete
        if min_return is not None or max_return is not None:
            keep &= (low <= ledger.total) & (ledger.total <= high)
        return ledger if keep.all() else ledger[keep]

    return wanted
