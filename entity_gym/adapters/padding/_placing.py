"""Give the entities of a batch their places in arrays of a fixed shape."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from entity_gym.adapters.padding._keep_rules import KeepRule
from entity_gym.env import ObsSpace, VecObs, VecSelectEntityActionMask
from entity_gym.env._internal import GLOBAL_ENTITY, Numbering, entity_types
from entity_gym.errors import InvalidArgument, InvalidObservation
from entity_gym.ragged import RaggedBufferI64
from entity_gym.ragged._internal import (
    Array,
    Bools,
    Floats,
    Ints,
    has_nan,
    lengths_of,
    ranges,
    sequence_of_rows,
    starts_of,
    sum_by_sequence,
    values_of,
)

_NO_ROLE, _ACTEE, _ACTOR = range(3)
_LARGEST_SCORE = np.finfo(np.float64).max


@dataclass(slots=True)
class Placement:
    """One batch's padded features, and the place that each entity got."""

    features: dict[str, Floats]
    present: dict[str, Bools]
    sizes: dict[str, int]
    num_places: int
    numbering: Numbering
    #: Indexed as in `numbering`: `slot * num_places + place`, or -1 for an entity with no place.
    cells: Ints
    drops_entities: bool

    def cells_of(self, action: str, indices: RaggedBufferI64) -> Ints:
        return self.cells[self.numbering.of_indices(action, indices)]


class _Choice(NamedTuple):
    """The rows of a type that get places, in that order. Within a slot, hidden ones are last."""

    rows: Ints
    numbers: Ints
    counts: Ints
    #: Which of the rows are visible, or None if all are.
    visible: Bools | None


class Placer:
    """Decides which entities of a batch get a place, and pads their features."""

    def __init__(
        self,
        obs_space: ObsSpace,
        limits: Mapping[str, int] | None,
        rules: Mapping[str, KeepRule],
        entity_actions: list[str],
        show_hidden: bool,
    ) -> None:
        self._space = obs_space
        self._widths = {name: len(each.features) for name, each in entity_types(obs_space).items()}
        self._limits, self._rules = limits, rules
        self._entity_actions, self._show_hidden = entity_actions, show_hidden

    def place(self, batch: VecObs) -> Placement:
        self._require_own_space(batch)
        lengths = {name: lengths_of(batch.features[name]) for name in self._widths}
        numbering = Numbering(lengths, batch.env_ids)
        choices = self._choose(batch, lengths, numbering)
        features, present, sizes = {}, {}, {}
        for name, counts in lengths.items():
            values, choice = values_of(batch.features[name]), choices.get(name)
            size = sizes[name] = self._size(name, counts if choice is None else choice.counts)
            if choice is not None:
                rows, counts = choice.rows, choice.counts
                if choice.visible is not None:
                    rows, counts = rows[choice.visible], sum_by_sequence(choice.visible, counts)
                values = values.take(rows, axis=0)
            present[name] = _leading_flags(counts, size)
            features[name] = spread_rows(values, present[name])
        num_places = sum(sizes.values())
        if choices:
            cells = _cells_after_choices(choices, lengths, sizes, numbering)
        elif present:
            cells = np.concatenate(list(present.values()), axis=1).ravel().nonzero()[0]
        else:
            cells = np.empty(0, np.int64)
        return Placement(features, present, sizes, num_places, numbering, cells, bool(choices))

    def _require_own_space(self, batch: VecObs) -> None:
        found = [(name, buffer.size2()) for name, buffer in batch.features.items()]
        expected = [*self._widths.items(), (GLOBAL_ENTITY, len(self._space.global_features))]
        if found != expected and (found != expected[:-1] or self._space.global_features):
            raise InvalidArgument(
                f"the batch has the types and widths {dict(found)}, but the padding was made for "
                f"{dict(expected)}; if the batch is filtered, make the padding from the filter"
            )

    def _size(self, name: str, counts: Ints) -> int:
        return _largest(counts) if self._limits is None else self._limits[name]

    def _choose(
        self, batch: VecObs, lengths: Mapping[str, Ints], numbering: Numbering
    ) -> dict[str, _Choice]:
        """Choose the entities that get places, for each type with hidden or too many entities."""
        choices, roles = {}, None
        for name, counts in lengths.items():
            visible = self._visible_if_some_hide(batch, name)
            if visible is None and (self._limits is None or _largest(counts) <= self._limits[name]):
                continue
            roles = self._roles(batch, numbering) if roles is None else roles
            numbers = numbering.of_type(name)
            role = roles[numbers]
            if visible is None:
                visible = np.ones(len(role), np.bool_)
                wanted, taken = visible.copy(), counts
            else:
                wanted = visible | (role != _NO_ROLE)
                taken = sum_by_sequence(wanted, counts)
            if self._limits is not None and _largest(taken) > self._limits[name]:
                self._trim(batch, name, self._limits[name], wanted, taken, visible, role == _ACTOR)
                taken = np.minimum(taken, self._limits[name])
            rows = wanted.nonzero()[0]
            shown = None
            if not visible[rows].all():
                # A gap among the visible entities would give a hidden one away.
                rows = rows[np.lexsort((~visible[rows], sequence_of_rows(taken)))]
                shown = visible[rows]
            choices[name] = _Choice(rows, numbers[rows], taken, shown)
        return choices

    def _visible_if_some_hide(self, batch: VecObs, name: str) -> Bools | None:
        if self._show_hidden or name not in batch.visible:
            return None
        flags = values_of(batch.visible[name])[:, 0]
        if np.count_nonzero(flags) == len(flags):
            return None
        if not np.array_equal(lengths_of(batch.visible[name]), lengths_of(batch.features[name])):
            raise InvalidObservation(f'type "{name}" needs one visible flag for each entity')
        return flags

    def _roles(self, batch: VecObs, numbering: Numbering) -> Array:
        roles = np.full(len(numbering), _NO_ROLE, np.int8)
        masks = [(name, batch.action_masks[name]) for name in self._entity_actions]
        for name, mask in masks:
            if isinstance(mask, VecSelectEntityActionMask):
                actees = numbering.of_indices(name, mask.actees)
                # A place for a hidden actee that nobody may pick would only give it away.
                roles[actees if mask.mask is None else actees[_legal_actee_rows(mask)]] = _ACTEE
        for name, mask in masks:
            roles[numbering.of_indices(name, mask.actors)] = _ACTOR
        return roles

    def _trim(
        self,
        batch: VecObs,
        name: str,
        limit: int,
        wanted: Bools,
        counts: Ints,
        visible: Bools,
        acts: Bools,
    ) -> None:
        """Clear the flags in `wanted` of the entities that do not fit."""
        lengths = lengths_of(batch.features[name])
        if name not in self._rules:
            raise InvalidArgument(
                f'env {batch.env_ids[counts.argmax()]}: type "{name}" has {counts.max()} entities, '
                f"but max_entities allows {limit}; raise it, or pass keep= to say which to keep"
            )
        if acts.any() and (actors := sum_by_sequence(acts, lengths)).max() > limit:
            raise InvalidArgument(
                f'env {batch.env_ids[actors.argmax()]}: type "{name}" has {actors.max()} actors, '
                f"but max_entities allows {limit}; raise it, since every actor needs a place"
            )
        crowded = counts > limit
        rows, counts = (wanted & crowded.repeat(lengths)).nonzero()[0], counts[crowded]
        scores = self._scores(batch, name, len(wanted)).clip(-_LARGEST_SCORE, _LARGEST_SCORE)
        # Actors come first and hidden entities last, with no regard to their hidden features.
        scores[~visible], scores[acts] = np.inf, -np.inf
        # Sorting each environment's row of a table is several times as fast as one long sort.
        filled = _leading_flags(counts, _largest(counts))
        table = np.full(filled.shape, np.inf)
        table[filled] = scores[rows]
        best = table.argsort(axis=1, kind="stable")[:, :limit] + starts_of(counts)[:, None]
        wanted[rows] = False
        wanted[rows[best.ravel()]] = True

    def _scores(self, batch: VecObs, name: str, rows: int) -> Array:
        if self._show_hidden:
            batch = copy(batch)
            batch.visible = {}
        scores = np.asarray(self._rules[name](batch, self._space, name), np.float64)
        if scores.shape != (rows,) or has_nan(scores):
            given = "NaN" if scores.shape == (rows,) else f"shape {scores.shape}"
            raise InvalidArgument(
                f'the keep rule of type "{name}" must give one number for each of its {rows} '
                f"entities, got {given}"
            )
        return scores


