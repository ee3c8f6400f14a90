"""Check a ragged batch against a policy's spaces, and turn it into frames. This is all NumPy."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from entity_gym.env import ActionSpace, ObsSpace, SelectEntityActionSpace, VecObs
from entity_gym.env._internal import CATEGORICAL_SPACES, GLOBAL_ENTITY, Numbering, entity_types
from entity_gym.errors import InvalidArgument, InvalidObservation
from entity_gym.learn._frames import Frames
from entity_gym.learn._rows import Rows
from entity_gym.ragged._internal import (
    Array,
    Bools,
    Floats,
    Ints,
    lengths_of,
    position_of_rows,
    sequence_of_rows,
    starts_of,
    sum_by_sequence,
    values_of,
)


class RaggedReader:
    def __init__(self, obs_space: ObsSpace, action_space: Mapping[str, ActionSpace]) -> None:
        self._actions = action_space
        self._grids = {name: grid.shape for name, grid in obs_space.grids.items()}
        types = {name: list(entity.features) for name, entity in entity_types(obs_space).items()}
        self._types = list(types)
        self._columns = types | {GLOBAL_ENTITY: list(obs_space.global_features)}

    def read(self, batch: VecObs, with_hidden: bool, stand_ins: Bools | None = None) -> Frames:
        """Frames that hold arrays, for `to_device`.

        :param stand_ins: A flag for each type, whose entities are the viewers where none acts.
        """
        size = len(batch)
        lengths = {n: lengths_of(rows) for n, rows in batch.features.items() if n != GLOBAL_ENTITY}
        features = {n: self._features(batch, n) for n in {**batch.features, **self._columns}}
        lengths[GLOBAL_ENTITY] = np.ones(size, np.int64)

        # A number counts through the entities of the whole batch, and each slot's summary is last.
        numbering = Numbering(lengths, batch.env_ids)
        summaries = numbering.totals.cumsum() - 1
        runs = np.stack(list(lengths.values()), axis=1).ravel()
        references = np.empty((len(numbering), 2), np.int64)
        types = [list(self._columns).index(name) for name in lengths]
        references[:, 0], references[:, 1] = (
            np.tile(types, size).repeat(runs),
            position_of_rows(runs),
        )
        #: A hidden entity gets the number of its summary.
        shown_as = np.arange(len(numbering))

        entities, hidden = {}, {}
        for name in self._types:
            rows, counts = features[name], lengths.get(name, np.zeros(size, np.int64))
            if name in batch.visible and not (seen := values_of(batch.visible[name])[:, 0]).all():
                numbers, slots = numbering.of_type(name), sequence_of_rows(counts)[~seen]
                unseen = np.bincount(slots, minlength=size)
                if with_hidden:
                    indices = references[numbers[~seen], 1:].astype(np.float32)
                    secrets = self._finite(name, rows[~seen])
                    hidden[name] = _rows(np.hstack([secrets, indices]), unseen)
                rows, counts = rows[seen], counts - unseen
                references[numbers[seen], 1] = position_of_rows(counts)
                shown_as[numbers[~seen]] = summaries[slots]
            entities[name] = _rows(self._finite(name, rows), counts)

        acting, actees, allowed = {}, {}, {}
        for name, space in self._actions.items():
            mask: Any = batch.action_masks.get(name)
            acting[name] = _named(numbering, shown_as, name, mask and mask.actors)
            if isinstance(space, SelectEntityActionSpace):
                numbers, counts = _named(numbering, shown_as, name, mask and mask.actees)
                actees[name] = _rows(references.take(numbers, axis=0), counts)
                allowed[name] = _allowed_actees(name, mask, acting[name][1], counts)
            elif isinstance(space, CATEGORICAL_SPACES):
                allowed[name] = _allowed_choices(name, mask, acting[name][1], len(space))

        views = np.zeros(len(numbering), np.bool_)
        for numbers, _ in acting.values():
            views[numbers] = True
        if stand_ins is not None:
            idle = _ends_to_counts(views.cumsum()[summaries]) == 0
            is_visible = shown_as == np.arange(len(views))
            views |= idle.repeat(numbering.totals) & stand_ins[references[:, 0]] & is_visible
        views[summaries] |= _ends_to_counts(views.cumsum()[summaries]) == 0
        viewers_so_far = views.cumsum()
        viewers = _ends_to_counts(viewers_so_far[summaries])
        first_viewers = starts_of(viewers)
        actors = {
            name: _rows(viewers_so_far[numbers] - 1 - first_viewers.repeat(counts), counts)
            for name, (numbers, counts) in acting.items()
        }
        parts: Any = self._finite(GLOBAL_ENTITY, features[GLOBAL_ENTITY]), self._maps(batch)
        viewing = _rows(references.compress(views, axis=0), viewers)
        return Frames(parts[0], parts[1], entities, hidden, viewing, actors, actees, allowed)

    def _features(self, batch: VecObs, name: str) -> Floats:
        columns = self._columns.get(name)
        if columns is None:
            known, unknown = self._types, [n for n in batch.features if n not in self._columns]
            raise InvalidArgument(f'the policy knows the types {known}, not "{unknown[0]}"')
        rows = np.empty((len(batch) * (name == GLOBAL_ENTITY), 0), np.float32)
        if name in batch.features:
            rows = values_of(batch.features[name])
        if not len(rows):
            return np.empty((0, len(columns)), np.float32)
        if rows.shape[1] != len(columns):
            raise InvalidArgument(
                f'the policy needs the features {columns} of "{name}", got {rows.shape[1]} columns'
            )
        return rows

    def _finite(self, name: str, rows: Floats) -> Floats:
        if not np.isfinite(rows).all():
            row, column = np.argwhere(~np.isfinite(rows))[0]
            raise InvalidObservation(
                f'the feature "{self._columns[name][column]}" of "{name}" is {rows[row, column]}; '
                "a policy needs finite features"
            )
        return rows

    def _maps(self, batch: VecObs) -> dict[str, Array]:
        given = {name: cells.shape[1:] for name, cells in batch.grids.items()}
        if given != self._grids:
            raise InvalidArgument(f"the policy needs the grids {self._grids}, got {given}")
        for name, cells in batch.grids.items():
            if cells.dtype.kind == "f" and not np.isfinite(cells).all():
                raise InvalidObservation(
                    f'the grid "{name}" holds NaN or infinity; a policy needs finite values'
                )
        return {name: batch.grids[name] for name in self._grids}


def no_legal_choice(action: str) -> InvalidObservation:
    return InvalidObservation(
        f'action "{action}" has an actor whose mask row is all false; '
        "each actor needs a legal choice"
    )


def _named(numbering: Numbering, shown_as: Ints, action: str, buffer: Any) -> tuple[Ints, Ints]:
    """The numbers of an action's actors or actees, and how many each slot has."""
    if buffer is None or not buffer.items():
        return shown_as[:0], np.zeros_like(numbering.totals)
    return shown_as.take(numbering.of_indices(action, buffer)), lengths_of(buffer)


def _allowed_choices(action: str, mask: Any, actors: Ints, choices: int) -> Rows:
    if not actors.any() or mask.mask is None:
        return _rows(np.ones((actors.sum(), choices), np.bool_), actors)
    if not (flags := values_of(mask.mask)).any(axis=1).all():
        raise no_legal_choice(action)
    return _rows(flags, actors)


def _allowed_actees(action: str, mask: Any, actors: Ints, actees: Ints) -> Rows:
    choices = actees.repeat(actors)
    flags = np.ones(choices.sum(), np.bool_)
    if len(flags) and mask.mask is not None:
        flags = values_of(mask.mask).ravel()
    if not sum_by_sequence(flags, choices).all():
        raise no_legal_choice(action)
    return _rows(flags, actors * actees)


def _ends_to_counts(ends: Ints) -> Ints:
    counts = ends.copy()
    counts[1:] -= ends[:-1]
    return counts


def _rows(values: Any, lengths: Any) -> Rows:
    return Rows(values, lengths)
