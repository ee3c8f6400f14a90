"""Ids that a game left unsaid, and that were spelled out for an agent."""

from copy import copy
from itertools import repeat
from typing import Any


class ImpliedIds(list[Any]):
    """The `(type, row)` of entities that have no ids, or the ids that a mask's types stand for.

    In a mask they stand beside the types, which still say who is meant: two types may use the
    same ids.
    """


def default_ids(entity: str, rows: int) -> ImpliedIds:
    return ImpliedIds(zip(repeat(entity), range(rows)))


def ids_or_default(ids: Any, entity: str, rows: int) -> Any:
    """What a game gave as the ids of a type, unless that is none for its rows."""
    return default_ids(entity, rows) if ids is None or len(ids) == 0 < rows else ids


def are_given(ids: Any) -> bool:
    """Whether these are ids that the game gave."""
    return ids is not None and type(ids) is not ImpliedIds


def without_implied_ids(mask: Any) -> Any:
    """A shallow copy of a mask, as its game could have given it."""
    mask = copy(mask)
    for name, value in vars(mask).items():
        if type(value) is ImpliedIds:
            setattr(mask, name, None)
    return mask
