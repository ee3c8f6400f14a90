"""What the network reads: a batch of observations as tensors, from the host or from a GPU."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from entity_gym.adapters.torch._internal import tensor
from entity_gym.learn._rows import Rows


@dataclass
class Sight:
    """What the viewers of some frames see. It needs no weights, so a rollout works it out once.

    Each matrix has a column for each viewer or pair, since arithmetic on a few long rows is much
    faster than on many short ones.
    """

    #: What a viewer knows of itself and of its frame.
    own: Tensor
    #: By type: for each viewer, the cell of each entity that it sees; and all else about them.
    cells: dict[str, Rows]
    pairs: dict[str, Tensor]
    #: The types of which some frame has more than a viewer sees.
    crowded: set[str]

    @property
    def nbytes(self) -> int:
        return sum(each.nbytes for each in (self.own, *self.pairs.values()))

    def take(self, viewers: Tensor) -> Sight:
        cells, pairs = {}, {}
        for name, rows in self.cells.items():
            cells[name] = chosen = rows.numbers(viewers)
            pairs[name] = self.pairs[name].index_select(1, chosen.values)
            chosen.values = rows.values.index_select(0, chosen.values)
        return Sight(self.own.index_select(1, viewers), cells, pairs, self.crowded)

    @classmethod
    def joined(cls, parts: Sequence[Sight]) -> Sight:
        names = parts[0].cells
        return cls(
            torch.cat([part.own for part in parts], dim=1),
            {name: Rows.joined([part.cells[name] for part in parts]) for name in names},
            {name: torch.cat([part.pairs[name] for part in parts], dim=1) for name in names},
            {name for part in parts for name in part.crowded},
        )


@dataclass
class Frames:
    """A frame is what one slot shows in one step.

    A *reference* is a row of two numbers: a type, and an index among the frame's rows of that type
    in `entities`. The type after the last one stands for the frame's *summary*, which takes global
    actions and stands in for hidden entities.
    """

    global_features: Tensor
    maps: dict[str, Tensor]
    #: The visible entities of every type, in the order of the space.
    entities: Mapping[str, Rows]
    #: The hidden entities of the types that may have some. A last column holds each one's index.
    hidden: dict[str, Rows]
    #: References to all that acts, each once. A frame in which no entity does has its summary.
    viewers: Rows
    #: By action, the index of each actor among its frame's viewers.
    actors: dict[str, Rows]
    #: By select-entity action, references.
    actees: dict[str, Rows]
    #: By discrete action, a row of flags for each actor, or one flag for each actor and actee.
    allowed: dict[str, Rows]
    #: Set by the encoder of views. It holds only while the scales of the features do not change.
    sight: Sight | None = None

    def __len__(self) -> int:
        return self.global_features.shape[0]

    @property
    def is_dense(self) -> bool:
        return self.viewers.places is not None

    def take(self, frames: Tensor) -> Frames:
        def taken(parts: dict[str, Rows]) -> dict[str, Rows]:
            return {name: rows.take(frames) for name, rows in parts.items()}

        viewers = self.viewers.numbers(frames)
        return Frames(
            self.global_features.index_select(0, frames),
            {name: cells.index_select(0, frames) for name, cells in self.maps.items()},
            _TakenOnUse(self.entities, frames),
            taken(self.hidden),
            viewers.holding(self.viewers.values.index_select(0, viewers.values)),
            taken(self.actors),
            taken(self.actees),
            taken(self.allowed),
            self.sight and self.sight.take(viewers.values),
        )

    @classmethod
    def joined(cls, parts: Sequence[Frames]) -> Frames:
        def join(*same: Any) -> Any:
            if isinstance(same[0], Mapping):
                return {name: join(*(each[name] for each in same)) for name in same[0]}
            if any(each is None for each in same):
                return None
            return torch.cat(same) if isinstance(same[0], Tensor) else same[0].joined(same)

        hiding = {name: rows.values[:0] for part in parts for name, rows in part.hidden.items()}
        parts = [part._hiding(hiding) for part in parts]
        return cls(*(join(*(getattr(part, each.name) for part in parts)) for each in fields(cls)))

    def numbers_of(self, references: Rows) -> Tensor:
        """Number all entities type by type, and the summaries last. Gives those of `references`."""
        types, indices = references.values.unbind(1)
        return self._first_numbers.index_select(0, types * len(self) + references.slots) + indices

    @cached_property
    def _first_numbers(self) -> Tensor:
        ones = torch.ones_like(self.viewers.lengths)
        lengths = torch.cat([*(rows.lengths for rows in self.entities.values()), ones])
        return lengths.cumsum(0) - lengths

    def _hiding(self, no_rows: dict[str, Tensor]) -> Frames:
        lengths = torch.zeros_like(self.viewers.lengths)
        return replace(self, hidden={n: Rows(v, lengths) for n, v in no_rows.items()} | self.hidden)


class _TakenOnUse(Mapping[str, Rows]):
    """An update that has the `Sight` seldom needs the entities themselves."""

    def __init__(self, parts: Mapping[str, Rows], frames: Tensor) -> None:
        self._parts, self._take = parts, cache(lambda name: parts[name].take(frames))

    def __getitem__(self, name: str) -> Rows:
        return self._take(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._parts)

    def __len__(self) -> int:
        return len(self._parts)


def to_device(arrays: Any, device: torch.device) -> Any:
    """Turn the arrays in some frames, dicts and tuples into tensors, with one copy for them all."""
    if device.type == "cpu":
        return _for_each_array(lambda array: tensor(array, None), arrays)
    found: list[np.ndarray[Any, Any]] = []
    _for_each_array(found.append, arrays)
    starts = np.cumsum([0] + [-(-array.nbytes // 16) * 16 for array in found]).tolist()
    # Torch keeps a pinned block from being used again until the copy is done.
    staged = torch.empty(starts[-1], dtype=torch.uint8, pin_memory=device.type == "cuda")
    sent = torch.empty_like(staged, device=device, pin_memory=False)
    tensors = []
    for array, start in zip(found, starts, strict=False):
        source, part = tensor(array, None), slice(start, start + array.nbytes)
        staged[part].view(source.dtype).view(source.shape).copy_(source)
        tensors.append(sent[part].view(source.dtype).view(source.shape))
    sent.copy_(staged, non_blocking=device.type == "cuda")
    tensors.reverse()
    return _for_each_array(lambda _: tensors.pop(), arrays)


def _for_each_array(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return function(value)
    if isinstance(value, dict):
        return {name: _for_each_array(function, each) for name, each in value.items()}
    if isinstance(value, tuple):
        return tuple(_for_each_array(function, each) for each in value)
    if isinstance(value, Frames | Rows):
        return type(value)(**_for_each_array(function, vars(value)))
    return value
