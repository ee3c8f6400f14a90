"""One action of one batch in fixed shapes: its actors and masks, and the way back for values."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from entity_gym._moved import renaming_attributes
from entity_gym.adapters.padding._placing import Placement, as_items
from entity_gym.env import (
    ActionSpace,
    SelectEntityActionSpace,
    VecActionMask,
    VecSelectEntityActionMask,
)
from entity_gym.env._internal import CATEGORICAL_SPACES, CONTINUOUS_SPACES, GLOBAL_SPACES
from entity_gym.errors import InvalidAction, InvalidArgument, InvalidObservation
from entity_gym.ragged._internal import (
    AnyBuffer,
    Array,
    Bools,
    Ints,
    lengths_of,
    position_of_rows,
    sequence_of_rows,
    starts_of,
    values_of,
    wrap_f32,
    wrap_i64,
)


def places_of_rows(sizes: Mapping[str, int], actor_types: Sequence[str] | None) -> Ints:
    """The place that each row of an action stands for."""
    acts = np.array([actor_types is None or name in actor_types for name in sizes], np.bool_)
    return acts.repeat(list(sizes.values())).nonzero()[0] if sizes else np.empty(0, np.int64)


class PaddedAction:
    """One action's padded actors and mask. `pad` and `unpad` convert the action's values.

    `_cells` holds `slot * rows + row` for each actor, in batch order.
    """

    mask: Bools | None = None

    def __init__(
        self,
        name: str,
        space: ActionSpace,
        mask: VecActionMask,
        placement: Placement,
        places: Ints | None,
    ) -> None:
        self._name, self._space = name, space
        self._env_ids = placement.numbering.env_ids
        self._lengths = lengths_of(mask.actors)
        if isinstance(space, GLOBAL_SPACES):
            rows, self._cells = 1, self._lengths.nonzero()[0]
        else:
            rows = placement.num_places if places is None else len(places)
            self._cells = placement.cells_of(name, mask.actors)
            if places is not None:
                self._narrow_rows(placement, places)
        self._shape = len(self._lengths), rows
        self.actors = np.zeros(self._shape, np.bool_)
        self.actors.reshape(-1)[self._cells] = True
        if np.count_nonzero(self.actors) != mask.actors.items():
            self._refuse_repeats(self.actors.sum(axis=1) != self._lengths, "actor")
        if isinstance(space, CATEGORICAL_SPACES):
            allowed = getattr(mask, "mask", None)
            self._set_mask(len(space), None if allowed is None else values_of(allowed))

    def unpad(self, padded: ArrayLike | None, strict: bool) -> Any:
        if isinstance(self._space, CONTINUOUS_SPACES):
            values = self._values_of_actors(padded, "iuf", len(self._space))
            return wrap_f32(values.astype(np.float32, copy=False), self._lengths)
        picks = self._values_of_actors(padded, "iu").astype(np.int64, copy=False)
        return wrap_i64(self._indices(picks, strict)[:, None], self._lengths)

    def pad(self, buffer: AnyBuffer | None) -> Array:
        continuous = isinstance(self._space, CONTINUOUS_SPACES)
        width = len(self._space) if isinstance(self._space, CONTINUOUS_SPACES) else 1
        padded = np.zeros((*self._shape, width), np.float32 if continuous else np.int64)
        if buffer is not None or len(self._cells):
            if buffer is None or not np.array_equal(lengths_of(buffer), self._lengths):
                raise InvalidAction(f'action "{self._name}" needs one value for each actor')
            values = values_of(buffer)
            if len(values) and (values.dtype, values.shape[1]) != (padded.dtype, width):
                raise InvalidAction(
                    f'action "{self._name}" needs {padded.dtype} of width {width}, got '
                    f"{values.dtype} of width {values.shape[1]}"
                )
            if len(values):
                padded.reshape(-1, width)[self._cells] = self._picks(values)
        return padded if continuous else padded[..., 0]

    def actor_order(self) -> Array:
        """For each slot, the rows of its actors in the batch's order, padded with -1."""
        return _orders(self._cells, self._lengths, self._shape[1])

    def actee_order(self) -> Array | None:
        """For each slot, the places of its actees, padded with -1. None unless select-entity.

        Every actee must have a place.
        """
        return None

    def _picks(self, values: Array) -> Array:
        return values

    def _indices(self, picks: Ints, strict: bool) -> Ints:
        return picks

    def _narrow_rows(self, placement: Placement, places: Ints) -> None:
        row_of_place = np.full(placement.num_places, -1, np.int64)
        row_of_place[places] = np.arange(len(places))
        envs = sequence_of_rows(self._lengths)
        actor_places = self._cells - envs * placement.num_places
        rows = row_of_place[actor_places]
        if len(rows) and rows[stray := rows.argmin()] < 0:
            types = np.repeat(list(placement.sizes), list(placement.sizes.values()))
            raise InvalidArgument(
                f'env {self._env_ids[envs[stray]]}: action "{self._name}" has an actor of type '
                f'"{types[actor_places[stray]]}", which actor_types does not list for it'
            )
        self._cells = envs * len(places) + rows

    def _refuse_repeats(self, envs: Bools, role: str) -> None:
        raise InvalidObservation(
            f'env {self._env_ids[envs.argmax()]}: action "{self._name}" lists an {role} twice; '
            "padding has one place for each entity"
        )

    def _set_mask(self, choices: int, allowed: Bools | None) -> None:
        self.mask = mask = np.zeros((*self._shape, choices), np.bool_)
        if mask.size:
            mask[..., 0] = True
        if len(self._cells):
            rows = np.ones(choices, np.bool_) if allowed is None else np.ascontiguousarray(allowed)
            as_items(mask)[self._cells] = as_items(rows)

    def _values_of_actors(self, padded: ArrayLike | None, kinds: str, *width: int) -> Array:
        shape = (*self._shape, *width)
        if padded is None:
            if len(self._cells):
                raise InvalidAction(f'action "{self._name}" has actors but got no values')
            padded = np.zeros(shape, np.int64)
        values = np.asarray(padded)
        if values.shape != shape and (shape[1] != 1 or values.shape != (shape[0], *width)):
            raise InvalidAction(f'action "{self._name}" needs shape {shape}, got {values.shape}')
        if values.dtype.kind not in kinds:
            wanted = "numbers" if "f" in kinds else "integers"
            raise InvalidAction(f'action "{self._name}" needs {wanted}, got {values.dtype}')
        return values.reshape(-1, *width).take(self._cells, axis=0)


