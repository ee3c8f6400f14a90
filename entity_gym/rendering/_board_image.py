"""Draw one board of a scene: its maps, and the entities on them."""

from collections import Counter
from math import cos, pi, sin

import numpy as np

from entity_gym.ragged._internal import Array
from entity_gym.rendering._canvas import Image, draw_box, draw_pointer, draw_shape, draw_text
from entity_gym.rendering._font import LETTER_HEIGHT, LETTER_WIDTH
from entity_gym.rendering._maps import Map
from entity_gym.rendering._palette import BOARD, LINE, Colour
from entity_gym.rendering._scene import Board, Sprite
from entity_gym.rendering._view import MOST_CELLS, View


class _Projection:
    """From the plane to the pixels of an image, with the view in its middle."""

    def __init__(self, view: View, height: int, width: int) -> None:
        self.view = view
        # The radius of an entity that has no extent.
        size = max(0.42, view.span / 100) if view.cells else view.span / 34
        # Without cells, an entity can be right on the edge.
        margin = 0 if view.cells else 2 * size
        across, up = view.right - view.left + margin, view.high - view.low + margin
        self.scale = min(width / across, height / up)
        if view.cells and self.scale >= 8:
            self.scale //= 1  # Cells of one size.
        self.radius = size * self.scale
        self._left = round((width - (view.right - view.left) * self.scale) / 2)
        self._top = round((height - (view.high - view.low) * self.scale) / 2)
        # The coordinates of each column and row of pixels.
        self.xs = view.left + (np.arange(width) + 0.5 - self._left) / self.scale
        down = (np.arange(height) + 0.5 - self._top) / self.scale
        self.ys = view.low + down if view.y_down else view.high - down

    def pixel(self, x: float, y: float) -> tuple[float, float]:
        down = y - self.view.low if self.view.y_down else self.view.high - y
        return self._left + (x - self.view.left) * self.scale, self._top + down * self.scale


def draw_board(image: Image, board: Board) -> None:
    if not image.size:
        return
    view, projection = board.view, _Projection(board.view, *image.shape[:2])
    columns = _within(projection.xs, view.left, view.right)
    rows = _within(projection.ys, view.low, view.high)
    field, xs, ys = image[rows, columns], projection.xs[columns], projection.ys[rows]
    field[:] = BOARD
    for each in board.maps:
        on_map = _within(ys, -0.5, each.height - 0.5), _within(xs, -0.5, each.width - 0.5)
        _draw_map(field[on_map], each, xs[on_map[1]], ys[on_map[0]])
    is_image = any(each.pixels is not None for each in board.maps)
    if view.cells and projection.scale >= 6 and not is_image:
        for lines, coordinates in ((field, ys), (field.swapaxes(0, 1), xs)):
            borders = _crossings(coordinates + 0.5)
            lines[borders] = lines[borders] * 0.7 if board.maps else LINE
    elif not board.maps:
        # Lines through whole coordinates if they are few, or else through the origin.
        are_few = view.declared and 2 < view.span <= MOST_CELLS
        for lines, coordinates in ((field, ys), (field.swapaxes(0, 1), xs)):
            lines[_crossings(coordinates if are_few else np.sign(coordinates))] = LINE
    for each in board.maps:
        if each.coded and projection.scale >= 2 * LETTER_HEIGHT:
            _write_codes(image, each, projection)
    beneath: Counter[object] = Counter()
    for sprite in board.sprites:
        # One that stands on others is smaller, so that they still show.
        _draw_sprite(image, sprite, projection, 0.72 ** min(3, beneath[sprite.position]))
        beneath[sprite.position] += sprite.extent is None


def _within(coordinates: Array, low: float, high: float) -> slice:
    inside = np.flatnonzero((coordinates > low) & (coordinates < high))
    return slice(inside[0], inside[-1] + 1) if len(inside) else slice(0)


