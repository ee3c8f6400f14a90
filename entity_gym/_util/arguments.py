"""Check arguments, and word the messages about them."""

import operator
from typing import Any

from entity_gym.errors import InvalidArgument


def at_least(minimum: int, name: str, value: Any) -> int:
    try:
        if operator.index(value) >= minimum:
            return operator.index(value)
    except TypeError:
        pass
    raise InvalidArgument(f"{name} must be an integer of at least {minimum}, got {value!r}")


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"
