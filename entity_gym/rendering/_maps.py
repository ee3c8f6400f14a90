"""What the cells of a grid look like. Each channel is a layer, unless the grid is an image."""

from collections.abc import Iterator
from itertools import count, cycle
from string import ascii_lowercase, digits
from typing import NamedTuple

import numpy as np

from entity_gym.env import Grid
from entity_gym.ragged._internal import Array
from entity_gym.rendering._palette import (
    BACKGROUND,
    BOARD,
    COLOURS,
    INK,
    Colour,
    Group,
    Key,
    colour_named,
    mixed,
    nth_colour,
)

_FOG = ("fog", "unseen", "unknown", "hidden")
_SIGHT = ("visible", "seen", "explored")
_DARK = (13, 14, 19)
# The labels and channels whose look people expect.
_FAMILIAR: dict[str, tuple[Colour, str]] = {
    **dict.fromkeys(["empty", "floor", "ground", "free", "none", "open"], ((52, 58, 70), ".")),
    **dict.fromkeys(["wall", "walls", "rock", "obstacle"], ((118, 126, 143), "#")),
    **dict.fromkeys(["water", "sea", "river"], ((44, 92, 148), "~")),
    **dict.fromkeys(["grass", "plain", "plains"], ((58, 96, 62), ",")),
    **dict.fromkeys(["forest", "tree", "trees"], ((28, 72, 48), "^")),
    **dict.fromkeys(["lava", "fire"], ((190, 78, 32), "!")),
    **dict.fromkeys(["gold", "goal"], ((176, 142, 48), "$")),
    **dict.fromkeys(_FOG, (_DARK, " ")),
}
_SYMBOLS = "+=%&:;/\\|_(){}[]\"'`"
_CODES = (digits + ascii_lowercase)[:32]
_LEVELS = 9


class Layer(NamedTuple):
    #: "tile" fills a cell, "block" sits in it, "mark" is a dot in it, and "shade" darkens it.
    form: str
    #: For each cell, an index into `keys`, or -1.
    index: Array
    keys: list[Key]
    legend: Group
    #: For each cell, from 0 to 1. Where a terminal has room for one block, it takes the strongest.
    strength: Array


class Map(NamedTuple):
    name: str
    width: int
    height: int
    layers: list[Layer]
    #: The colours of a grid that is an image. It then has no layers.
    pixels: Array | None = None
    #: The values are codes that the space does not explain, so a cell shows them as digits.
    coded: bool = False


def map_of(name: str, grid: Grid, cells: Array, first_colour: int) -> Map:
    """Layers take the palette's colours from `first_colour` on, past those of the entities."""
    size, channels = (name, grid.width, grid.height), [each.lower() for each in grid.channels]
    # Channels that are merely numbered come from a bare array, so only the values can tell.
    is_bare = not grid.categories and all(each[-1:].isdigit() for each in channels)
    peak = int(cells.max()) if is_bare and cells.dtype == np.uint8 else 0
    named_rgb = channels[:3] in (["r", "g", "b"], ["red", "green", "blue"]) and cells.dtype != bool
    if named_rgb or (len(channels) == 3 and peak >= len(_CODES)):
        values = np.nan_to_num(cells[..., :3].astype(np.float32))
        values *= 255 if cells.dtype != np.uint8 and values.max() <= 1 else 1
        return Map(*size, [], values.clip(0, 255).astype(np.uint8))
    if 1 < peak < len(_CODES):
        return Map(*size, list(_coded_layers(name, grid, cells)), coded=True)

    colours, symbols = map(nth_colour, count(first_colour)), cycle(_SYMBOLS)
    layers: list[Layer] = []
    for channel, values in zip(grid.channels, np.moveaxis(cells, 2, 0), strict=True):
        values = np.nan_to_num(values.astype(np.float64), nan=0, posinf=0, neginf=0)
        if labels := (grid.categories or {}).get(channel):
            form = "mark" if any(layer.form == "tile" for layer in layers) else "tile"
            layers.append(_category_layer(channel, labels, values, form, colours, symbols))
        elif channel.lower() in _FOG + _SIGHT:
            in_fog = channel.lower() in _FOG
            key = Key(channel if in_fog else f"not {channel}", _DARK, symbol=" ")
            dark = (values != 0) == in_fog
            layers.append(Layer("shade", np.where(dark, 0, -1), [key], Group("", (key,)), dark))
        else:
            colour, symbol = _FAMILIAR.get(channel.lower()) or (next(colours), next(symbols))
            label = f"{name} {channel}" if channel.isdigit() else channel
            layers.append(_amount_layer(Key(label, colour, symbol=symbol), values))
    forms = ["tile", "block", "mark", "shade"]
    return Map(*size, sorted(layers, key=lambda layer: forms.index(layer.form)))