def _legal_actee_rows(mask: Any) -> Ints:
    """The row of `mask.actees` of each pair that the mask allows."""
    envs, counts = sequence_of_rows(lengths_of(mask.actors)), lengths_of(mask.actees)
    rows: Ints = ranges(starts_of(counts)[envs], counts[envs])[values_of(mask.mask)[:, 0]]
    return rows


def spread_rows(values: Array, flags: Bools) -> Array:
    """Zeros of shape `(*flags.shape, width)`, with the rows of `values` where `flags` is true."""
    spread = np.zeros((*flags.shape, values.shape[1]), values.dtype)
    if values.size:
        as_items(spread)[flags.ravel()] = as_items(np.ascontiguousarray(values))
    return spread


def as_items(rows: Array) -> Array:
    """A 1-D view with one item per row. NumPy moves such items several times as fast as rows."""
    return rows.reshape(-1).view(_bytes_type(rows.shape[-1] * rows.itemsize))


def _bytes_type(size: int) -> np.dtype[Any]:
    return np.dtype(f"u{size}" if size in (1, 2, 4, 8) else f"V{size}")


def _largest(counts: Ints) -> int:
    return counts.item(counts.argmax()) if len(counts) else 0


def _leading_flags(counts: Ints, size: int) -> Bools:
    """One row of `size` flags per count, of which the first `count` are true."""
    return np.arange(size) < counts[:, None]


def _cells_after_choices(
    choices: Mapping[str, _Choice],
    lengths: Mapping[str, Ints],
    sizes: Mapping[str, int],
    numbering: Numbering,
) -> Ints:
    cells = np.full(len(numbering), -1, np.int64)
    starts = np.arange(len(numbering.env_ids)) * sum(sizes.values())
    for name, counts in lengths.items():
        if name in choices:
            cells[choices[name].numbers] = ranges(starts, choices[name].counts)
        else:
            cells[numbering.of_type(name)] = ranges(starts, counts)
        starts += sizes[name]
    return cells
