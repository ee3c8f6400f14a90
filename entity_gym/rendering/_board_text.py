"""Draw one board of a scene with letters."""

from collections.abc import Collection
from itertools import product
from math import pi
from typing import NamedTuple

import numpy as np

from entity_gym.ragged._internal import Array
from entity_gym.rendering._maps import Layer, Map
from entity_gym.rendering._palette import Colour, Group
from entity_gym.rendering._scene import Board, Sprite, number
from entity_gym.rendering._terminal import coloured
from entity_gym.rendering._view import MOST_CELLS, View

# How many cells span a board that has none of its own. Sizes and maps need more than points do.
_CELLS_FOR_POINTS, _CELLS_FOR_SIZES = 15, 21
_BRIGHTNESS = " .:-=+*#%@"
_LEGEND_WIDTH = 80


class _Cell(NamedTuple):
    text: str
    colour: Colour | None = None


#: What each symbol on the board stands for, and its colour.
_Legend = dict[str, tuple[str, Colour | None]]


def board_lines(board: Board, numbered: Collection[str], legend_groups: list[Group]) -> list[str]:
    """Entities of the `numbered` types carry their row. `legend_groups` explain colours' digits."""
    view, (xs, ys, pitch) = board.view, _lattice(board)
    cells = [[_Cell(".")] * len(xs) for _ in ys]
    of_maps: _Legend = {}
    for each in board.maps:
        _draw_map(cells, of_maps, each, xs, ys)
    legend, notes = _draw_sprites(cells, board, numbered, xs, ys, pitch or 1)

    width = max(len(cell.text) for line in cells for cell in line) + 1
    names = [f"  {y:>{max(len(f'{y:.0f}') for y in ys)}.0f}" if not pitch else "" for y in ys]
    lines = [
        coloured([(f"{name}  ", None), *((text.ljust(width), colour) for text, colour in line)])
        for name, line in zip(names, cells, strict=True)
    ]
    if not pitch:
        lines.append(" " * (len(names[0]) + 2) + _x_axis(xs.astype(int).tolist(), width))

    entries = [_Cell(f"{s} {name}", colour) for s, (name, colour) in (legend | of_maps).items()]
    digits = {sprite.look.digit for sprite in board.sprites} - {""}
    for title, keys in legend_groups:
        shown = [key for key in keys if key.symbol in digits]
        entries += [_Cell(f"{key.symbol} {title}={key.label}", key.colour) for key in shown]
    entries += [_Cell(_describe_codes(each)) for each in board.maps if each.coded]
    if pitch > 1 and board.maps:
        notes.append("only some cells of the map are shown")
    across = (xs[0], xs[-1]) if not pitch else (view.left, view.right)
    up = (min(ys), max(ys)) if not pitch else (view.low, view.high)
    edges = "x {} to {}, y {} to {}".format(*map(number, (*across, *up)))
    entries.append(_Cell(f"{edges} ({'down' if view.y_down else 'up'})"))
    return lines + _wrapped([*entries, *map(_Cell, notes)])


def _lattice(board: Board) -> tuple[Array, Array, float]:
    """The x of each column, the y of each line, and their distance, or 0 for the game's cells."""
    view, (columns, rows) = board.view, board.view.whole_coordinates()
    has_sizes = any(sprite.extent for sprite in board.sprites)
    on_cells = not any(edge % 1 for sprite in board.sprites for edge in sprite.position or ())
    if not view.declared or board.maps:
        snaps = view.cells
    else:  # The edges alone cannot tell: -1 to 1 may be three cells, or an arena.
        snaps = on_cells and (view.cells or not has_sizes)
    if snaps and columns and rows and view.span <= MOST_CELLS:
        xs, ys, pitch = np.array(columns, float), np.array(rows, float), 0.0
    else:
        count = MOST_CELLS if board.maps else _CELLS_FOR_SIZES if has_sizes else _CELLS_FOR_POINTS
        if board.maps:  # Sample the insides of the outermost cells.
            view = _shrunk(view, min(0.5, view.span / 4))
        pitch = view.span / (count - 1)
        xs = view.left + pitch * np.arange(round((view.right - view.left) / pitch) + 1)
        ys = view.high - pitch * np.arange(round((view.high - view.low) / pitch) + 1)[::-1]
    return xs, ys if view.y_down else ys[::-1], pitch


def _shrunk(view: View, by: float) -> View:
    right, low = max(view.left + by, view.right - by), min(view.low + by, view.high - by)
    return view._replace(left=view.left + by, right=right, low=low, high=view.high - by)


def _draw_map(cells: list[list[_Cell]], legend: _Legend, drawn: Map, xs: Array, ys: Array) -> None:
    columns = [(i, x) for i, x in enumerate(map(round, xs.tolist())) if 0 <= x < drawn.width]
    for line, y in zip(cells, map(round, ys.tolist()), strict=True):
        for column, x in columns if 0 <= y < drawn.height else ():
            if drawn.pixels is not None:
                level = int(drawn.pixels[y, x].mean() * len(_BRIGHTNESS) / 256)
                line[column] = _Cell(_BRIGHTNESS[level])
            elif drawn.coded:
                codes = [layer.keys[max(0, layer.cells[y, x])].symbol for layer in drawn.layers]
                line[column] = _Cell(codes[0] + "".join(codes[1:]).rstrip("0"))
            else:
                line[column] = _map_cell(line[column], legend, drawn.layers, x, y)


