"""The legend of a picture, drawn or in words."""

from collections.abc import Iterator
from typing import NamedTuple

from entity_gym._util import printable
from entity_gym.env._internal import GLOBAL_ENTITY
from entity_gym.rendering._canvas import Image, draw_shape, draw_text
from entity_gym.rendering._font import LETTER_HEIGHT, LETTER_WIDTH
from entity_gym.rendering._palette import FAINT_INK, INK, LINE, NEUTRAL, Group, Key, name_of_colour
from entity_gym.rendering._scene import Scene

#: In the pixels of the font, as are the other lengths here.
LINE_HEIGHT = LETTER_HEIGHT + 3
_ICON, _GAP = 11, 7


class _Entry(NamedTuple):
    text: str
    key: Key | None = None

    @property
    def width(self) -> int:
        return len(self.text) * LETTER_WIDTH + (_ICON + _GAP if self.key else 3)


def legend_of(scene: Scene, with_globals: bool) -> list[Group]:
    """The types, their categories, and then the maps. It is the same on every step."""
    legends = {k: v for k, v in scene.legends.items() if with_globals or k != GLOBAL_ENTITY}
    groups = [group for each in legends.values() for group in each]
    maps = [each for board in scene.boards for each in board.maps]
    groups.sort(key=lambda group: bool(group.title))
    return list(dict.fromkeys([*groups, *(layer.legend for each in maps for layer in each.layers)]))


def wrap_legend(groups: list[Group], width: int, most_lines: int) -> list[list[_Entry]]:
    """A group starts a new line if that keeps it together."""
    lines: list[list[_Entry]] = []
    room = 0
    for group in groups:
        entries = [_Entry(key.label, key) for key in group.keys]
        if group.title:
            entries.insert(0, _Entry(f"{group.title}:" if entries else f"{group.title} "))
        if room < sum(entry.width for entry in entries) - _GAP:
            room = 0
        for entry in entries:
            if room < entry.width - _GAP or not room:
                lines.append([])
                room = width
            lines[-1].append(entry)
            room -= entry.width
    if len(lines) <= most_lines:
        return lines
    left_out = sum(entry.key is not None for line in lines[most_lines - 1 :] for entry in line)
    return [*lines[: most_lines - 1], [_Entry(f"and {left_out} more")]]


def draw_legend(image: Image, lines: list[list[_Entry]], zoom: int) -> None:
    for number, line in enumerate(lines):
        x, y = 0, (number * LINE_HEIGHT + 2) * zoom
        for entry in line:
            if key := entry.key:
                centre = x + 4.5 * zoom, y + 3.5 * zoom
                if key.shape == "swatch":  # A frame, since a map's colours can be dark.
                    image[y - zoom : y + 8 * zoom, x : x + 9 * zoom] = LINE
                    image[y : y + 7 * zoom, x + zoom : x + 8 * zoom] = key.colour
                else:
                    draw_shape(image, key.shape, *centre, 4.2 * zoom, key.colour)
            indent, ink = (_ICON * zoom, INK) if key else (0, FAINT_INK)
            draw_text(image, entry.text, x + indent, y, zoom, ink)
            x += entry.width * zoom


def describe_legend(scene: Scene) -> Iterator[str]:
    """A line for each group. Unlike the drawn legend, it has all letters and always has room."""
    # Beside a board, global features may be in the caption instead of a tile.
    with_globals = not (scene.boards and GLOBAL_ENTITY in scene.unplaced)
    for title, keys in legend_of(scene, with_globals):
        if not (title or keys):
            continue
        entries = []
        for key in keys:
            colour = "" if key.colour == NEUTRAL else name_of_colour(key.colour)
            look = f"{colour} {key.shape.replace('swatch', '')}".strip()
            if key.shape == "tile" and (features := scene.unplaced.get(key.label)):
                look += f" with bars for {', '.join(features)}"
            entries.append(f"{key.label} is {look}" if title else f"{key.label.rstrip()}: {look}")
        yield printable(": ".join(filter(None, [title, ", ".join(entries)])))
