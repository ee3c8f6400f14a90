"""Users' names as text."""

from typing import Any

import numpy as np


def plain_name(name: Any) -> Any:
    """A string as exactly a `str`. A member of a string enum would format as `Kind.NAME`."""
    return str.__str__(name) if isinstance(name, str) else name


def printable(value: object) -> str:
    """One line that cannot control a terminal: any other character becomes its escape."""
    if type(value) is tuple:  # An id, which may hold a name or a NumPy number.
        value = tuple(plain_name(v.item() if isinstance(v, np.generic) else v) for v in value)
    text = str(plain_name(value))
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)
