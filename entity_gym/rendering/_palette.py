"""The colours and shapes that things can have, and the entries of a legend."""

from colorsys import hsv_to_rgb
from string import ascii_uppercase
from typing import NamedTuple

Colour = tuple[int, int, int]

BACKGROUND, BOARD, LINE = (24, 26, 33), (40, 44, 54), (58, 63, 76)
INK, FAINT_INK, NEUTRAL = (240, 240, 240), (140, 148, 165), (205, 210, 220)
COLOURS = {
    "red": (230, 97, 84),
    "blue": (86, 180, 233),
    "yellow": (240, 200, 80),
    "green": (92, 200, 140),
    "purple": (190, 140, 230),
    "orange": (240, 150, 70),
    "pink": (235, 140, 190),
    "grey": (160, 170, 185),
    "indigo": (98, 98, 235),
    "lime": (196, 236, 84),
    "brown": (156, 108, 68),
    "teal": (30, 150, 156),
    "magenta": (212, 52, 172),
}
SHAPES = ("disc", "square", "diamond", "triangle", "plus", "ring", "cross", "frame")


class Key(NamedTuple):
    """A look and what it stands for."""

    label: str
    colour: Colour
    #: One of `SHAPES`; or "box", which has a size; "tile", which has no place; "mark", a dot beside
    #: another shape; or "swatch", a plain colour.
    shape: str = "swatch"
    #: What stands for it in a terminal.
    symbol: str = ""


class Group(NamedTuple):
    """Entries of a legend that belong together, such as the labels of one feature."""

    title: str
    keys: tuple[Key, ...]


def nth_colour(number: int) -> Colour:
    """The named colours, and then ever new ones."""
    if 0 <= number < len(COLOURS):
        return list(COLOURS.values())[number]
    # Steps of the golden ratio keep the hues of neighbouring numbers far apart.
    shades = hsv_to_rgb(number * 0.618034 % 1, 0.45 + number % 2 * 0.35, 0.95 - number % 3 * 0.15)
    red, green, blue = (round(255 * shade) for shade in shades)
    return red, green, blue


def colour_named(label: str) -> Colour | None:
    return COLOURS.get(label.lower().replace("gray", "grey"))


def name_of_colour(colour: Colour) -> str:
    names = {value: name for name, value in COLOURS.items()}
    return names.get(colour, f"#{bytes(colour).hex()}")


def mixed(base: Colour, other: Colour, share: float) -> Colour:
    red, green, blue = (round(a + (b - a) * share) for a, b in zip(base, other, strict=True))
    return red, green, blue


def free_letter(wishes: str, taken: set[str]) -> str:
    """Take the first letter of `wishes` that is free, or else any. The last resort is "?"."""
    every = wishes + ascii_uppercase + ascii_uppercase.lower()
    taken.add(letter := next((each for each in every if each.isalpha() and each not in taken), "?"))
    return letter


def index_into(labels: list[str], value: float) -> int | None:
    """`value` as an index, or None if it is out of range or no whole number."""
    return int(value) if 0 <= value < len(labels) and value == int(value) else None
