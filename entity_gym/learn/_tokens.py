"""From a ragged batch to the rows that the network reads. This is all NumPy.

A token is an entity, or the summary of a slot. Tokens are packed without padding: type by type,
and the summaries last. Only attention needs them side by side, for which there is `SideBySide`.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from entity_gym.env import ObsSpace, VecObs
from entity_gym.env._internal import GLOBAL_ENTITY, Numbering, entity_types
from entity_gym.errors import InvalidArgument, InvalidObservation
from entity_gym.learn._config import Config
from entity_gym.ragged import RaggedBufferI64
from entity_gym.ragged._internal import (
    Array,
    Bools,
    Floats,
    Ints,
    lengths_of,
    sequence_of_rows,
    values_of,
)


class SideBySide:
    """Packed rows, laid out as slots x the most rows in one slot."""

    def __init__(self, slot_of_row: Ints, slots: int) -> None:
        counts = np.bincount(slot_of_row, minlength=slots)
        #: False for padding.
        self.filled: Bools = np.arange(counts.max(initial=1)) < counts[:, None]
        order = slot_of_row.argsort(kind="stable")
        #: The row in each cell; 0 for padding.
        self.rows: Ints = np.zeros(self.filled.shape, np.int64)
        self.rows[self.filled] = order
        #: The cell of each row, counted through the whole table.
        self.cells: Ints = np.empty_like(order)
        self.cells[order] = np.flatnonzero(self.filled)


@dataclass
class Tokens:
    #: By type. The summaries are under `"__global__"`.
    features: dict[str, Floats]
    slot_of_token: Ints
    summaries: Ints
    #: Indexed as in `numbering`. A hidden entity that was left out maps to its slot's summary.
    token_of_entity: Ints
    numbering: Numbering
    left_some_out: bool
    #: In the order of the space's grids.
    maps: list[Array]

    def of(self, action: str, indices: RaggedBufferI64) -> Ints:
        """The tokens of an action's actors or actees."""
        return self.token_of_entity.take(self.numbering.of_indices(action, indices))


class Tokenizer:
    """Checks a batch against the policy's observation space, and turns it into `Tokens`."""

    #: The shape of each. Old pickles lack it.
    _grids: Mapping[str, tuple[int, ...]] = {}

    def __init__(self, obs_space: ObsSpace, config: Config) -> None:
        self._grids = {name: grid.shape for name, grid in obs_space.grids.items()}
        types = {name: list(entity.features) for name, entity in entity_types(obs_space).items()}
        self._types = list(types)
        self._columns = types | {GLOBAL_ENTITY: list(obs_space.global_features)}
        self._origin = origin = config.relative_to
        self._positions = {
            name: [columns.index(feature) for feature in config.position_features]
            for name, columns in self._columns.items()
            if origin is not None and set(config.position_features) <= set(columns)
        }
        if origin is not None and origin not in self._positions:
            raise InvalidArgument(
                f'relative_to="{origin}" must be a type with the position_features '
                f"{list(config.position_features)}; the types are {self._columns}"
            )
        #: The width of each type of token. A summary also has the number of entities of each
        #: type, which attention averages away, and the position that the others are relative to.
        self.widths = {name: len(columns) for name, columns in self._columns.items()}
        self.widths[GLOBAL_ENTITY] += len(types) + len(config.position_features) * bool(origin)

    def __call__(self, batch: VecObs, with_hidden: bool) -> Tokens:
        size = len(batch)
        names = [name for name in batch.features if name != GLOBAL_ENTITY]
        lengths = {name: np.ones(size, np.int64) for name in [*names, GLOBAL_ENTITY]}
        features: dict[str, Floats] = {}
        slots: dict[str, Ints] = {}
        kept = []
        for name in lengths:
            rows = np.empty((size, 0), np.float32)
            if name in batch.features:
                rows = values_of(batch.features[name])
                lengths[name] = lengths_of(batch.features[name])
            slots[name] = sequence_of_rows(lengths[name])
            if with_hidden or name not in batch.visible or name == GLOBAL_ENTITY:
                kept.append(np.ones(len(rows), np.bool_))
            else:
                kept.append(values_of(batch.visible[name]).ravel())
                rows, slots[name] = rows[kept[-1]], slots[name][kept[-1]]
            features[name] = self._checked(name, rows)

        # From here on, nothing is left of the hidden entities but the gaps in the entity indices.
        counts = np.zeros((size, len(self._types)), np.float32)
        for name in names:
            counts[:, self._types.index(name)] = np.bincount(slots[name], minlength=size)
        origins = [self._make_relative(features, slots, size)] if self._origin else []
        features[GLOBAL_ENTITY] = np.concatenate([features[GLOBAL_ENTITY], counts, *origins], 1)

        slot_of_token, is_kept = np.concatenate(list(slots.values())), np.concatenate(kept)
        summaries = np.arange(len(slot_of_token) - size, len(slot_of_token))
        numbering = Numbering(lengths, batch.env_ids)
        entity_of_token = np.concatenate(list(map(numbering.of_type, lengths)))[is_kept]
        token_of_entity = summaries.repeat(numbering.totals)
        token_of_entity[entity_of_token] = np.arange(len(slot_of_token))
        left_some_out = len(slot_of_token) < len(is_kept)
        maps = self._maps(batch) if self._grids or batch.grids else []
        return Tokens(
            features, slot_of_token, summaries, token_of_entity, numbering, left_some_out, maps
        )

    def _maps(self, batch: VecObs) -> list[Array]:
        given = {name: cells.shape[1:] for name, cells in batch.grids.items()}
        if given != self._grids:
            raise InvalidArgument(f"the policy needs the grids {self._grids}, got {given}")
        for name, cells in batch.grids.items():
            if cells.dtype.kind == "f" and not np.isfinite(cells).all():
                raise InvalidObservation(
                    f'the grid "{name}" holds NaN or infinity; a policy needs finite values'
                )
        return [batch.grids[name] for name in self._grids]

    def _make_relative(
        self, features: dict[str, Floats], slots: dict[str, Ints], size: int
    ) -> Floats:
        """Subtract each slot's origin from its positions. Returns the origins, 0 where absent."""
        assert self._origin is not None
        origins = np.zeros((size, len(self._positions[self._origin])), np.float32)
        if self._origin in features:
            having, first = np.unique(slots[self._origin], return_index=True)
            origins[having] = features[self._origin][first][:, self._positions[self._origin]]
        for name in self._positions.keys() & features.keys():
            features[name] = features[name].copy()
            features[name][:, self._positions[name]] -= origins[slots[name]]
        return origins

    def _checked(self, name: str, rows: Floats) -> Floats:
        columns = self._columns.get(name)
        if columns is None:
            raise InvalidArgument(f'the policy knows the types {self._types}, not "{name}"')
        if not len(rows):
            return np.empty((0, len(columns)), np.float32)
        if rows.shape[1] != len(columns):
            raise InvalidArgument(
                f'the policy needs the features {columns} of "{name}", got {rows.shape[1]} columns'
            )
        if not np.isfinite(rows).all():
            row, column = np.argwhere(~np.isfinite(rows))[0]
            raise InvalidObservation(
                f'the feature "{columns[column]}" of "{name}" is {rows[row, column]}; '
                "a policy needs finite features"
            )
        return rows
