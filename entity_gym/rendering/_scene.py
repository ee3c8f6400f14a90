"""All that is shown of one observation: where each thing is, and its look.

Pictures and terminals draw a scene, and decide nothing else about the game.
"""

from math import isnan
from typing import NamedTuple

import numpy as np

from entity_gym.env import Observation, ObsSpace
from entity_gym.env._internal import GLOBAL_ENTITY, plain_obs_space, single_row, single_value
from entity_gym.errors import InvalidObservation
from entity_gym.ragged._internal import Array
from entity_gym.rendering._looks import Look, Looks
from entity_gym.rendering._maps import Map, MapLooks
from entity_gym.rendering._palette import Group, index_into
from entity_gym.rendering._places import (
    Rows,
    extents,
    headings,
    outline_points,
    placed_types,
    positions,
    shown_types,
)
from entity_gym.rendering._view import Bounds, View, view_of


class Sprite(NamedTuple):
    """An entity, or the global features."""

    type: str
    row: int
    features: dict[str, float]
    #: The same as text, with labels for categories.
    texts: dict[str, str]
    look: Look
    position: tuple[float, float] | None
    extent: tuple[float, float] | None
    heading: float | None
    #: These two are false unless the scene was asked for hidden entities too.
    hidden: bool
    #: Its position would give away something hidden: itself, or its anchor.
    hidden_position: bool


class Board(NamedTuple):
    view: View
    maps: list[Map]
    #: Large ones come first, so that they cover no others.
    sprites: list[Sprite]


class Scene(NamedTuple):
    sprites: list[Sprite]
    #: The first has the entities. Each further one has grids that do not fit beneath them.
    boards: list[Board]
    #: The types that have no place on a board, with their features.
    unplaced: dict[str, list[str]]
    #: For each type, what explains its looks. The maps have their own.
    legends: dict[str, list[Group]]


def number(value: float) -> str:
    return f"{value + 0.0:.6g}"


def is_visible(obs: Observation, entity: str, row: int) -> bool:
    flags = obs.visible.get(entity)
    return flags is None or bool(single_value(flags[row]))


def _rows_of(obs: Observation, space: ObsSpace) -> dict[str, Rows]:
    found = {}
    for name, entity in shown_types(space).items():
        if name == GLOBAL_ENTITY:
            rows = [single_row(obs.global_features)] if len(obs.global_features) else []
        else:
            rows = list(obs.features[name]) if obs.num_entities(name) else []
        if any(len(row) != len(entity.features) for row in rows):
            raise InvalidObservation(f'each row of "{name}" needs the features {entity.features}')
        values = np.array([list(map(float, row)) for row in rows])
        visible = np.array([is_visible(obs, name, row) for row in range(len(rows))], bool)
        shape = len(rows), len(entity.features)
        found[name] = Rows(values.reshape(shape), np.array([len(rows)]), visible)
    return found


def _revealed(rows: dict[str, Rows]) -> dict[str, Rows]:
    if all(each.visible.all() for each in rows.values()):
        return rows
    return {name: each._replace(visible=np.ones_like(each.visible)) for name, each in rows.items()}


def points_of(obs: Observation, space: ObsSpace, with_hidden: bool = False) -> Array:
    """The points that a view must hold to show the entities."""
    space = plain_obs_space(space)
    rows = _rows_of(obs, space)
    return outline_points(space, _revealed(rows) if with_hidden else rows)


def visible_sprites(obs: Observation, space: ObsSpace) -> list[Sprite]:
    space = plain_obs_space(space)
    rows = _rows_of(obs, space)
    return _sprites(space, rows, rows, Looks(space))


def scene_of(
    obs: Observation, space: ObsSpace, bounds: Bounds | None = None, with_hidden: bool = False
) -> Scene:
    space = plain_obs_space(space)
    types, placed, rows = shown_types(space), placed_types(space), _rows_of(obs, space)
    looks, shown = Looks(space), _revealed(rows) if with_hidden else rows
    sprites = _sprites(space, rows, shown, looks)
    view = view_of(space, bounds, outline_points(space, shown))
    on_board = [sprite for sprite in sprites if sprite.position]
    on_board.sort(key=lambda sprite: -sprite.extent[0] * sprite.extent[1] if sprite.extent else 0)
    boards = [Board(view, [], on_board)] if placed or space.grids else []
    map_looks = MapLooks(len(placed))
    for name, grid in space.grids.items():
        cells = np.asarray(obs.grids.get(name, ()))
        if cells.shape != grid.shape:
            raise InvalidObservation(
                f'grids: "{name}" must have the shape {grid.shape}, got {cells.shape}'
            )
        drawn = map_looks.map_of(name, grid, cells)
        # An image has its first row on top, unless there are positions to agree with.
        y_down = view.y_down or (drawn.pixels is not None and not (placed or space.bounds))
        if not boards[0].maps:
            boards[0] = Board(view._replace(y_down=y_down), [drawn], on_board)
        elif _fits_over(drawn, boards[0].maps[0]):
            boards[0].maps.append(drawn)
        else:
            own_view = View(-0.5, grid.width - 0.5, -0.5, grid.height - 0.5, y_down, cells=True)
            boards.append(Board(own_view, [drawn], []))
    unplaced = {name: entity.features for name, entity in types.items() if name not in placed}
    return Scene(sprites, boards, unplaced, {name: list(looks.legend(name)) for name in types})


def _fits_over(upper: Map, lower: Map) -> bool:
    """Whether it has the same cells, and leaves the map beneath it visible."""
    covers = upper.pixels is not None or any(layer.form == "tile" for layer in upper.layers)
    return not covers and (upper.width, upper.height) == (lower.width, lower.height)


def _sprites(
    space: ObsSpace, rows: dict[str, Rows], shown: dict[str, Rows], looks: Looks
) -> list[Sprite]:
    """The entities that are visible in `shown`, which is `rows` or a revealed copy of it."""
    sprites, places = [], positions(space, shown)
    known_places = places if shown is rows else positions(space, rows)
    for name, entity in shown_types(space).items():
        values, categories = rows[name].values, entity.categories or {}
        centres = places.get(name, np.full((len(values), 2), np.nan)).tolist()
        halves, angles = extents(entity, values).tolist(), headings(entity, values).tolist()
        for row in np.flatnonzero(shown[name].visible).tolist():
            features = dict(zip(entity.features, values[row].tolist(), strict=True))
            texts = {key: _text(value, categories.get(key, [])) for key, value in features.items()}
            look, angle = looks.of(name, features), None if isnan(angles[row]) else angles[row]
            position, extent = _pair(*centres[row]), _pair(*halves[row])
            hidden_position = position is not None and isnan(known_places[name][row, 0])
            hiding = not rows[name].visible[row], hidden_position
            sprites.append(
                Sprite(name, row, features, texts, look, position, extent, angle, *hiding)
            )
    return sprites


def _text(value: float, labels: list[str]) -> str:
    index = index_into(labels, value)
    return number(value) if index is None else labels[index]


def _pair(x: float, y: float) -> tuple[float, float] | None:
    return None if isnan(x) else (x, y)
