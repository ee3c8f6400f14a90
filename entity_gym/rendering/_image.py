"""Draw an observation as an RGB image."""

from abc import abstractmethod
from math import ceil, sqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from entity_gym._util import at_least
from entity_gym.env import Environment, Observation, ObsSpace
from entity_gym.env._internal import GLOBAL_ENTITY
from entity_gym.rendering._board_image import draw_board
from entity_gym.rendering._canvas import Image, draw_text
from entity_gym.rendering._font import LETTER_WIDTH
from entity_gym.rendering._legend import LINE_HEIGHT, draw_legend, legend_of, wrap_legend
from entity_gym.rendering._palette import BACKGROUND, FAINT_INK
from entity_gym.rendering._scene import Scene, scene_of
from entity_gym.rendering._tiles import draw_tiles
from entity_gym.rendering._view import Bounds

# A smaller picture has no room for a caption and a legend.
_SMALLEST_WITH_WORDS = 128


def render_observation(
    obs: Observation,
    obs_space: ObsSpace,
    bounds: tuple[float, float, float, float] | None = None,
    size: int = 256,
    *,
    step: int | None = None,
) -> NDArray[np.uint8]:
    """Draw the maps and the visible entities of an observation, as ``size x size x 3`` uint8.

    The hints of ``obs_space`` give each entity its place, size, heading and look. Entities
    without a position become tiles with one bar per feature. From a size of 128, the picture has
    a legend.

    :param bounds: ``(left, bottom, right, top)``. By default, those of the space, or else what
        holds the map and all entities.
    :param step: A number to write at the top.
    """
    size = at_least(16, "size", size)
    scene = scene_of(obs, obs_space, None if bounds is None else Bounds(*bounds))
    image = np.full((size, size, 3), BACKGROUND, np.uint8)
    zoom, caption = max(1, size // 256), "" if step is None else f"step {step}"
    tiled = dict(scene.unplaced)
    if size < _SMALLEST_WITH_WORDS:
        _draw_scene(image, scene, list(tiled), zoom)
        draw_text(image, "" if step is None else str(step), 1, 1, zoom)
        return image

    margin = 3 * zoom
    inner = image[margin:-margin, margin:-margin]
    width = inner.shape[1] // zoom
    readout = _readout(scene, width // LETTER_WIDTH - len("step 1000 "), step)
    if readout is not None:
        del tiled[GLOBAL_ENTITY]
    draw_text(inner, caption, 0, 0, zoom)
    x = (width - len(readout or "") * LETTER_WIDTH) * zoom
    draw_text(
        inner, readout or "", max(x, (len(caption) + 1) * LETTER_WIDTH * zoom), 0, zoom, FAINT_INK
    )
    lines = wrap_legend(legend_of(scene, readout is None), width, width // 3 // LINE_HEIGHT)
    bottom = len(inner) - len(lines) * LINE_HEIGHT * zoom
    draw_legend(inner[bottom:], lines, zoom)
    _draw_scene(inner[LINE_HEIGHT * zoom : bottom - 2 * zoom], scene, list(tiled), zoom)
    return image


class RenderedEnv(Environment):
    """An environment whose :meth:`render` draws what :meth:`observe` returns."""

    @abstractmethod
    def observe(self) -> Observation:
        """The current observation. It must not change the state."""

    def board_bounds(self) -> Bounds | None:
        """The edges of the board in pictures and in the terminal, if not those of the space."""
        return None

    def render(self, **kwargs: Any) -> NDArray[np.uint8]:
        """An RGB image. The keyword ``size`` gives its side in pixels; others are ignored."""
        size = kwargs.get("size", 256)
        return render_observation(self.observe(), self.obs_space(), self.board_bounds(), size)


def _readout(scene: Scene, letters: int, step: int | None) -> str | None:
    """The global features for the caption, or None if they need a tile.

    That depends on their names alone, so that the layout is the same on every step.
    """
    names = scene.unplaced.get(GLOBAL_ENTITY)
    if not names or not scene.boards or sum(len(f"{name}=0.00 ") for name in names) > letters:
        return None
    values = next((each.features for each in scene.sprites if each.type == GLOBAL_ENTITY), {})
    return " ".join(
        f"{name}={value:.0f}" if abs(value) >= 100 else f"{name}={value:.3g}"
        for name, value in values.items()
        if (name, value) != ("step", step)
    )


def _draw_scene(image: Image, scene: Scene, tiled: list[str], zoom: int) -> None:
    """The boards side by side, and to their right the entities of the types in `tiled`."""
    height, width = image.shape[:2]
    boards_end = 0 if not scene.boards else width * 7 // 8 if tiled else width
    columns = ceil(sqrt(len(scene.boards)))
    for number, board in enumerate(scene.boards):
        wide, high = boards_end // columns, height // ceil(len(scene.boards) / columns)
        top, left, gap = number // columns * high, number % columns * wide, 2 * zoom * (columns > 1)
        panel = image[top + gap : top + high - gap, left + gap : left + wide - gap]
        draw_board(panel, board)
    tiles = [sprite for sprite in scene.sprites if sprite.type in tiled]
    draw_tiles(image[:, boards_end:], tiles, width * 2 // 3, zoom)