def _category_layer(
    channel: str,
    labels: list[str],
    values: Array,
    form: str,
    colours: Iterator[Colour],
    symbols: Iterator[str],
) -> Layer:
    keys: list[Key] = []
    for number, label in enumerate(labels):
        familiar = _FAMILIAR.get(label.lower())
        if form == "mark":
            key = Key(label, colour_named(label) or next(colours), "mark", str(number))
        elif familiar and all(familiar[1] != each.symbol for each in keys):
            key = Key(label, familiar[0], symbol=familiar[1])
        elif number == 0:
            key = Key(label, BOARD, symbol=".")
        else:  # Muted, so that entities stand out.
            colour = mixed(BOARD, colour_named(label) or next(colours), 0.55)
            key = Key(label, colour, symbol=next(symbols))
        keys.append(key)
    valid = (values >= 0) & (values < len(labels)) & (values % 1 == 0)
    index = np.where(valid, values, len(labels)).astype(np.int64)
    # The first label is the usual one, and a mark in nearly every cell would say nothing.
    shown = keys[1:] if form == "mark" else keys
    if form == "mark":
        index[index == 0] = -1
    keys = [*keys, Key("unknown category", INK, symbol="?")]
    return Layer(form, index, keys, Group(channel, tuple(shown)), index >= 0)


def _amount_layer(key: Key, values: Array) -> Layer:
    """Flags, or amounts in `_LEVELS` steps of brightness. Negative amounts have a second colour."""
    if np.isin(values, (0, 1)).all():
        return Layer("block", values.astype(np.int64) - 1, [key], Group("", (key,)), values)
    peak = max(1.0, float(abs(values).max()))
    # Small counts keep their own digits.
    steps = int(peak) if peak <= _LEVELS and not (values % 1).any() else _LEVELS
    level = np.ceil(abs(values) / peak * steps - 1e-9).astype(np.int64)
    index = np.where(level == 0, -1, level - 1 + steps * (values < 0))
    negative = COLOURS["red" if key.colour == COLOURS["blue"] else "blue"]
    label = f"{key.label} ({steps} is {peak:.3g})" if steps != peak else key.label
    keys = [
        Key(label, mixed(BOARD, colour, 0.15 + 0.85 * n / steps), symbol=f"{key.symbol}{sign}{n}")
        for colour, sign in ((key.colour, ""), (negative, "-"))
        for n in range(1, steps + 1)
    ]
    legend = key._replace(label=f"{key.label} to {peak:.3g}" if peak > 1 else key.label)
    return Layer("block", index, keys, Group("", (legend,)), level / steps)


def _coded_layers(name: str, grid: Grid, cells: Array) -> Iterator[Layer]:
    for number, channel in enumerate(grid.channels):
        index = cells[..., number].astype(np.int64)
        if number == 0:
            tiles = [BACKGROUND, BOARD, *(mixed(BOARD, nth_colour(n), 0.55) for n in range(30))]
            keys = [Key("", tile, symbol=code) for tile, code in zip(tiles, _CODES, strict=True)]
            yield Layer("tile", index, keys, Group(f"{name} {channel}: digits", ()), index >= 0)
        else:
            keys = [Key("", nth_colour(n), "mark", code) for n, code in enumerate(_CODES)]
            legend = Group(f"{name} {channel}: dots", ())
            yield Layer("mark", np.where(index > 0, index, -1), keys, legend, index > 0)
