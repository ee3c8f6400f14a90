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
    free_letter,
    mixed,
    nth_colour,
)

_GROUND = ("empty", "floor", "ground", "free", "none", "open")
_FOG = ("fog", "unseen", "unknown", "hidden")
_SIGHT = ("visible", "seen", "explored")
_DARK = (13, 14, 19)
# The labels and channels whose look people expect.
_FAMILIAR: dict[str, tuple[Colour, str]] = {
    **dict.fromkeys(_GROUND, ((52, 58, 70), ".")),
    **dict.fromkeys(["wall", "walls", "rock", "obstacle"], ((118, 126, 143), "#")),
    **dict.fromkeys(["water", "sea", "river"], ((44, 92, 148), "~")),
    **dict.fromkeys(["grass", "plain", "plains"], ((58, 96, 62), ",")),
    **dict.fromkeys(["forest", "tree", "trees"], ((28, 72, 48), "^")),
    **dict.fromkeys(["lava", "fire"], ((190, 78, 32), "!")),
    **dict.fromkeys(["gold", "goal"], ((176, 142, 48), "$")),
    **dict.fromkeys(_FOG, (_DARK, " ")),
}
_UNKNOWN = Key("unknown category", INK, symbol="?")
_SYMBOLS = "%&=+:;/\\|_(){}[]\"'`"
_CODES = (digits + ascii_lowercase)[:32]
_LEVELS = 9


class Layer(NamedTuple):
    #: "tile" fills a cell, "block" sits in it, "mark" is a dot in it, and "shade" darkens it.
    form: str
    #: For each cell, an index into `keys`, or -1.
    cells: Array
    keys: list[Key]
    legend: Group
    #: Of a block in each cell, from 0 to 1. A terminal has room only for the strongest.
    strength: Array | None = None


class Map(NamedTuple):
    name: str
    width: int
    height: int
    layers: list[Layer]
    #: The colours of a grid that is an image. It then has no layers.
    pixels: Array | None = None
    #: The values are codes that the space does not explain, so a cell shows them as digits.
    coded: bool = False


