"""From `Actors` to the masks of a batch, and from the caller's actions back to the game."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, NamedTuple

import numpy as np

from entity_gym.env._spaces import (
    CATEGORICAL_SPACES,
    CONTINUOUS_SPACES,
    GLOBAL_ENTITY,
    GLOBAL_SPACES,
    ActionSpace,
)
from entity_gym.env._vec_obs import (
    VecActionMask,
    VecCategoricalActionMask,
    VecContinuousActionMask,
    VecSelectEntityActionMask,
)
from entity_gym.env.batch_env._arrays import FLAGS, Shape, by_name, read, read_flags, rows_at
from entity_gym.env.batch_env._entities import Layout
from entity_gym.env.batch_env._types import Actors
from entity_gym.errors import InvalidObservation
from entity_gym.ragged import RaggedBufferI64
from entity_gym.ragged._internal import (
    Array,
    Bools,
    Ints,
    ranges,
    starts_of,
    sum_by_sequence,
    wrap_bool,
    wrap_i64,
)

_NOBODY = np.empty(0, np.int64)


class ActionContext(NamedTuple):
    """The entities that the actions of one observation refer to."""

    slot_shape: Shape
    layouts: dict[str, Layout]
    #: For each type that the filter keeps, the entity index of its first entity in each slot.
    firsts: dict[str, Ints]
    #: The slots that may have actors; None for all.
    active: Bools | None
    env_ids: Ints
    #: This is an episode's final observation, so nobody will act on it.
    final: bool


class _Part(NamedTuple):
    """Some entities of one type, in slot order."""

    type: str
    layout: Layout
    cells: Ints | None
    slots: Ints
    lengths: Ints
    indices: Ints

    def only(self, keep: Bools) -> "_Part":
        rows = keep.nonzero()[0]
        cells, slots = rows if self.cells is None else self.cells.take(rows), self.slots.take(rows)
        lengths = np.bincount(slots, minlength=len(self.lengths))
        return _Part(self.type, self.layout, cells, slots, lengths, self.indices.take(rows))


class _Group:
    """The entities of several types, ordered by slot and, within a slot, by part."""

    def __init__(self, parts: list[_Part]) -> None:
        self.parts, self.lengths = parts, parts[0].lengths
        self._positions: list[Ints] = []
        if len(parts) > 1:
            self.lengths = sum((part.lengths for part in parts[1:]), self.lengths)
            starts = starts_of(self.lengths)
            for part in parts:
                self._positions.append(_count_from(starts, part.lengths, part.slots))
                starts = starts + part.lengths

    def join(self, arrays: list[Array]) -> Array:
        if not self._positions:
            return arrays[0]
        joined = np.empty((sum(map(len, arrays)), *arrays[0].shape[1:]), arrays[0].dtype)
        for positions, array in zip(self._positions, arrays, strict=True):
            joined[positions] = array
        return joined

    def split(self, array: Array) -> list[Array]:
        return [array.take(positions, 0) for positions in self._positions] or [array]

    def only(self, keep: Bools) -> "_Group":
        return _Group(list(map(_Part.only, self.parts, self.split(keep))))

    def indices(self) -> RaggedBufferI64:
        return wrap_i64(self.join([part.indices for part in self.parts])[:, None], self.lengths)


@dataclass(slots=True)
class Route:
    """Converts one action's values from a row per actor to the layout of the game's arrays."""

    actors: _Group
    actees: _Group | None
    listed: bool

    def deliver(self, values: Array) -> Any:
        pairs = zip(self.actors.parts, self.actors.split(values), strict=True)
        actees = self.actees
        delivered = [
            _spread(part, share) if actees is None else _selections(part, share, actees)
            for part, share in pairs
        ]
        return delivered if self.listed else delivered[0]


def read_actors(
    given: Any, name: str, space: ActionSpace, context: ActionContext
) -> tuple[VecActionMask, Route | None]:
    """Check one action's `Actors`. Returns its mask, and its route or None if it was left out."""
    listed = isinstance(given, list | tuple)
    if given is None or (listed and not given):
        return _no_actors(space, len(context.env_ids)), None
    entries = given if listed else [given]
    field = f'actions["{name}"]'
    fields = [f"{field}[{index}]" for index in range(len(given))] if listed else [field]
    types = [_actor_type(*pair, space, context) for pair in zip(entries, fields, strict=True)]
    if listed and len(set(types)) < len(types):
        raise InvalidObservation(f"{field} must name each type once, got {types}")

    def choose(active: Bools | None) -> _Group:
        triples = zip(entries, fields, types, strict=True)
        return _Group([_actors(*triple, name, context, active) for triple in triples])

    actors = choose(context.active)
    if isinstance(space, CONTINUOUS_SPACES):
        return VecContinuousActionMask(actors.indices()), Route(actors, None, listed)
    masked = any(entry.mask is not None for entry in entries)
    allowed = None
    if isinstance(space, CATEGORICAL_SPACES):
        if masked:
            triples = zip(entries, fields, actors.parts, strict=True)
            tables = [_table(e.mask, f"{f}.mask", part, len(space)) for e, f, part in triples]
            allowed = wrap_bool(actors.join(tables), actors.lengths)
        return VecCategoricalActionMask(actors.indices(), allowed), Route(actors, None, listed)
    asking = actors.lengths > 0
    actees = _actees(entries, fields, context, asking)
    if np.count_nonzero(actees.lengths) < np.count_nonzero(asking):
        actors = choose(actees.lengths > 0)
    if masked:
        pairs = _allowed_pairs(entries, fields, actors, actees)
        if any(part.type not in context.firsts for part in actees.parts):
            # An actor whose only choices the filter has dropped does not act.
            actors = actors.only(sum_by_sequence(pairs, actees.lengths.repeat(actors.lengths)) > 0)
            actees = _actees(entries, fields, context, actors.lengths > 0)
            pairs = _allowed_pairs(entries, fields, actors, actees)
        allowed = wrap_bool(pairs[:, None], actors.lengths * actees.lengths)
    mask = VecSelectEntityActionMask(actors.indices(), actees.indices(), allowed)
    return mask, Route(actors, actees, listed)


