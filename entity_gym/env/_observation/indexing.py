"""Find the entities that a mask of one observation names, or explain what is wrong with it."""

from collections.abc import Collection, Iterable, Mapping
from itertools import count, repeat
from typing import Any, NamedTuple

from entity_gym.env._implied_ids import are_given, default_ids
from entity_gym.env._observation.observation import Observation, given_ids
from entity_gym.env.common import EntityID, EntityName
from entity_gym.errors import InvalidObservation


class EntityRef(NamedTuple):
    type: EntityName
    row: int
    id: EntityID


def refs_of_type(obs: Observation, entity: EntityName) -> list[EntityRef]:
    ids = given_ids(obs, entity)
    if ids is None:
        ids = default_ids(entity, obs.num_entities(entity))
    return list(map(EntityRef, repeat(entity), count(), ids))


def select(
    obs: Observation, declared: Collection[EntityName], mask: Any, role: str
) -> list[EntityRef]:
    """The actors or actees (`role`) of a mask, in the order that the environment sees them."""
    ids, types = getattr(mask, f"{role}_ids"), getattr(mask, f"{role}_types")
    if not are_given(ids):
        names = named_types(declared, types, role)
        return [ref for name in names for ref in refs_of_type(obs, name)]
    if types is not None:
        raise InvalidObservation(f"has both {role}_ids and {role}_types; give one of them")
    rows_by_id = _rows_by_id(obs, declared)
    refs = [_find(obs, declared, rows_by_id, entity_id, role) for entity_id in ids]
    for name in {ref.type for ref in refs}:
        given_ids(obs, name)  # Refuses ids that do not line up with the rows.
    return refs


def ids_in(
    obs: Observation, declared: Collection[EntityName], mask: Any, role: str
) -> list[EntityID]:
    """The ids of what `select` finds, for an observation that is known to be sound."""
    ids = getattr(mask, f"{role}_ids")
    return [ref.id for ref in select(obs, declared, mask, role)] if ids is None else list(ids)


def named_types(
    declared: Collection[EntityName], types: Iterable[EntityName] | None, role: str
) -> Iterable[EntityName]:
    if types is None:
        return declared
    for name in types:
        if name not in declared:
            hint = "; give a list of names, not a string" if isinstance(types, str) else ""
            raise InvalidObservation(
                f'names the undeclared type "{types if hint else name}" in {role}_types; '
                f"the types are {list(declared)}{hint}"
            )
    return types


def _rows_by_id(
    obs: Observation, declared: Iterable[EntityName]
) -> dict[EntityID, tuple[EntityName, int]]:
    rows_by_id: dict[EntityID, tuple[EntityName, int]] = {}
    for name in declared:
        ids = obs.ids.get(name)
        if ids is not None and obs.num_entities(name):
            rows_by_id.update(zip(ids, zip(repeat(name), count()), strict=False))
    return rows_by_id


def _find(
    obs: Observation,
    declared: Collection[EntityName],
    rows_by_id: Mapping[EntityID, tuple[EntityName, int]],
    entity_id: EntityID,
    role: str,
) -> EntityRef:
    found = rows_by_id.get(entity_id)
    if found is not None:
        return EntityRef(*found, entity_id)
    match entity_id:
        case (name, row) if name in declared and given_ids(obs, name) is None:
            if row in range(obs.num_entities(name)):
                return EntityRef(name, int(row), entity_id)
    known = list(rows_by_id)
    raise InvalidObservation(
        f"names the unknown id {entity_id!r} in {role}_ids; the ids are "
        f"{known[:20]}{' and more' if len(known) > 20 else ''}"
    )
