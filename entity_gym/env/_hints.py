"""Check the hints of a space, put each in one form, and guess those that names imply.

Programs narrow a space that a game gave them, as in `replace(entity, features=["x"])`. That must
work whatever hints the game has. So a hint that has passed its check is marked by its class, and
if it no longer fits, it is dropped. Any other hint that does not fit is an error.
"""

import warnings
from collections.abc import Mapping, Sequence
from functools import cache
from math import isfinite
from typing import Any

import numpy as np

from entity_gym._util import plain_name
from entity_gym.errors import InvalidArgument
from entity_gym.ragged._internal import FEW_VALUES

_POSITION_FEATURES = (("x", "y"), ("x_pos", "y_pos"), ("pos.0", "pos.1"), ("pos_x", "pos_y"))


class _CheckedNames(list[str]):
    #: For a position: its anchor was found in some space.
    anchor_was_found = False

    def __new__(cls, *items: Any) -> Any:
        """`dataclasses.asdict` builds one from items, and must get a plain list."""
        return list(*items) if items else super().__new__(cls)


class _CheckedCategories(dict[str, list[str]]):
    only_warn = False

    def __new__(cls, *items: Any) -> Any:
        return dict(*items) if items else super().__new__(cls)


def categories_that_only_warn(categories: dict[str, list[str]]) -> dict[str, list[str]]:
    """For a game that is older than its hints. Programs rescale its features and validate them."""
    checked: _CheckedCategories = _CheckedCategories()
    checked.update(categories)
    checked.only_warn = True
    return checked


def checked_names(hint: str, given: Any, features: Sequence[str], *counts: int) -> Any:
    """The features that a hint names, as a list, or None."""
    if given is None:
        return None
    if isinstance(given, _CheckedNames):
        return given if set(given) <= set(features) else None
    names = [given] if isinstance(given, str) else given
    if not _is_text_list(names) or len(names) not in counts or len(set(names)) < len(names):
        wanted = " or ".join(map(str, counts))
        raise InvalidArgument(f"{hint} must name {wanted} different features, got {given!r}")
    for name in names:
        _require_known(hint, name, features)
    checked = _CheckedNames()
    checked.extend(map(plain_name, names))
    return checked


def checked_categories(given: Any, features: Sequence[str]) -> Any:
    """The labels of each feature that holds an index, as a dict of lists, or None."""
    if given is None:
        return None
    if not isinstance(given, Mapping):
        raise InvalidArgument(f"categories must map names to lists of labels, got {given!r}")
    checked = _CheckedCategories()
    checked.only_warn = getattr(given, "only_warn", False)
    for name, labels in given.items():
        if name not in features and isinstance(given, _CheckedCategories):
            continue
        _require_known("categories", name, features)
        if not _is_text_list(labels) or not labels:
            raise InvalidArgument(
                f'the categories of "{name}" must be a list of text labels, got {labels!r}'
            )
        checked[plain_name(name)] = list(map(plain_name, labels))
    return checked or None


def checked_bounds(given: Any) -> list[float] | None:
    if given is None:
        return None
    try:
        left, bottom, right, top = bounds = [float(edge) for edge in given]
        are_numbers = not isinstance(given, str) and all(map(isfinite, bounds))
        if are_numbers and left < right and bottom != top:
            return bounds
    except (TypeError, ValueError):
        pass
    raise InvalidArgument(
        "bounds must be four finite numbers, [left, bottom, right, top], with left < right and "
        f"bottom != top; got {given!r}"
    )


def check_anchors(entities: Mapping[str, Any]) -> None:
    anchors = {name: a for name, e in entities.items() if (a := getattr(e, "anchor", None))}
    for name, anchor in anchors.items():
        position = entities[name].position
        if anchor in entities and isinstance(position, _CheckedNames):
            position.anchor_was_found = True
        elif anchor not in entities and not getattr(position, "anchor_was_found", False):
            raise InvalidArgument(
                f'type "{name}" has the anchor "{anchor}"; the types are {list(entities)}'
            )
        path = [name, anchor]
        while path[-1] in anchors and path[-1] not in path[:-1]:
            path.append(anchors[path[-1]])
        if path[-1] in path[:-1]:
            raise InvalidArgument(f"anchors must not form a circle, got {' -> '.join(path)}")


def position_of(entity: Any) -> list[str] | None:
    """The features that hold an entity's position, by its hint or else by their names."""
    guesses = ([x, y] for x, y in _POSITION_FEATURES if {x, y} <= set(entity.features))
    return entity.position or next(guesses, None)


def heading_of(entity: Any) -> list[str] | None:
    """Likewise for its heading."""
    is_angle = "direction" in entity.features and "direction" not in (entity.categories or {})
    return entity.heading or (["direction"] if is_angle else None)


def category_fault(values: Any, names: Sequence[str], categories: Any) -> str | None:
    """What is wrong with the indices in `values`, whose last axis has the columns `names`."""
    for name, labels in (categories or {}).items():
        column = values[..., names.index(name)]
        if column.size <= FEW_VALUES and _indices(len(labels)).issuperset(column.ravel().tolist()):
            continue
        valid = column < len(labels)
        if column.dtype.kind == "f":
            valid &= (column >= 0) & (column == np.floor(column))
        if not valid.all() and getattr(categories, "only_warn", False):
            message = f'"{name}" no longer holds an index; drop its categories from the space'
            warnings.warn(message, RuntimeWarning, stacklevel=1)
        elif not valid.all():
            return (
                f'"{name}" is {column[~valid][0]:g}; expected an index from 0 to '
                f"{len(labels) - 1} into its categories {labels}"
            )
    return None


@cache
def _indices(count: int) -> frozenset[int]:
    return frozenset(range(count))


def _is_text_list(values: Any) -> bool:
    return isinstance(values, list | tuple) and all(isinstance(each, str) for each in values)


def _require_known(hint: str, name: str, features: Sequence[str]) -> None:
    if name not in features:
        raise InvalidArgument(f'{hint} names "{name}", which is not among {list(features)}')
