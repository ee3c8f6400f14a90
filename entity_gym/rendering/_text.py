"""Show spaces and observations as lines of text."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from string import ascii_letters

from entity_gym._util import printable
from entity_gym.env import ActionSpace, Observation, ObsSpace, SelectEntityActionSpace
from entity_gym.env._internal import CONTINUOUS_SPACES, GLOBAL_ENTITY, GLOBAL_SPACES, given_ids
from entity_gym.rendering._sprites import (
    Bounds,
    Sprite,
    bounds_around,
    features_by_type,
    visible_sprites,
)

_SCALED_CELLS = 15


def number(value: float) -> str:
    return f"{value + 0.0:.6g}"


def named_numbers(values: Mapping[str, float]) -> str:
    return ", ".join(f"{printable(name)}={number(value)}" for name, value in values.items())


def describe_spaces(obs_space: ObsSpace, action_space: Mapping[str, ActionSpace]) -> list[str]:
    lines = []
    for name, features in features_by_type(obs_space).items():
        owner = "Global features" if name == GLOBAL_ENTITY else f"Entity {printable(name)}"
        lines.append(f"{owner}: {', '.join(features) or '(no features)'}")
    for action, space in action_space.items():
        name = printable(action)
        if isinstance(space, SelectEntityActionSpace):
            lines.append(f"Select entity {name}")
            continue
        if isinstance(space, CONTINUOUS_SPACES):
            kind, parts = "continuous", describe_dimensions(space.labels, space.low, space.high)
        else:
            kind, parts = "categorical", ", ".join(map(printable, space.index_to_label))
        kind = f"global {kind}" if isinstance(space, GLOBAL_SPACES) else kind
        lines.append(f"{kind.capitalize()} {name}: {parts}")
    return lines


def describe_dimensions(labels: list[str], lows: list[float], highs: list[float]) -> str:
    bounded = zip(map(printable, labels), map(number, lows), map(number, highs), strict=True)
    return ", ".join(f"{label} from {low} to {high}" for label, low, high in bounded)


def describe_entities(
    obs: Observation, space: ObsSpace, bounds: Bounds | None, actor_types: Collection[str]
) -> list[str]:
    """The global features, a table for each type that has visible entities, and a board.

    On the board, entities of `actor_types` carry their row, by which prompts and actions name them.
    """
    sprites = visible_sprites(obs, space)
    lines = [f"Global: {named_numbers(s.features)}" for s in sprites if s.type == GLOBAL_ENTITY]
    for name, features in features_by_type(space).items():
        shown = [sprite for sprite in sprites if sprite.type == name != GLOBAL_ENTITY]
        if shown:
            ids = given_ids(obs, name)
            rows = [[name, *features, *([] if ids is None else ["id"])]]
            for sprite in shown:
                rows.append([str(sprite.row), *(number(sprite.features[f]) for f in features)])
                rows[-1] += [] if ids is None else [printable(ids[sprite.row])]
            lines += table(rows)
    if placed := [sprite for sprite in sprites if sprite.position]:
        counts = Counter(sprite.type for sprite in placed)
        numbered = [name for name in actor_types if counts[name] > 1]
        lines += ["", *_board(placed, list(features_by_type(space)), bounds, numbered)]
    return lines


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    rows = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _board(
    sprites: list[Sprite], types: list[str], bounds: Bounds | None, numbered: Collection[str]
) -> list[str]:
    bounds = bounds_around(sprites) if bounds is None else Bounds(*bounds)
    width, height = bounds.right - bounds.left, bounds.top - bounds.bottom
    cell = 1 if bounds._is_grid() else (max(width, height) or 1) / (_SCALED_CELLS - 1)
    cells = [["."] * (round(width / cell) + 1) for _ in range(round(height / cell) + 1)]
    symbols = _symbols(types)
    legend = {}
    for sprite in sprites:
        if sprite.position and bounds._holds(*sprite.position):
            x, y = sprite.position
            line, column = cells[round((bounds.top - y) / cell)], round((x - bounds.left) / cell)
            symbol = symbols[sprite.type]
            legend[symbol] = "you" if sprite.type == GLOBAL_ENTITY else printable(sprite.type)
            if line[column] != ".":
                symbol, legend["*"] = "*", "several"
            elif sprite.features.get("color") in range(10):
                symbol += number(sprite.features["color"])
            elif sprite.type in numbered:
                symbol += str(sprite.row)
            line[column] = symbol
    cell_width = max(len(symbol) for line in cells for symbol in line)
    lines = ["  " + " ".join(each.ljust(cell_width) for each in line).rstrip() for line in cells]
    if bounds._is_grid():
        lines = _with_axes(lines, bounds, cell_width + 1)
    edges = [number(edge) for edge in bounds]
    extent = f"x {edges[0]} to {edges[2]}, y {edges[1]} to {edges[3]} (up)"
    return [*lines, "  " + "  ".join([*(f"{s} {name}" for s, name in legend.items()), extent])]


def _with_axes(lines: list[str], bounds: Bounds, pitch: int) -> list[str]:
    """Each line gets its y, and each column its x if there is room. `pitch` is a column's width."""
    ys = [str(y) for y in range(int(bounds.top), int(bounds.bottom) - 1, -1)]
    xs = range(int(bounds.left), int(bounds.right) + 1)
    longest = max(len(str(x)) for x in xs)
    stride = next((n for n in (1, 2, 5, 10) if n * pitch > longest), len(xs))
    axis = ""
    for column, x in enumerate(xs):
        if x % stride == 0:
            axis = axis.ljust(column * pitch) + str(x)
    width = max(map(len, ys))
    labelled = zip([*ys, ""], [*lines, f"  {axis}"], strict=True)
    return [f"  {y:>{width}}{line}" for y, line in labelled]


def _symbols(types: list[str]) -> dict[str, str]:
    """One letter per type: the initial of its last word, if that is free."""
    symbols = {GLOBAL_ENTITY: "@"}
    for name in types:
        capitals = [letter for letter in name if letter.isupper()]
        wishes = [*capitals[::-1], name[:1].upper(), *name.lower(), *ascii_letters]
        free = (wish for wish in wishes if wish.isalpha() and wish not in symbols.values())
        symbols.setdefault(name, next(free, "?"))
    return symbols