def _crossings(coordinates: Array) -> Array:
    """The pixels at which a coordinate passes a whole number."""
    return np.flatnonzero(np.diff(np.floor(coordinates))) + 1


def _draw_map(image: Image, drawn: Map, xs: Array, ys: Array) -> None:
    columns, rows = np.round(xs).astype(int), np.round(ys).astype(int)
    cells = np.ix_(rows, columns)
    if drawn.pixels is not None:
        image[:] = drawn.pixels[cells]
    # Each pixel's offset from the centre of its cell.
    dx, dy = xs - columns, (ys - rows)[:, None]
    from_centre = np.maximum(abs(dx), abs(dy))
    has_tiles = any(layer.form == "tile" for layer in drawn.layers)
    blocks, marks = np.full((drawn.height, drawn.width), float(has_tiles)), 0
    for layer in drawn.layers:
        if layer.form == "mark":
            marks += 1
        if (layer.cells < 0).all():
            continue
        index = layer.cells[cells]
        covered = index >= 0
        if layer.form == "block":
            # A block is smaller than what is beneath it, so that all show.
            covered &= from_centre <= (0.5 * 0.62**blocks)[cells]
            blocks += layer.cells >= 0
        elif layer.form == "mark":
            corner = pi / 4 + (marks - 1) * pi / 2 + (marks - 1) // 4 * pi / 4
            covered &= np.hypot(dx - 0.4 * cos(corner), dy - 0.4 * sin(corner)) <= 0.13
        colours = np.array([key.colour for key in layer.keys], np.uint8)[index[covered]]
        image[covered] = image[covered] * 0.3 + colours * 0.7 if layer.form == "shade" else colours


def _write_codes(image: Image, drawn: Map, projection: _Projection) -> None:
    zoom = max(1, int(projection.scale / 3 / LETTER_HEIGHT))
    for (row, column), code in np.ndenumerate(drawn.layers[0].cells):
        if projection.view.holds(column, row):
            (x, y), text = projection.pixel(column, row), str(code)
            x, y = x - len(text) * LETTER_WIDTH * zoom / 2, y - LETTER_HEIGHT * zoom / 2
            draw_text(image, text, round(x) + 1, round(y) + 1, zoom)


def _draw_sprite(image: Image, sprite: Sprite, projection: _Projection, share: float) -> None:
    assert sprite.position is not None
    view, look = projection.view, sprite.look
    radius = max(1.5, projection.radius * look.size * share)
    (x, y), (wide, high) = sprite.position, sprite.extent or (0, 0)
    nearest = min(max(x, view.left), view.right), min(max(y, view.low), view.high)
    if abs(x - nearest[0]) > wide or abs(y - nearest[1]) > high:
        if view.declared:  # It has left the world, and shows small at the edge.
            draw_shape(image, look.shape, *projection.pixel(*nearest), radius / 2, look.colour)
        return
    x, y = projection.pixel(x, y)
    if sprite.extent is None:
        wide = high = radius
        draw_shape(image, look.shape, x, y, radius, look.colour)
    else:
        wide, high = (max(1, half * projection.scale) for half in sprite.extent)
        draw_box(image, x, y, wide, high, look.colour)
    if sprite.heading is not None:
        angle = sprite.heading if view.y_down else -sprite.heading
        size = max(3, radius * (0.6 if view.cells else 0.9))
        reach = 1 / max(abs(cos(angle)) / wide, abs(sin(angle)) / high) if sprite.extent else radius
        draw_pointer(image, x, y, angle, reach - size * (0.7 if view.cells else 0.1), size)
    draw_marks(image, look.marks, x + wide * 0.7, y - high * 0.7, max(3, radius * 0.7))


def draw_marks(image: Image, marks: tuple[Colour, ...], x: float, y: float, size: float) -> None:
    """A row of dots, from the right."""
    for number, colour in enumerate(marks):
        draw_shape(image, "mark", x - number * size * 1.1, y, size, colour)
