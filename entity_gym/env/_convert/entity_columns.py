"""From the ids and types that masks name to entity indices, for a whole batch at once.

It gives the same answers as `select` does for one observation, and leaves it to `select` to explain
what is wrong.
"""

import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, compress, repeat
from operator import add, is_not
from typing import Any

import numpy as np

from entity_gym.env._convert.columns import Irregular, int_array, int_column, repeated
from entity_gym.env._implied_ids import are_given
from entity_gym.env.common import EntityID, EntityName
from entity_gym.ragged._internal import FEW_VALUES, Ints, ranges

_union = set().union
_flatten = chain.from_iterable
_NONES = repeat(None)
_COMPARABLE = {list, tuple, range}

NO_INDICES = np.empty((0, 1), np.int64)


@dataclass(slots=True)
class Selection:
    """The actors or actees of one action, for one environment after another."""

    #: How many each environment has, as a list and as an array.
    counts: list[int]
    lengths: Ints
    #: The entity index of each, as a column.
    indices: Ints
    ids: list[EntityID]


class EntityColumns:
    """The entity counts and ids of a batch of observations, by type."""

    _index_maps: list[dict[EntityID, int]] | None = None
    _repeated_ids = False

    def __init__(
        self,
        counts: dict[EntityName, list[int]],
        lengths: dict[EntityName, Ints],
        ids: Sequence[Mapping[EntityName, Any]],
        types_with_ids: set[EntityName],
    ) -> None:
        self._types_with_ids = types_with_ids
        self._counts = counts
        self._lengths = lengths
        self._ids = ids
        self._size = len(ids)
        self._firsts: dict[EntityName, list[int]] = {}

    def firsts(self, entity: EntityName) -> list[int]:
        """The `first_indices` of a type or of the global entity. For the few environments of a
        small batch, adding lists is several times as fast as adding arrays."""
        firsts = self._firsts.get(entity)
        if firsts is None:
            for name, counts in self._counts.items():
                if name == entity:
                    break
                firsts = counts if firsts is None else list(map(add, firsts, counts))
            firsts = self._firsts[entity] = firsts or [0] * self._size
        return firsts

    def select(self, ids: list[Any], types: list[Any]) -> Selection:
        """Resolve the `*_ids` and `*_types` of each environment's mask."""
        size = self._size
        with_ids = sum(map(is_not, ids, _NONES))
        if not with_ids and types.count(types[0]) == size:
            names = self._counts if types[0] is None else types[0]
            return self._whole_type(*names) if len(names) == 1 else self._whole_types(names)
        if with_ids == size == types.count(None):
            return self._by_ids(
                ids if _COMPARABLE.issuperset(map(type, ids)) else [*map(list, ids)]
            )
        return self._one_by_one(ids, types)

    def require_sound_ids(self) -> None:
        """For validation: one id per row, and no id twice in an observation."""
        columns, total = [], 0
        for name in self._types_with_ids:
            column, counts = [ids.get(name, ()) for ids in self._ids], self._counts[name]
            sizes = list(map(len, column))
            if sizes != counts:
                for ids, size, rows in zip(self._ids, sizes, counts):
                    if size != rows and name in ids:
                        raise Irregular
            columns.append(column)
            total += sum(sizes)
        if sum(map(len, map(_union, *columns))) != total:
            raise Irregular

    def _ids_of(self, entity: EntityName) -> Iterable[Sequence[EntityID]]:
        """Each environment's ids of a type. Where it gave none, they are `(type, row)`."""
        counts = self._counts[entity]
        column = [ids.get(entity, ()) for ids in self._ids]
        sizes = list(map(len, column))
        if sizes == counts:
            return column
        defaults = list(zip(repeat(entity), range(max(counts))))
        if not any(sizes):
            return (defaults[:rows] for rows in counts)
        if any(size != rows for size, rows in zip(sizes, counts) if size and rows):
            raise Irregular
        triples = zip(column, sizes, counts)
        return (ids if size == rows else defaults[:rows] for ids, size, rows in triples)

    def _whole_types(self, wanted: Iterable[EntityName]) -> Selection:
        names = [name for name in wanted if any(self._counts[name])]
        if not names:
            return Selection(*repeated(0, self._size), NO_INDICES, [])
        if len(names) == 1:
            return self._whole_type(names[0])
        firsts = list(_flatten(zip(*map(self.firsts, names))))
        columns = [self._counts[name] for name in names]
        indices = _runs(firsts, list(_flatten(zip(*columns))))
        ids = list(_flatten(_flatten(zip(*map(self._ids_of, names)))))
        counts = list(map(sum, zip(*columns)))
        return Selection(counts, int_array(counts), indices, ids)

    def _whole_type(self, entity: EntityName) -> Selection:
        counts, ids = self._counts[entity], list(_flatten(self._ids_of(entity)))
        return Selection(counts, self._lengths[entity], _runs(self.firsts(entity), counts), ids)

    def _by_ids(self, wanted: list[Sequence[EntityID]]) -> Selection:
        counts, all_ids = list(map(len, wanted)), list(_flatten(wanted))
        if not all_ids:
            return self._whole_types([])
        pairs = zip(self._index_by_id(), wanted)
        try:
            indices = [index_of[entity_id] for index_of, ids in pairs for entity_id in ids]
        except KeyError:
            return self._one_by_one(wanted, [None] * self._size)
        if self._repeated_ids:
            for name, type_counts in self._counts.items():
                if type_counts == counts and self._are_the_ids_of(name, all_ids):
                    return self._whole_type(name)
            self._warn_if_ambiguous(wanted)
        return Selection(counts, int_array(counts), int_column(indices), all_ids)

    def _are_the_ids_of(self, entity: EntityName, wanted: list[EntityID]) -> bool:
        """Whether the masks list one whole type in order, and no other. They then mean each of its
        entities, even if some share an id."""
        if _differ([*_flatten(self._aligned_ids(entity))], wanted):
            return False
        others = self._types_with_ids - {entity}
        return set(wanted).isdisjoint(_flatten(ids.get(n, ()) for n in others for ids in self._ids))

    def _index_by_id(self) -> list[dict[EntityID, int]]:
        if self._index_maps is None:
            names = [name for name in self._counts if name in self._types_with_ids]
            columns = [zip(self._aligned_ids(name), self.firsts(name)) for name in names]
            maps: list[dict[EntityID, int]] = []
            index_of: dict[EntityID, int] = {}
            previous = None
            for types in zip(*columns) if columns else repeat((), self._size):
                # Games often number their entities alike, and comparing is cheaper than hashing.
                if _differ(types, previous):
                    previous, index_of, total = types, {}, 0
                    for ids, start in types:
                        total += len(ids)
                        for index, entity_id in enumerate(ids, start):
                            index_of[entity_id] = index
                    if len(index_of) != total:
                        self._repeated_ids = True
                maps.append(index_of)
            self._index_maps = maps
        return self._index_maps

    def _aligned_ids(self, entity: EntityName) -> list[Sequence[EntityID]]:
        """Ids that do not line up with their rows are left out, so naming one is an error."""
        column, counts = [ids.get(entity, ()) for ids in self._ids], self._counts[entity]
        if not set(map(type, column)) <= _COMPARABLE:
            column = list(map(list, column))
        if list(map(len, column)) == counts:
            return column
        return [ids if len(ids) == rows else () for ids, rows in zip(column, counts)]

    def _one_by_one(self, ids: Sequence[Any], types: Sequence[Any]) -> Selection:
        """Masks that differ in form from one environment to the next."""
        indices: list[int] = []
        all_ids: list[EntityID] = []
        counts = []
        for env, (wanted, names) in enumerate(zip(ids, types)):
            if are_given(wanted):
                if names is not None:
                    raise Irregular
                wanted = list(wanted)
                indices += [self._index_of(env, entity_id) for entity_id in wanted]
            else:
                wanted = []
                for name in self._counts if names is None else names:
                    if rows := self._counts[name][env]:
                        start = self.firsts(name)[env]
                        indices += range(start, start + rows)
                        given = self._ids[env].get(name, ())
                        if len(given) not in (0, rows):
                            raise Irregular
                        wanted.extend(given if len(given) else zip(repeat(name), range(rows)))
            all_ids += wanted
            counts.append(len(wanted))
        if self._repeated_ids:
            self._warn_if_ambiguous([each if are_given(each) else () for each in ids])
        return Selection(counts, int_array(counts), int_column(indices), all_ids)

    def _index_of(self, env: int, entity_id: EntityID) -> int:
        index = self._index_by_id()[env].get(entity_id)
        if index is not None:
            return index
        name, row = entity_id if isinstance(entity_id, tuple) else ()
        if len(self._ids[env].get(name, ())) or row not in range(self._counts[name][env]):
            raise Irregular
        return int(self.firsts(name)[env] + row)

    def _warn_if_ambiguous(self, wanted: Sequence[Sequence[EntityID]]) -> None:
        # Not an error: 0.1.10 took the last such entity too, and some programs count on it.
        for ids, named in compress(zip(self._ids, wanted), map(len, wanted)):
            owners = Counter(chain.from_iterable(ids.values()))
            if any(owners[entity_id] > 1 for entity_id in named):
                warnings.warn(
                    "a mask names an id that several entities share, so the last of them is "
                    "used; give each entity its own id (ValidatingEnv shows which)",
                    RuntimeWarning,
                    stacklevel=1,
                )
                return


def _runs(firsts: list[int], counts: list[int]) -> Ints:
    """A column of `count` indices from each `first` on."""
    if counts.count(1) == len(counts):
        return int_column(firsts)
    if len(counts) > FEW_VALUES:
        return ranges(int_array(firsts), int_array(counts))[:, None]
    return int_column([*_flatten(map(range, firsts, map(add, firsts, counts)))])


def _differ(left: object, right: object) -> bool:
    try:
        return left != right
    except ValueError:  # A NumPy scalar was compared with a tuple, element by element.
        return True
