"""The parts of a scene as JSON. The browser paints them, and decides nothing about the game."""

from base64 import b64encode
from math import floor, log10

from entity_gym.env._internal import GLOBAL_ENTITY
from entity_gym.rendering._internal import Board, Map, Scene, Sprite, legend_of
from entity_gym.viewer._json import Json, json_colour, json_numbers

# Lengths keep this many digits of the board's size, which is finer than a pixel.
_DIGITS_OF_THE_BOARD = 4


def describe_sprite(sprite: Sprite | None, scene: Scene) -> Json:
    """The global entity has no sprite if it has no features."""
    if sprite is None:
        return {"features": [], "look": None}
    look = sprite.look
    described: Json = {
        "features": json_numbers(list(sprite.features.values())),
        "look": {
            "shape": look.shape,
            "colour": json_colour(look.colour),
            "marks": list(map(json_colour, look.marks)),
            "size": look.size,
        },
    }
    if sprite.position is not None:
        decimals = _DIGITS_OF_THE_BOARD - floor(log10(scene.boards[0].view.span))
        described["position"] = [round(each, decimals) for each in sprite.position]
        if sprite.extent is not None:
            described["extent"] = [round(each, decimals) for each in sprite.extent]
        if sprite.heading is not None:
            described["heading"] = round(sprite.heading, 3)
    if sprite.hidden:
        described["hidden"] = True
    if sprite.hidden_position:
        described["hiddenPosition"] = True
    return described


def describe_board(board: Board) -> Json:
    view = board.view
    edges = {edge: float(getattr(view, edge)) for edge in ("left", "right", "low", "high")}
    flags = {"yDown": bool(view.y_down), "cells": view.cells, "declared": view.declared}
    return {"view": edges | flags, "maps": list(map(_describe_map, board.maps))}


def describe_legend(scene: Scene) -> list[Json]:
    return [
        {
            "title": group.title,
            "keys": [
                {"label": key.label.rstrip(), "colour": json_colour(key.colour), "shape": key.shape}
                for key in group.keys
            ],
        }
        for group in legend_of(scene, with_globals=GLOBAL_ENTITY not in scene.unplaced)
        if group.title or group.keys
    ]


def _describe_map(drawn: Map) -> Json:
    layers = [
        {
            "form": layer.form,
            "cells": layer.cells.ravel().tolist(),
            "colours": [json_colour(key.colour) for key in layer.keys],
        }
        for layer in drawn.layers
    ]
    return {
        "name": drawn.name,
        "width": drawn.width,
        "height": drawn.height,
        "layers": layers,
        "pixels": None if drawn.pixels is None else b64encode(drawn.pixels.tobytes()).decode(),
        "coded": drawn.coded,
    }