class _PaddedSelection(PaddedAction):
    """A padded select-entity action. Its choices are the places of all types."""

    __setstate__ = renaming_attributes(_num_slots="_num_places", _actee_of_slot="_actee_of_place")

    def __init__(
        self,
        name: str,
        space: ActionSpace,
        mask: VecSelectEntityActionMask,
        placement: Placement,
        places: Ints | None,
    ) -> None:
        super().__init__(name, space, mask, placement, places)
        self._num_places = placement.num_places
        self._stranded: Bools | None = None
        if not len(self._cells):
            self._actee_cells, self._actee_counts = self._cells, self._lengths  # No actees either.
            self._set_mask(self._num_places, None)
            return
        self._envs = sequence_of_rows(self._lengths)
        actee_counts = lengths_of(mask.actees)
        actee_cells = placement.cells_of(name, mask.actees)
        self._actee_cells, self._actee_counts = actee_cells, actee_counts
        # The spare item at the end takes the actees that have no place.
        table = np.full(len(actee_counts) * self._num_places + 1, -1, np.int32)
        table[actee_cells] = position_of_rows(actee_counts)
        self._actee_of_place = table[:-1].reshape(len(actee_counts), self._num_places)
        is_actee = self._actee_of_place >= 0
        allowed = is_actee.take(self._envs, axis=0)
        self._widths = actee_counts[self._envs]
        self._pairs = None if mask.mask is None else values_of(mask.mask)[:, 0]
        if self._pairs is not None:
            self._require_distinct_actees(is_actee)
            actees = self._actee_of_place.take(self._envs, axis=0)
            allowed &= self._pairs[starts_of(self._widths)[:, None] + actees]
        if placement.drops_entities or self._pairs is not None:
            # With nothing to choose from, an actor looks like an empty row.
            self._stranded = np.logical_not(allowed.any(axis=1))
            allowed[self._stranded, 0] = True
            self.actors.reshape(-1)[self._cells[self._stranded]] = False
        self._set_mask(self._num_places, allowed)

    def actee_order(self) -> Array:
        if len(self._cells):
            self._require_distinct_actees(self._actee_of_place >= 0)
        return _orders(self._actee_cells, self._actee_counts, self._num_places)

    def _require_distinct_actees(self, is_actee: Bools) -> None:
        placed, counts = self._actee_cells >= 0, self._actee_counts
        if np.count_nonzero(is_actee) != np.count_nonzero(placed):
            listed = np.bincount(sequence_of_rows(counts), placed, len(counts))
            self._refuse_repeats(is_actee.sum(axis=1) != listed, "actee")

    def _indices(self, picks: Ints, strict: bool) -> Ints:
        if not len(picks):
            return picks
        if self._stranded is not None:
            picks[self._stranded] = 0
        outside = picks.view(np.uint64) >= self._num_places
        if np.count_nonzero(outside):
            self._refuse(picks, outside, f"; expected 0 to {self._num_places - 1}")
        indices: Ints = self._actee_of_place[self._envs, picks].astype(np.int64)
        missed = indices < 0
        replaced = missed
        if self._stranded is not None:
            missed, replaced = missed & ~self._stranded, missed | self._stranded
        if strict and missed.any():
            self._refuse(picks, missed, ", which holds no actee")
        if np.count_nonzero(replaced):
            indices[replaced] = self._first_legal_actees()[replaced]
        return indices

    def _picks(self, values: Array) -> Array:
        indices = values[:, 0]
        if ((indices < 0) | (indices >= self._widths)).any():
            raise InvalidAction(f'action "{self._name}" has a value beyond its list of actees')
        cells = self._actee_cells[starts_of(self._actee_counts)[self._envs] + indices]
        return np.where(cells < 0, -1, cells - self._envs * self._num_places)[:, None]

    def _first_legal_actees(self) -> Ints:
        if self._pairs is None:
            return np.zeros(len(self._widths), np.int64)
        starts = starts_of(self._widths)
        legal = np.append(self._pairs.nonzero()[0], len(self._pairs))
        first = legal[legal.searchsorted(starts)] - starts
        return np.where(first < self._widths, first, 0)

    def _refuse(self, picks: Ints, wrong: Bools, problem: str) -> None:
        actor = wrong.argmax()
        env, row = divmod(self._cells[actor], self._shape[1])
        raise InvalidAction(
            f'env {self._env_ids[env]}: action "{self._name}": row {row} chose place '
            f"{picks[actor]}{problem}"
        )


def _orders(cells: Ints, lengths: Ints, width: int) -> Array:
    orders = np.full((len(lengths), width), -1, np.int32)
    envs = sequence_of_rows(lengths)
    orders[envs, position_of_rows(lengths)] = cells - envs * width
    return orders


def pad_action(
    name: str, space: ActionSpace, mask: Any, placement: Placement, places: Ints | None
) -> PaddedAction:
    """Pad one action. `places` holds the place of each row, or is None if each place has a row."""
    kind = _PaddedSelection if isinstance(space, SelectEntityActionSpace) else PaddedAction
    return kind(name, space, mask, placement, places)
