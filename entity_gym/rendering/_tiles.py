"""Draw the entities that have no position, each as a tile with a bar for each feature."""

from math import sqrt, tanh

import numpy as np

from entity_gym.rendering._board_image import draw_marks
from entity_gym.rendering._canvas import Image, draw_text
from entity_gym.rendering._font import LETTER_HEIGHT, LETTER_WIDTH
from entity_gym.rendering._palette import BACKGROUND
from entity_gym.rendering._scene import Sprite


def draw_tiles(image: Image, sprites: list[Sprite], largest: int, zoom: int) -> None:
    height, width = image.shape[:2]
    if not sprites or not image.size:
        return
    side = max(1, min(height, width, largest, int(sqrt(height * width / len(sprites)))))
    while side > 1 and (height // side) * (width // side) < len(sprites):
        side -= 1
    gap, across = side // 16, min(width // side, len(sprites))
    image = image[:, (width - across * side) // 2 :]
    for number, sprite in enumerate(sprites):
        top, left = (side * place for place in divmod(number, across))
        tile = image[top + gap : top + side - gap, left + gap : left + side - gap]
        tile[:] = sprite.look.colour
        written = _write_features(tile, sprite, zoom)
        _draw_bars(tile[written:], list(sprite.features.values()))
        draw_marks(tile, sprite.look.marks, len(tile) * 0.85, len(tile) * 0.85, len(tile) / 4 + 1)


def _write_features(tile: Image, sprite: Sprite, zoom: int) -> int:
    """The height that the words take, which is 0 if they do not fit."""
    lines = [f"{name}={text}" for name, text in sprite.texts.items()]
    pitch, room = (LETTER_HEIGHT + 2) * zoom, (tile.shape[1] - 4 * zoom) // (LETTER_WIDTH * zoom)
    if not lines or len(lines) * pitch > len(tile) * 0.6 or max(map(len, lines)) > room:
        return 0
    for number, line in enumerate(lines):
        draw_text(tile, line, 3 * zoom, 3 * zoom + number * pitch, zoom, BACKGROUND)
    return len(lines) * pitch + 2 * zoom


def _draw_bars(tile: Image, values: list[float]) -> None:
    """Up from the middle for a positive value and down for a negative one, squashed to fit."""
    middle, margin = len(tile) // 2, tile.shape[1] // 12
    edges = np.linspace(margin, tile.shape[1] - margin, len(values) + 1).astype(int)
    for value, left, right in zip(np.nan_to_num(values), edges, edges[1:], strict=False):
        end = middle - round(0.9 * middle * tanh(np.arcsinh(value) / 2))
        gap = (right - left) // 6
        tile[min(middle, end) : max(middle, end) + 1, left + gap : right - gap] = BACKGROUND
