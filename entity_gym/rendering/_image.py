"""Draw an observation as an RGB image."""

from abc import abstractmethod
from math import ceil, cos, sin, sqrt, tanh
from typing import Any

import numpy as np
from numpy.typing import NDArray

from entity_gym._util import at_least, printable
from entity_gym.env import Environment, Observation, ObsSpace
from entity_gym.env._internal import GLOBAL_ENTITY
from entity_gym.errors import InvalidArgument
from entity_gym.rendering._sprites import (
    Bounds,
    Sprite,
    bounds_around,
    features_by_type,
    position_features,
    visible_sprites,
)

_Image = NDArray[np.uint8]

_BACKGROUND, _BOARD, _GRID, _INK = (24, 26, 33), (40, 44, 54), (58, 63, 76), (240, 240, 240)
_COLOURS = {
    "red": (230, 97, 84),
    "blue": (86, 180, 233),
    "yellow": (240, 200, 80),
    "green": (92, 200, 140),
    "purple": (190, 140, 230),
    "orange": (240, 150, 70),
    "pink": (235, 140, 190),
    "grey": (160, 170, 185),
}
_PALETTE = tuple(_COLOURS.values())
_SHAPES = ("disc", "square", "diamond")


def render_observation(
    obs: Observation,
    obs_space: ObsSpace,
    bounds: tuple[float, float, float, float] | None = None,
    size: int = 256,
) -> NDArray[np.uint8]:
    """Draw the visible entities of an observation, as ``size x size x 3`` uint8.

    Entities with the features ``x, y``, ``x_pos, y_pos``, ``pos_x, pos_y`` or ``pos.0, pos.1``
    go on a board with y up. Each type has its own shape, and its own colour unless it has a feature
    ``color``. A feature ``direction``, in radians, draws a nose. Other entities become tiles with
    one bar per feature. Global features count as one more entity.

    :param bounds: ``(left, bottom, right, top)``; by default, what holds all entities.
    """
    size = at_least(16, "size", size)
    image = np.full((size, size, 3), _BACKGROUND, np.uint8)
    types = features_by_type(obs_space)
    style_of = {name: style for style, name in enumerate(types)}
    sprites = visible_sprites(obs, obs_space)
    placed = [position_features(features) is not None for features in types.values()]
    board_height = size if all(placed) else size * 7 // 8 if any(placed) else 0
    if board_height:
        area = bounds_around(sprites) if bounds is None else Bounds(*bounds)
        if area.left > area.right or area.bottom > area.top:
            raise InvalidArgument(f"bounds must be (left, bottom, right, top), got {tuple(area)}")
        _draw_board(image[:board_height], sprites, style_of, area)
    _draw_tiles(image[board_height:], [s for s in sprites if s.position is None], style_of)
    return image


def describe_styles(obs_space: ObsSpace) -> list[str]:
    """The legend of a picture: a line for each type."""
    lines = []
    for style, (name, features) in enumerate(features_by_type(obs_space).items()):
        colour, shape = list(_COLOURS)[style % len(_COLOURS)], _SHAPES[style % len(_SHAPES)]
        if position_features(features) is None:
            look = f"{colour} tile" + (f" with bars for {', '.join(features)}" if features else "")
        else:
            look = f"{shape} in its color" if "color" in features else f"{colour} {shape}"
        lines.append(f"{'Global features' if name == GLOBAL_ENTITY else printable(name)}: {look}")
    return lines


class RenderedEnv(Environment):
    """An environment whose :meth:`render` draws what :meth:`observe` returns."""

    @abstractmethod
    def observe(self) -> Observation:
        """The current observation. It must not change the state."""

    def board_bounds(self) -> Bounds | None:
        """The edges of the board in pictures and in the terminal; by default, they fit the view."""
        return None

    def render(self, **kwargs: Any) -> NDArray[np.uint8]:
        """An RGB image. The keyword ``size`` gives its side in pixels; others are ignored."""
        size = kwargs.get("size", 256)
        return render_observation(self.observe(), self.obs_space(), self.board_bounds(), size)


def _draw_board(
    image: _Image, sprites: list[Sprite], style_of: dict[str, int], bounds: Bounds
) -> None:
    grid = bounds._is_grid()
    span = max(bounds.right - bounds.left, bounds.top - bounds.bottom) or 1
    margin = 0.5 if grid else span / 30
    width, height = bounds.right - bounds.left + 2 * margin, bounds.top - bounds.bottom + 2 * margin
    scale = min(image.shape[1] / width, image.shape[0] / height)
    left = round((image.shape[1] - width * scale) / 2)
    top = round((image.shape[0] - height * scale) / 2)
    board = image[top : top + round(height * scale), left : left + round(width * scale)]
    board[:] = _BOARD
    if grid and scale >= 4:
        board[(np.arange(1, height) * scale).astype(int)] = _GRID
        board[:, (np.arange(1, width) * scale).astype(int)] = _GRID
    radius = max(1.5, scale * margin * 0.8)
    for sprite in sprites:
        if sprite.position and bounds._holds(*sprite.position):
            x = (sprite.position[0] - bounds.left + margin) * scale
            y = (bounds.top - sprite.position[1] + margin) * scale
            style, features = style_of[sprite.type], sprite.features
            colour = _PALETTE[int(np.nan_to_num(features.get("color", style))) % len(_PALETTE)]
            _draw_shape(board, x, y, radius, style, colour)
            if np.isfinite(angle := features.get("direction", np.nan)):
                _draw_shape(
                    board, x + radius * cos(angle), y - radius * sin(angle), radius / 2, 0, _INK
                )


def _draw_shape(
    image: _Image, x: float, y: float, radius: float, style: int, colour: tuple[int, int, int]
) -> None:
    top, left = max(0, int(y - radius)), max(0, int(x - radius))
    patch = image[top : ceil(y + radius) + 1, left : ceil(x + radius) + 1]
    dy = abs(np.arange(patch.shape[0]) + top + 0.5 - y)[:, None]
    dx = abs(np.arange(patch.shape[1]) + left + 0.5 - x)
    disc, square, diamond = np.hypot(dx, dy), np.maximum(dx, dy) * 1.15, dx + dy
    patch[(disc, square, diamond)[style % 3] <= radius] = colour


def _draw_tiles(image: _Image, sprites: list[Sprite], style_of: dict[str, int]) -> None:
    height, width = image.shape[:2]
    if not sprites or not height:
        return
    side = max(1, min(height, width // 3, int(sqrt(height * width / len(sprites)))))
    while side > 1 and (height // side) * (width // side) < len(sprites):
        side -= 1
    gap = side // 12
    for number, sprite in enumerate(sprites):
        top, left = (side * place for place in divmod(number, width // side))
        tile = image[top + gap : top + side - gap, left + gap : left + side - gap]
        tile[:] = _PALETTE[style_of[sprite.type] % len(_PALETTE)]
        _draw_bars(tile, list(sprite.features.values()))


def _draw_bars(tile: _Image, values: list[float]) -> None:
    """Up from the middle for a positive value and down for a negative one, squashed to fit."""
    middle = len(tile) // 2
    edges = np.linspace(0, tile.shape[1], len(values) + 1).astype(int)
    for value, left, right in zip(np.nan_to_num(values), edges, edges[1:], strict=False):
        end = middle - round(0.9 * middle * tanh(np.arcsinh(value) / 2))
        gap = (right - left) // 6
        tile[min(middle, end) : max(middle, end) + 1, left + gap : right - gap] = _BACKGROUND