def _map_cell(cell: _Cell, legend: _Legend, layers: list[Layer], x: int, y: int) -> _Cell:
    """The tile, the digits of marks, the strongest block and the shade, in a row."""
    here = [layer for layer in layers if layer.cells[y, x] >= 0]
    here.sort(key=lambda layer: ("tile", "mark", "block", "shade").index(layer.form))
    blocks = [
        (layer.strength[y, x], n) for n, layer in enumerate(here) if layer.strength is not None
    ]
    for position, layer in enumerate(here):
        label, colour, _, symbol = layer.keys[layer.cells[y, x]]
        if layer.form == "tile":
            cell = _Cell(symbol, colour)
            legend[symbol.replace(" ", "blank")] = label, colour
        elif layer.form == "block" and position == max(blocks)[1]:
            cell = _Cell(
                ("" if cell.text == "." else cell.text) + symbol, layer.legend.keys[0].colour
            )
            legend[symbol[0].replace(" ", "blank")] = label, cell.colour
        elif layer.form == "mark":
            cell = cell._replace(text=cell.text + symbol)
            legend[f"{symbol} {layer.legend.title}={label}"] = "", None
        elif layer.form == "shade":
            cell = _Cell(" " if cell.text == "." else cell.text + symbol)
            legend[f"blank or {symbol}"] = label, None
    return cell


def _describe_codes(drawn: Map) -> str:
    return f"{drawn.name}: one digit for each channel, with a for 10, and without trailing zeros"


def _draw_sprites(
    cells: list[list[_Cell]],
    board: Board,
    numbered: Collection[str],
    xs: Array,
    ys: Array,
    pitch: float,
) -> tuple[_Legend, list[str]]:
    """Gives the legend, and notes on what the cells cannot show."""
    legend: _Legend = {}
    standing: dict[tuple[int, int], list[_Cell]] = {}
    outside = []
    for sprite in board.sprites:
        assert sprite.position is not None
        (x, y), look = sprite.position, sprite.look
        covered = 0
        if sprite.extent:
            rows = np.flatnonzero(abs(ys - y) <= sprite.extent[1] + pitch / 100)
            columns = np.flatnonzero(abs(xs - x) <= sprite.extent[0] + pitch / 100)
            for row, column in product(rows.tolist(), columns.tolist()):
                cells[row][column] = _Cell(look.letter, look.colour)
            covered = len(rows) * len(columns)
        if board.view.holds(x, y):
            row, column = int(abs(ys - y).argmin()), int(abs(xs - x).argmin())
            cells[row][column] = _symbol(sprite, sprite.type in numbered, board.view)
            if covered <= 1:  # Others may stand on something large, and hide nothing.
                standing.setdefault((row, column), []).append(cells[row][column])
        elif not covered:
            outside.append(f"{look.name} {sprite.row}")
            continue
        legend[look.letter] = look.name, None if look.digit else look.colour
    crowds = []
    for (row, column), here in standing.items():
        cells[row][column] = here[0] if len(here) == 1 else _Cell("*")
        if len(here) > 1:
            who = listed([each.text for each in here], " ")
            crowds.append(f"{who} at ({xs[column]:.4g}, {ys[row]:.4g})")
    notes = [f"* several: {listed(crowds, ', ')}"] if crowds else []
    return legend, notes + ([f"beyond the edges: {listed(outside, ', ')}"] if outside else [])


def _symbol(sprite: Sprite, is_numbered: bool, view: View) -> _Cell:
    """The letter, the colour's digit, the row unless it is the same, and an arrow."""
    look, row = sprite.look, str(sprite.row)
    text = look.letter + look.digit
    if is_numbered and row != look.digit:
        text += f"#{row}" if look.digit else row
    if sprite.heading is not None:
        text += (">v<^" if view.y_down else ">^<v")[round(sprite.heading / (pi / 2)) % 4]
    return _Cell(text, look.colour)


def listed(texts: list[str], separator: str) -> str:
    first = separator.join(texts[:4])
    return first if len(texts) <= 4 else f"{first} and {len(texts) - 4} more"


def _x_axis(xs: list[int], pitch: int) -> str:
    """Each column gets its x if there is room. `pitch` is a column's width."""
    longest = max(len(str(x)) for x in xs)
    stride = next((n for n in (1, 2, 5, 10) if n * pitch > longest), len(xs))
    axis = ""
    for column, x in enumerate(xs):
        if x % stride == 0:
            axis = axis.ljust(column * pitch) + str(x)
    return axis


def _wrapped(entries: list[_Cell]) -> list[str]:
    lines: list[list[_Cell]] = [[]]
    for text, colour in entries:
        if lines[-1] and sum(len(each.text) for each in lines[-1]) + len(text) >= _LEGEND_WIDTH:
            lines.append([])
        lines[-1].append(_Cell(f"  {text.rstrip()}", colour))
    return list(map(coloured, lines))
