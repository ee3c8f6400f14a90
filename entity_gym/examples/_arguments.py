"""Checks of the examples' arguments."""

from math import isfinite
from numbers import Real
from typing import Any

from entity_gym._util import at_least
from entity_gym.errors import InvalidArgument

__all__ = ["at_least", "flag", "real", "require", "step_limit"]


def require(condition: bool, problem: str) -> None:
    if not condition:
        raise InvalidArgument(problem)


def flag(name: str, value: Any) -> bool:
    require(value in (True, False), f"{name} must be true or false, got {value!r}")
    return bool(value)


def real(name: str, value: Any) -> float:
    require(isinstance(value, Real) and isfinite(value), f"{name} must be a number, got {value!r}")
    return float(value)


def step_limit(value: Any) -> Any:
    """It may be a float, such as 1e3 or infinity."""
    require(
        isinstance(value, Real) and not value < 1, f"max_steps must be at least 1, got {value!r}"
    )
    return value