def _no_actors(space: ActionSpace, slots: int) -> VecActionMask:
    lengths = np.zeros(slots, np.int64)
    actors = wrap_i64(_NOBODY[:, None], lengths)
    if isinstance(space, CONTINUOUS_SPACES):
        return VecContinuousActionMask(actors)
    if isinstance(space, CATEGORICAL_SPACES):
        return VecCategoricalActionMask(actors, None)
    return VecSelectEntityActionMask(actors, wrap_i64(_NOBODY[:, None], lengths))


def _actor_type(entry: Any, field: str, space: ActionSpace, context: ActionContext) -> str:
    if not isinstance(entry, Actors):
        raise InvalidObservation(f"{field} must be Actors, got {type(entry).__name__}")
    unused = ["type"] if isinstance(space, GLOBAL_SPACES) else []
    if isinstance(space, CONTINUOUS_SPACES):
        unused += "actees", "mask"
    elif isinstance(space, CATEGORICAL_SPACES):
        unused += ["actees"]
    for name in unused:
        if getattr(entry, name) is not None:
            raise InvalidObservation(f"{field} gives {name}, but a {type(space).__name__} has none")
    return GLOBAL_ENTITY if "type" in unused else _declared(entry.type, f"{field}.type", context)


def _declared(name: Any, field: str, context: ActionContext) -> str:
    if not isinstance(name, str) or name not in context.layouts or name == GLOBAL_ENTITY:
        types = [each for each in context.layouts if each != GLOBAL_ENTITY]
        raise InvalidObservation(f"{field} must be one of the types {types}, got {name!r}")
    return name


def _actors(
    entry: Actors, field: str, type_: str, action: str, context: ActionContext, active: Bools | None
) -> _Part:
    if entry.when is not None:
        when = read_flags(entry.when, f"{field}.when", context.slot_shape)
        active = when if active is None else when & active
    part = _choose(type_, entry.where, f"{field}.where", context, active)
    if type_ in context.firsts or not len(part.slots):
        return part
    if context.final:
        return _nobody(type_, part.layout)
    raise InvalidObservation(
        f'env {context.env_ids[part.slots[0]]}: the filter drops the type "{type_}", but its '
        f'entities take the action "{action}"; keep the type, with no features if need be'
    )


def _actees(
    entries: Sequence[Actors], fields: list[str], context: ActionContext, asking: Bools
) -> _Group:
    given, field = entries[0].actees, f"{fields[0]}.actees"
    if not isinstance(given, Mapping | list | tuple) or not given:
        raise InvalidObservation(f"{field} must list the types to select from, got {given!r}")
    for entry, other in zip(entries[1:], fields[1:], strict=True):
        comparable = isinstance(given, list | tuple) and type(entry.actees) is type(given)
        if entry.actees is not given and not (comparable and entry.actees == given):
            raise InvalidObservation(f"{other}.actees must be the same list or dict as {field}")
    types = [_declared(name, f"each of {field}", context) for name in given]
    if len(set(types)) < len(types):
        raise InvalidObservation(f"{field} must name each type once, got {types}")
    parts = []
    for name in types:
        where = given[name] if isinstance(given, Mapping) else None
        part = _choose(name, where, f'{field}["{name}"]', context, asking)
        parts.append(part if name in context.firsts else _nobody(name, part.layout))
    return _Group(parts)


