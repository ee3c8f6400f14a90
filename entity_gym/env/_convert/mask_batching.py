"""Batch the masks of one action, column by column. One class for each kind of action."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, compress, repeat
from operator import attrgetter, ne
from typing import Any

import numpy as np

from entity_gym.env._convert.columns import (
    Irregular,
    int_array,
    int_column,
    join_blocks,
    join_vectors,
    repeated,
    stack_rows,
)
from entity_gym.env._convert.entity_columns import NO_INDICES, EntityColumns, Selection
from entity_gym.env._observation import mask_class, single_row
from entity_gym.env._spaces import (
    CONTINUOUS_SPACES,
    GLOBAL_ENTITY,
    GLOBAL_SPACES,
    ActionSpace,
    SelectEntityActionSpace,
)
from entity_gym.env._vec_obs import (
    VecActionMask,
    VecCategoricalActionMask,
    VecContinuousActionMask,
    VecSelectEntityActionMask,
)
from entity_gym.env.common import EntityID
from entity_gym.ragged._internal import Bools, Floats, Ints, starts_of, wrap_bool, wrap_i64


@dataclass(slots=True)
class ActionIds:
    """What turns the values of one action back into an `Action` for each environment."""

    #: The number of actors in each environment.
    counts: list[int]
    #: The ids of the actors of one environment after another; none for a global action.
    actors: list[EntityID]
    #: The same for the actees of a select-entity action.
    actee_counts: Sequence[int] = ()
    actees: Sequence[EntityID] = ()


_SHAPE = attrgetter("shape")
_ACTOR_IDS, _ACTOR_TYPES = attrgetter("actor_ids"), attrgetter("actor_types")
_ACTEE_IDS, _ACTEE_TYPES = attrgetter("actee_ids"), attrgetter("actee_types")


class MaskBatcher:
    """Raises Irregular, or what a conversion raises, for anything that it does not expect."""

    def __init__(self, name: str, space: ActionSpace, types: frozenset[str], thorough: bool):
        self._class = mask_class(name, space)
        self._classes = {self._class}
        self._space: Any = space
        self._continuous = isinstance(space, CONTINUOUS_SPACES)
        self._selects = isinstance(space, SelectEntityActionSpace)
        self._width = 0 if isinstance(space, SelectEntityActionSpace) else len(space)
        self._types = types
        self._thorough = thorough

    def batch(self, masks: list[Any], entities: EntityColumns) -> tuple[VecActionMask, ActionIds]:
        """`masks` holds None where an environment left the action out."""
        raise NotImplementedError

    def nobody(self, size: int) -> tuple[VecActionMask, ActionIds]:
        """The same as `batch` where every environment left the action out."""
        counts, lengths = repeated(0, size)
        actors = wrap_i64(NO_INDICES, lengths)
        if self._selects:
            mask: VecActionMask = VecSelectEntityActionMask(actors, wrap_i64(NO_INDICES, lengths))
        elif self._continuous:
            mask = VecContinuousActionMask(actors)
        else:
            mask = VecCategoricalActionMask(actors, None)
        return mask, ActionIds(counts, [])

    def _any_left_out(self, masks: list[Any]) -> bool:
        classes = set(map(type, masks))
        if not all(kind is type(None) or issubclass(kind, self._class) for kind in classes):
            raise Irregular
        return type(None) in classes

    def _actors(self, masks: list[Any], entities: EntityColumns) -> tuple[list[Any], Selection]:
        if set(map(type, masks)) != self._classes and self._any_left_out(masks):
            nobody = self._class(actor_types=[])
            masks = [nobody if mask is None else mask for mask in masks]
        return masks, entities.select([*map(_ACTOR_IDS, masks)], [*map(_ACTOR_TYPES, masks)])

    def _choices(self, rows: Floats) -> Bools:
        allowed = rows.astype(bool)
        # A row that allows nothing is a run of zeros, which is quick to rule out.
        suspect = self._thorough and bytes(self._width) in allowed.tobytes()
        if suspect and np.count_nonzero(allowed.any(axis=1)) != len(allowed):
            raise Irregular
        return allowed


class _EntityMaskBatcher(MaskBatcher):
    def batch(self, masks: list[Any], entities: EntityColumns) -> tuple[VecActionMask, ActionIds]:
        masks, actors = self._actors(masks, entities)
        counts, indices = actors.counts, wrap_i64(actors.indices, actors.lengths)
        ids = ActionIds(counts, actors.ids)
        if self._continuous:
            return VecContinuousActionMask(indices), ids
        blocks = [mask.mask for mask in masks if mask.mask is not None]
        if not blocks:
            return VecCategoricalActionMask(indices, None), ids
        width = self._width
        if len(blocks) < len(masks):
            anything = _all_true_rows(max(counts), width, like=blocks[0])
            pairs = zip(masks, counts)
            blocks = [anything[:rows] if mask.mask is None else mask.mask for mask, rows in pairs]
        if list(map(len, blocks)) != counts:
            raise Irregular
        allowed = self._choices(join_blocks(blocks, counts, width))
        return VecCategoricalActionMask(indices, wrap_bool(allowed, actors.lengths)), ids


class _GlobalMaskBatcher(MaskBatcher):
    def batch(self, masks: list[Any], entities: EntityColumns) -> tuple[VecActionMask, ActionIds]:
        (counts, lengths), firsts = repeated(1, len(masks)), entities.firsts(GLOBAL_ENTITY)
        if set(map(type, masks)) != self._classes and self._any_left_out(masks):
            counts = [int(mask is not None) for mask in masks]
            masks, lengths = list(compress(masks, counts)), int_array(counts)
            firsts = list(compress(firsts, counts))
        indices = wrap_i64(int_column(firsts), lengths)
        if self._continuous:
            return VecContinuousActionMask(indices), ActionIds(counts, [])
        rows = [single_row(mask.mask) for mask in masks if mask.mask is not None]
        if not rows:
            return VecCategoricalActionMask(indices, None), ActionIds(counts, [])
        width = self._width
        if len(rows) < len(masks):
            [anything] = _all_true_rows(1, width, like=rows[0])
            rows = [anything if mask.mask is None else single_row(mask.mask) for mask in masks]
        allowed = self._choices(stack_rows(rows, width))
        return VecCategoricalActionMask(indices, wrap_bool(allowed, lengths)), ActionIds(counts, [])


class _SelectMaskBatcher(MaskBatcher):
    def batch(self, masks: list[Any], entities: EntityColumns) -> tuple[VecActionMask, ActionIds]:
        masks, actors = self._actors(masks, entities)
        actees = self._actees(masks, actors, entities)
        if 0 in actees.counts and any(actors.counts):
            actors = _only_where(actors, actees.lengths > 0)
        allowed = None
        if given := [mask.mask for mask in masks if mask.mask is not None]:
            pairs = self._pairs(masks, actors, actees, like=given[0])
            allowed = wrap_bool(pairs, actors.lengths * actees.lengths)
        batched = VecSelectEntityActionMask(
            wrap_i64(actors.indices, actors.lengths),
            wrap_i64(actees.indices, actees.lengths),
            allowed,
        )
        return batched, ActionIds(actors.counts, actors.ids, actees.counts, actees.ids)

    def _actees(self, masks: list[Any], actors: Selection, entities: EntityColumns) -> Selection:
        ids, types = [*map(_ACTEE_IDS, masks)], [*map(_ACTEE_TYPES, masks)]
        if 0 not in actors.counts:
            return entities.select(ids, types)
        if self._thorough and (any(actors.counts) or any(each is not None for each in ids)):
            return _only_where(entities.select(ids, types), actors.lengths > 0)
        named = types[:1] if types.count(types[0]) == len(types) else types
        if not self._types.issuperset(chain.from_iterable(filter(None, named))):
            raise Irregular
        if not any(actors.counts):
            return actors
        ids = [each if count else None for each, count in zip(ids, actors.counts)]
        types = [each if count else () for each, count in zip(types, actors.counts)]
        return entities.select(ids, types)

    def _pairs(self, masks: list[Any], actors: Selection, actees: Selection, like: Any) -> Bools:
        heights = list(filter(None, actors.counts))
        options = list(compress(actees.counts, actors.counts))
        blocks = [
            _all_true_rows(height, width, like) if mask.mask is None else mask.mask
            for mask, height, width in zip(compress(masks, actors.counts), heights, options)
        ]
        widths = actees.lengths.repeat(actors.lengths)
        if set(map(type, blocks)) == {np.ndarray}:
            if any(map(ne, map(_SHAPE, blocks), zip(heights, options))):
                raise Irregular
            flags = np.concatenate(blocks, axis=None, dtype=np.float32)[:, None]
        else:
            rows = list(chain.from_iterable(blocks))
            if list(map(len, blocks)) != heights or list(map(len, rows)) != widths.tolist():
                raise Irregular
            flags = join_vectors(rows, int(widths.sum()))
        allowed = flags.astype(bool)
        if self._thorough and blocks and not _each_has_a_choice(allowed, widths):
            raise Irregular
        return allowed


def mask_batcher(
    name: str, space: ActionSpace, types: frozenset[str], thorough: bool
) -> MaskBatcher:
    if isinstance(space, SelectEntityActionSpace):
        return _SelectMaskBatcher(name, space, types, thorough)
    kind = _GlobalMaskBatcher if isinstance(space, GLOBAL_SPACES) else _EntityMaskBatcher
    return kind(name, space, types, thorough)


def _only_where(selection: Selection, keep: Bools) -> Selection:
    lengths, kept_rows = selection.lengths * keep, keep.repeat(selection.lengths)
    ids = list(compress(selection.ids, kept_rows.tolist()))
    return Selection(lengths.tolist(), lengths, selection.indices[kept_rows], ids)


def _all_true_rows(rows: int, width: int, like: Any) -> Any:
    """In the form that the other environments use, since mixing forms is slow."""
    if type(like) is np.ndarray:
        return np.ones((rows, width), np.bool_)
    return list(repeat((True,) * width, rows))


def _each_has_a_choice(allowed: Bools, widths: Ints) -> bool:
    return bool(np.logical_or.reduceat(allowed[:, 0], starts_of(widths)).all())
