"""Find the first difference between two batches."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np


def first_difference(left: Any, right: Any, path: str = "batch") -> str | None:
    """Describe the first difference, as in `batch.reward: [1.] and [2.]`. None if there is none."""
    parts: list[tuple[Any, Any, str]]
    if type(left) is type(right) and is_dataclass(left):
        names = [field.name for field in fields(left)]
        parts = [(getattr(left, name), getattr(right, name), f"{path}.{name}") for name in names]
    elif isinstance(left, Mapping) and isinstance(right, Mapping):
        if left.keys() != right.keys():
            return f"{path}: the keys {list(left)} and {list(right)}"
        parts = [(left[key], right[key], f"{path}[{key!r}]") for key in left]
    elif hasattr(left, "as_array") and hasattr(right, "as_array"):
        parts = [
            (left.size1(), right.size1(), f"{path}.size1()"),
            (left.as_array(), right.as_array(), path),
        ]
    elif left is None or right is None:
        return None if left is right else f"{path}: only one is None"
    elif np.array_equal(left, right, equal_nan=True):
        return None
    else:
        shown = [np.array2string(np.ravel(side), threshold=24) for side in (left, right)]
        return f"{path}: {shown[0]} and {shown[1]}"
    return next(filter(None, (first_difference(*part) for part in parts)), None)