def _choose(
    type_: str, where: Any, field: str, context: ActionContext, active: Bools | None
) -> _Part:
    """The entities of one type that `where` flags, in the slots that are `active`."""
    layout = context.layouts[type_]
    cells, lengths = layout.cells, layout.lengths
    keep = None if where is None else rows_at(read_flags(where, field, layout.shape), cells)
    if active is not None and not active.any():
        return _nobody(type_, layout)
    slots = layout.slot_of_rows()
    indices = context.firsts.get(type_, lengths)  # A dropped type's indices are never used.
    if layout.places != 1 or cells is not None:
        indices = _count_from(indices, lengths, slots)
    if active is not None:
        keep = active.take(slots) if keep is None else keep & active.take(slots)
    part = _Part(type_, layout, cells, slots, lengths, indices)
    return part if keep is None else part.only(keep)


def _nobody(type_: str, layout: Layout) -> _Part:
    return _Part(type_, layout, _NOBODY, _NOBODY, np.zeros_like(layout.lengths), _NOBODY)


def _count_from(firsts: Ints, lengths: Ints, slots: Ints) -> Ints:
    """The same as `ranges(firsts, lengths)`, but faster, given the slot of each row in `slots`."""
    numbers = rows_at(firsts - starts_of(lengths), slots)
    numbers += np.arange(len(slots))
    return numbers


def _table(mask: Any, field: str, actors: _Part, width: int) -> Bools:
    if mask is None:
        return np.ones((len(actors.slots), width), np.bool_)
    return rows_at(read_flags(mask, field, actors.layout.shape, (width,)), actors.cells)


def _allowed_pairs(
    entries: Sequence[Actors], fields: list[str], actors: _Group, actees: _Group
) -> Bools:
    """A flag for each pair of an actor and an actee in one slot, actor by actor."""
    widths: list[int] = []
    columns = []
    for part in actees.parts:
        layout, index = part.layout, _own_indices(part)
        if layout.places is None:
            index = index - starts_of(layout.lengths).take(part.slots)
        columns.append(index + sum(widths))
        widths.append(int(layout.lengths.max()) if layout.places is None else layout.places)
    tables = []
    for entry, field, part in zip(entries, fields, actors.parts, strict=True):
        types = [each.type for each in actees.parts]
        masks = by_name({} if entry.mask is None else entry.mask, f"{field}.mask", types)
        blocks = []
        for target, width in zip(actees.parts, widths, strict=True):
            mask, name = masks.get(target.type), f'{field}.mask["{target.type}"]'
            if mask is not None and target.layout.places is None:
                mask = np.atleast_1d(read(mask, name, FLAGS))[..., :width]  # Drop spare columns.
            blocks.append(_table(mask, name, part, width))
        tables.append(np.concatenate(blocks, axis=1))
    options = actees.lengths.repeat(actors.lengths)
    targets = ranges(starts_of(actees.lengths).repeat(actors.lengths), options)
    rows = np.arange(len(options)).repeat(options)
    allowed: Bools = actors.join(tables)[rows, actees.join(columns)[targets]]
    return allowed


def _own_indices(part: _Part) -> Ints:
    """What the game calls these entities: the place if they are dense, or else the row."""
    cells = np.arange(len(part.slots)) if part.cells is None else part.cells
    return cells - part.slots * part.layout.places if part.layout.places else cells


def _spread(actors: _Part, values: Array) -> Array:
    """Put the actors' values in the game's layout. Other entities get -1, or 0 if continuous."""
    shape, tail = actors.layout.shape, values.shape[1:]
    if actors.cells is not None:
        spread = np.full((prod(shape), *tail), 0 if tail else -1, values.dtype)
        spread[actors.cells] = values
        values = spread
    return values.reshape(shape + tail)


def _selections(actors: _Part, values: Ints, actees: _Group) -> dict[str, Array]:
    chosen = starts_of(actees.lengths).take(actors.slots) + values
    selections = {}
    for target in actees.parts:
        own = [
            _own_indices(part) if part is target else np.full(len(part.slots), -1, np.int64)
            for part in actees.parts
        ]
        selections[target.type] = _spread(actors, actees.join(own).take(chosen))
    return selections
