"""Paint shapes and words on an RGB array. Coordinates are pixels, with y down."""

from collections.abc import Callable
from math import ceil, cos, floor, sin

import numpy as np
from numpy.typing import NDArray

from entity_gym.ragged._internal import Array
from entity_gym.rendering._font import lettering
from entity_gym.rendering._palette import BACKGROUND, INK, Colour

Image = NDArray[np.uint8]


def _plus(x: Array, y: Array) -> Array:
    distance: Array = np.maximum(np.maximum(abs(x), abs(y)) - 1, np.minimum(abs(x), abs(y)) - 0.36)
    return distance


# How far a point is outside each shape, for a radius of 1. Inside, it is negative.
_DISTANCES: dict[str, Callable[[Array, Array], Array]] = {
    "disc": lambda x, y: np.hypot(x, y) - 0.95,
    "square": lambda x, y: np.maximum(abs(x), abs(y)) - 0.85,
    "diamond": lambda x, y: (abs(x) + abs(y) - 1.1) * 0.71,
    "triangle": lambda x, y: np.maximum(y - 0.8, 0.87 * abs(x) - 0.5 * y - 0.5),
    "plus": _plus,
    "ring": lambda x, y: abs(np.hypot(x, y) - 0.7) - 0.26,
    "cross": lambda x, y: _plus((x + y) * 0.71, (x - y) * 0.71),
    "frame": lambda x, y: abs(np.maximum(abs(x), abs(y)) - 0.64) - 0.22,
    "mark": lambda x, y: np.hypot(x, y) - 0.5,
}


def draw_shape(image: Image, shape: str, x: float, y: float, radius: float, colour: Colour) -> None:
    """A shape of `_DISTANCES`. Any other is a square."""
    distance = _DISTANCES.get(shape, _DISTANCES["square"])
    patch, dx, dy = _around(image, x, y, 1.2 * radius, 1.2 * radius)
    _paint(patch, distance(dx / radius, dy / radius) * radius, colour, outlined=radius >= 3)


def draw_box(image: Image, x: float, y: float, wide: float, high: float, colour: Colour) -> None:
    """`wide` and `high` are half its sides."""
    patch, dx, dy = _around(image, x, y, wide, high)
    _paint(patch, np.maximum(abs(dx) - wide, abs(dy) - high), colour, min(wide, high) >= 3)


def draw_pointer(image: Image, x: float, y: float, angle: float, start: float, size: float) -> None:
    """An arrowhead of length `size`, whose base is `start` away from the point."""
    x, y = x + start * cos(angle), y + start * sin(angle)
    patch, dx, dy = _around(image, x, y, size, size)
    along, across = dx * cos(angle) + dy * sin(angle), dy * cos(angle) - dx * sin(angle)
    distance = np.maximum(-along, 0.87 * abs(across) + 0.5 * (along - size))
    _paint(patch, distance, INK, outlined=size >= 3)


def draw_text(image: Image, text: str, x: int, y: int, zoom: int, colour: Colour = INK) -> None:
    """One line, from its top left corner. What does not fit is cut off."""
    patch = image[y:, x:]
    pixels = lettering(text[: patch.shape[1]]).repeat(zoom, axis=0).repeat(zoom, axis=1)
    pixels = pixels[: patch.shape[0], : patch.shape[1]]
    patch[: pixels.shape[0], : pixels.shape[1]][pixels] = colour


def _around(
    image: Image, x: float, y: float, wide: float, high: float
) -> tuple[Image, Array, Array]:
    """The pixels near a point, and the offsets of their centres from it."""
    top, left = max(0, floor(y - high) - 2), max(0, floor(x - wide) - 2)
    patch = image[top : max(0, ceil(y + high) + 2), left : max(0, ceil(x + wide) + 2)]
    dy = np.arange(patch.shape[0])[:, None] + (top + 0.5 - y)
    return patch, np.arange(patch.shape[1]) + (left + 0.5 - x), dy


def _paint(patch: Image, distance: Array, colour: Colour, outlined: bool) -> None:
    """Edges are smoothed. A dark outline keeps a shape apart from what is beneath it."""
    for paint, reach in [(BACKGROUND, 1.3)] * outlined + [(colour, 0.5)]:
        cover = (reach - distance).clip(0, 1)[..., None]
        patch[:] = (patch * (1 - cover) + cover * paint).round()
