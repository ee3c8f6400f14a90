"""From the ids and types that masks name to entity indices, for a whole batch at once.

It gives the same answers as `select` does for one observation, and leaves it to `select` to explain
what is wrong.
"""

import warnings
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, compress, repeat
from operator import add, is_not
from typing import Any

from entity_gym.env._convert.columns import Irregular, int_array, int_column, repeated
from entity_gym.env.common import EntityID, EntityName
from entity_gym.ragged._internal import Ints, ranges

# Below this many environments a Python loop beats the fixed cost of the NumPy calls.
_FEW_ENVIRONMENTS = 12
_union = set().union
_NONES = repeat(None)
_COMPARABLE = {list, tuple, range}


@dataclass(slots=True)
class Selection:
    """The actors or actees of one action in each environment."""

    counts: list[int]
    lengths: Ints  # The counts, as an array.
    indices: Ints  # A row for each.
    ids: list[list[EntityID]]  # Fresh lists, so the environment may keep or change them.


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
        self._starts: dict[EntityName | None, list[int]] = {}
        # The types that are known to have an id for every row, and each environment's ids.
        self._whole_ids: dict[EntityName, list[Any]] = {}

    def starts(self, entity: EntityName | None) -> list[int]:
        """The index of a type's first entity in each environment; for None, of the global one."""
        starts = self._starts.get(entity)
        if starts is None:
            for name, counts in self._counts.items():
                if name == entity:
                    break
                starts = counts if starts is None else list(map(add, starts, counts))
            starts = self._starts[entity] = starts or [0] * self._size
        return starts

    def select(self, ids: list[Any], types: list[Any]) -> Selection:
        """Resolve the `*_ids` and `*_types` of each environment's mask."""
        size = self._size
        with_ids = sum(map(is_not, ids, _NONES))
        if not with_ids:
            if types.count(types[0]) == size:
                names = self._counts if types[0] is None else types[0]
                if len(names) == 1:
                    return self._whole_type(*names)
                if len(names) == 0:
                    return Selection(*repeated(0, size), int_column(), [[] for _ in range(size)])
                if size > _FEW_ENVIRONMENTS:
                    return self._whole_types(names)
        elif with_ids == size == types.count(None):
            return self._by_ids(list(map(list, ids)))
        return self._one_by_one(ids, types)

    def require_sound_ids(self) -> None:
        """For validation: one id per row, and no id twice in an observation."""
        columns, total = [], 0
        for name in self._types_with_ids:
            column, counts = [ids.get(name, ()) for ids in self._ids], self._counts[name]
            sizes = list(map(len, column))
            if sizes == counts:
                self._whole_ids[name] = column
            else:
                for ids, size, rows in zip(self._ids, sizes, counts):
                    if size != rows and name in ids:
                        raise Irregular
            columns.append(column)
            total += sum(sizes)
        if sum(map(len, map(_union, *columns))) != total:
            raise Irregular

    def _ids_of(self, entity: EntityName) -> list[list[EntityID]]:
        if entity in self._whole_ids:
            return list(map(list, self._whole_ids[entity]))
        counts = self._counts[entity]
        column = [ids.get(entity, ()) for ids in self._ids]
        if list(map(len, column)) == counts:
            self._whole_ids[entity] = column
            return list(map(list, column))
        defaults = list(zip(repeat(entity), range(max(counts))))
        chosen = [
            list(ids) if rows and len(ids) else defaults[:rows] for ids, rows in zip(column, counts)
        ]
        if list(map(len, chosen)) != counts:
            raise Irregular
        return chosen

    def _whole_type(self, entity: EntityName, ids: list[list[EntityID]] | None = None) -> Selection:
        counts, lengths, starts = self._counts[entity], self._lengths[entity], self.starts(entity)
        if counts.count(1) == self._size:
            indices = int_column(*starts)
        elif self._size > _FEW_ENVIRONMENTS:
            indices = ranges(int_array(starts), lengths)[:, None]
        else:
            indices = int_column(*chain(*map(range, starts, map(add, starts, counts))))
        return Selection(counts, lengths, indices, ids or self._ids_of(entity))

    def _whole_types(self, names: Collection[EntityName]) -> Selection:
        size = self._size
        ids: list[list[EntityID]] | None = None
        all_starts: list[int] = []
        all_counts: list[int] = []
        for name in names:
            if any(self._counts[name]):
                ids = list(map(add, ids, self._ids_of(name))) if ids else self._ids_of(name)
                all_starts += self.starts(name)
                all_counts += self._counts[name]
        starts = int_array(all_starts).reshape(-1, size)
        counts = int_array(all_counts).reshape(-1, size)
        lengths = counts.sum(axis=0)
        indices = ranges(starts.T.ravel(), counts.T.ravel())[:, None]
        return Selection(lengths.tolist(), lengths, indices, ids or [[] for _ in range(size)])

    def _by_ids(self, wanted: list[list[EntityID]]) -> Selection:
        counts = list(map(len, wanted))
        if not any(counts):
            return Selection(counts, int_array(counts), int_column(), wanted)
        for name, type_counts in self._counts.items():
            if type_counts == counts and self._are_the_ids_of(name, wanted):
                return self._whole_type(name, wanted)
        pairs = zip(self._index_by_id(), wanted)
        try:
            indices = [index_of[entity_id] for index_of, ids in pairs for entity_id in ids]
        except KeyError:
            return self._one_by_one(wanted, [None] * self._size)
        if self._repeated_ids:
            self._warn_if_ambiguous(wanted)
        return Selection(counts, int_array(counts), int_column(*indices), wanted)

    def _are_the_ids_of(self, entity: EntityName, wanted: list[list[EntityID]]) -> bool:
        """Whether the masks list one whole type and nothing else, so that no map is needed."""
        if _differ([list(ids.get(entity, ())) for ids in self._ids], wanted):
            return False
        if len(self._types_with_ids) == 1:
            return True
        others = [each for ids in self._ids for name, each in ids.items() if name != entity]
        few, many = (wanted, others) if len(wanted[0]) == 1 else (others, wanted)
        return set(chain.from_iterable(few)).isdisjoint(chain.from_iterable(many))

    def _index_by_id(self) -> list[dict[EntityID, int]]:
        if self._index_maps is None:
            names = [name for name in self._counts if name in self._types_with_ids]
            columns = [zip(self._placeable_ids(name), self.starts(name)) for name in names]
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

    def _placeable_ids(self, entity: EntityName) -> list[Sequence[EntityID]]:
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
        chosen: list[list[EntityID]] = []
        for env, (wanted, names) in enumerate(zip(ids, types)):
            if wanted is not None:
                if names is not None:
                    raise Irregular
                wanted = list(wanted)
                indices += [self._index_of(env, entity_id) for entity_id in wanted]
            else:
                wanted = []
                for name in self._counts if names is None else names:
                    if rows := self._counts[name][env]:
                        start = self.starts(name)[env]
                        indices += range(start, start + rows)
                        given = self._ids[env].get(name, ())
                        if len(given) not in (0, rows):
                            raise Irregular
                        wanted.extend(given if len(given) else zip(repeat(name), range(rows)))
            chosen.append(wanted)
        if self._repeated_ids:
            self._warn_if_ambiguous([() if each is None else each for each in ids])
        counts = list(map(len, chosen))
        return Selection(counts, int_array(counts), int_column(*indices), chosen)

    def _index_of(self, env: int, entity_id: EntityID) -> int:
        index = self._index_by_id()[env].get(entity_id)
        if index is not None:
            return index
        name, row = entity_id if isinstance(entity_id, tuple) else ()
        if len(self._ids[env].get(name, ())) or row not in range(self._counts[name][env]):
            raise Irregular
        return self.starts(name)[env] + int(row)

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


def _differ(left: object, right: object) -> bool:
    try:
        return left != right
    except ValueError:  # A NumPy scalar was compared with a tuple, element by element.
        return True
