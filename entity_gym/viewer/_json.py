"""Numbers and colours as the browser takes them."""

from math import isfinite, isnan
from typing import Any

from entity_gym.rendering._internal import Colour

Json = dict[str, Any]
_DIGITS = 6


def json_number(value: float) -> float | str:
    """Whole numbers stay exact, and others keep six digits.

    JSON has no NaN or infinity, so those become the strings that JavaScript's `Number` reads.
    """
    if not isfinite(value):
        return "NaN" if isnan(value) else "Infinity" if value > 0 else "-Infinity"
    return int(value) if value % 1 == 0 else float(f"{value:.{_DIGITS}g}")


def json_numbers(values: list[float]) -> list[float | str]:
    return list(map(json_number, values))


def json_colour(colour: Colour) -> str:
    return f"#{bytes(colour).hex()}"