class MapLooks:
    """Gives the layers of all maps of a scene their looks, one after another."""

    def __init__(self, placed_types: int) -> None:
        # The first colours and all letters belong to the entities, if there are any.
        self._is_backdrop = placed_types > 0
        self._colours, self._symbols = map(nth_colour, count(placed_types)), cycle(_SYMBOLS)
        self._letters: set[str] = set()

    def map_of(self, name: str, grid: Grid, cells: Array) -> Map:
        size, channels = (name, grid.width, grid.height), [each.lower() for each in grid.channels]
        # Channels that are merely numbered come from a bare array, so only the values can tell.
        is_bare = not grid.categories and all(each[-1:].isdigit() for each in channels)
        peak = int(cells.max()) if is_bare and cells.dtype == np.uint8 else 0
        named_rgb = channels in (["r", "g", "b"], ["red", "green", "blue"]) and cells.dtype != bool
        if named_rgb or (len(channels) == 3 and peak >= len(_CODES)):
            values = np.nan_to_num(cells.astype(np.float32))
            values *= 255 if cells.dtype != np.uint8 and values.max() <= 1 else 1
            return Map(*size, [], values.clip(0, 255).astype(np.uint8))
        if 1 < peak < len(_CODES):
            return Map(*size, list(_coded_layers(name, grid, cells)), coded=True)

        categories = grid.categories or {}
        planes = dict(zip(grid.channels, np.moveaxis(cells.astype(np.float64), 2, 0), strict=True))
        layers: list[Layer] = []
        for channel in (each for each in grid.channels if each in categories):
            labels, plane = categories[channel], planes.pop(channel)
            valid = np.isin(plane, np.arange(len(labels)))
            indices = np.where(valid, plane, len(labels)).astype(np.int64)
            if layers:
                layers.append(self._marks(channel, labels, indices, layers[0]))
            else:
                layers.append(self._tiles(channel, labels, indices))
        for channel, plane in planes.items():
            values = np.nan_to_num(plane, posinf=0, neginf=0)
            if channel.lower() in _FOG + _SIGHT:
                layers.append(_shade_layer(channel, values))
                continue
            label = f"{name} {channel}" if channel.isdigit() else channel
            colour, symbol = _FAMILIAR.get(channel.lower()) or self._look(channel, not categories)
            layers.append(
                _amount_layer(Key(label, colour, symbol=symbol), values, cells.dtype == bool)
            )
        forms = ["tile", "block", "mark", "shade"]
        return Map(*size, sorted(layers, key=lambda layer: forms.index(layer.form)))

    def _look(self, label: str, may_have_a_letter: bool) -> tuple[Colour, str]:
        colour = colour_named(label) or next(self._colours)
        if may_have_a_letter and not self._is_backdrop:
            initial = label.replace("_", " ").rpartition(" ")[2][:1]
            return colour, free_letter(initial.upper() + initial.lower(), self._letters)
        return colour, next(self._symbols)

    def _tiles(self, channel: str, labels: list[str], indices: Array) -> Layer:
        keys: list[Key] = []
        unused = dict(_FAMILIAR.values())
        for label in labels:
            colour, symbol = _FAMILIAR.get(label.lower(), (BOARD, ""))
            if unused.pop(colour, None) is None:
                if not keys and not any(each.lower() in _GROUND for each in labels):
                    symbol = "."  # The first label is the usual one.
                else:
                    colour, symbol = self._look(label, may_have_a_letter=True)
                    # Muted beneath entities, so that those stand out.
                    colour = mixed(BOARD, colour, 0.55) if self._is_backdrop else colour
            keys.append(Key(label, colour, symbol=symbol))
        return Layer("tile", indices, [*keys, _UNKNOWN], Group(channel, tuple(keys)))

    def _marks(self, channel: str, labels: list[str], indices: Array, tiles: Layer) -> Layer:
        """A mark in nearly every cell would say nothing, so the usual label gets none."""
        keys = [
            Key(label, colour_named(label) or next(self._colours), "mark", str(number))
            for number, label in enumerate(labels)
        ]
        usual, shown = indices == 0, keys[1:]
        if all(map(colour_named, labels)):
            # The first colour is as good as any, except on bare cells, which have to hold one too.
            bare = np.array([key.symbol in (".", " ") for key in tiles.keys])
            usual, shown = usual & bare[tiles.cells], keys
        legend = Group(channel if shown else "", tuple(shown))
        return Layer("mark", np.where(usual, -1, indices), [*keys, _UNKNOWN], legend)


def _shade_layer(channel: str, values: Array) -> Layer:
    is_fog = channel.lower() in _FOG
    key = Key(channel if is_fog else f"not {channel}", _DARK, symbol="?")
    return Layer("shade", np.where((values != 0) == is_fog, 0, -1), [key], Group("", (key,)))


def _amount_layer(key: Key, values: Array, is_bool: bool) -> Layer:
    """Flags, or amounts in `_LEVELS` steps of brightness. Negative amounts have a second colour."""
    peak = max(1.0, float(abs(values).max()))
    # The scale always has its room, or a legend could wrap differently on each step.
    scale = "" if is_bool else (f" to {peak:.3g}" if peak > 1 else "").ljust(len(" to 0.00"))
    legend = Group("", (key._replace(label=key.label + scale),))
    if np.isin(values, (0, 1)).all():
        return Layer("block", values.astype(np.int64) - 1, [key], legend, values)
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
    return Layer("block", index, keys, legend, level / steps)


def _coded_layers(name: str, grid: Grid, cells: Array) -> Iterator[Layer]:
    for number, channel in enumerate(grid.channels):
        index = cells[..., number].astype(np.int64)
        if number == 0:
            tiles = [BACKGROUND, BOARD, *(mixed(BOARD, nth_colour(n), 0.55) for n in range(30))]
            keys = [Key("", tile, symbol=code) for tile, code in zip(tiles, _CODES, strict=True)]
            yield Layer("tile", index, keys, Group(f"{name} {channel}: digits", ()))
        else:
            keys = [Key("", nth_colour(n), "mark", code) for n, code in enumerate(_CODES)]
            legend = Group(f"{name} {channel}: dots", ())
            yield Layer("mark", np.where(index > 0, index, -1), keys, legend)
