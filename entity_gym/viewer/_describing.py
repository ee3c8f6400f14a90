"""A game and its steps as JSON. `static/types.js` says what each field means."""

from collections.abc import Mapping
from math import isfinite, isnan, nan
from typing import Any

import numpy as np

from entity_gym._util import plain_name
from entity_gym.env import ActionSpace, Entity, ObsSpace, VecObs
from entity_gym.env._internal import (
    CATEGORICAL_SPACES,
    CONTINUOUS_SPACES,
    GLOBAL_ENTITY,
    GLOBAL_SPACES,
    entity_types,
    plain_obs_space,
)
from entity_gym.errors import InvalidArgument
from entity_gym.ragged._internal import Array
from entity_gym.rendering import Bounds
from entity_gym.rendering._internal import observation_to_draw, placed_types, scene_of
from entity_gym.viewer._json import Json, json_number, json_numbers
from entity_gym.viewer._scenes import describe_board, describe_legend, describe_sprite


def describe_game(obs_space: ObsSpace, action_space: Mapping[str, ActionSpace]) -> Json:
    obs_space = plain_obs_space(obs_space)
    placed = placed_types(obs_space)
    types = [
        {
            "name": name,
            "features": list(map(str, entity.features)),
            "labels": [(entity.categories or {}).get(each) for each in entity.features],
            "placed": name in placed,
            "global": name == GLOBAL_ENTITY,
        }
        for name, entity in _types(obs_space).items()
    ]
    return {"types": types, "actions": [_describe_space(*each) for each in action_space.items()]}


def describe_step(
    obs_space: ObsSpace,
    action_space: Mapping[str, ActionSpace],
    batch: VecObs,
    slot: int = 0,
    *,
    choices: Mapping[str, Array] | None = None,
    probabilities: Mapping[str, Array] | None = None,
    value: float = nan,
    bounds: Bounds | None = None,
) -> Json:
    """One slot of a batch, with its hidden entities.

    :param choices: By action, the values that a vectorizer takes: a row for each actor of the slot.
    :param probabilities: By action, a row for each actor, with a column for each choice or actee.
    :param value: The return that an agent predicts, or NaN.
    """
    obs = observation_to_draw(batch.features, batch.visible, batch.grids, slot)
    scene = scene_of(obs, obs_space, bounds, with_hidden=True)
    sprites = {(sprite.type, sprite.row): sprite for sprite in scene.sprites}
    type_numbers = {name: number for number, name in enumerate(_types(obs_space))}
    entities = []
    # The order of the batch, not that of the space, decides what an entity index means.
    for name, buffer in batch.features.items():
        for row in range(buffer.size1(slot)):
            if name not in type_numbers:
                raise InvalidArgument(f'the space does not declare the type "{name}"')
            drawn = describe_sprite(sprites.get((name, row)), scene)
            entities.append({"type": type_numbers[name], "row": row, **drawn})
    actions = [
        _describe_action(name, space, mask[slot], len(entities), choices or {}, probabilities or {})
        for name, space in action_space.items()
        if (mask := batch.action_masks.get(name)) is not None and mask.actors.size1(slot)
    ]
    return {
        "entities": entities,
        "boards": list(map(describe_board, scene.boards)),
        "legend": describe_legend(scene),
        "actions": actions,
        "value": None if isnan(value) else json_number(float(value)),
    }


def _types(space: ObsSpace) -> dict[str, Entity]:
    """The global entity is there even without features, since it takes the global actions."""
    return {**entity_types(space), GLOBAL_ENTITY: Entity(space.global_features)}


def _describe_space(name: str, space: ActionSpace) -> Json:
    described: Json = {"kind": "select", "labels": [], "low": [], "high": []}
    if isinstance(space, CATEGORICAL_SPACES):
        described |= {"kind": "categorical", "labels": _texts(space.index_to_label)}
    elif isinstance(space, CONTINUOUS_SPACES):
        described |= {"kind": "continuous", "labels": _texts(space.labels)}
        described |= {"low": _bounds(space.low), "high": _bounds(space.high)}
    return {"name": name, "global": isinstance(space, GLOBAL_SPACES), **described}


def _bounds(bounds: list[float]) -> list[float | str]:
    """They keep all digits, since a slider's end would else be just outside them."""
    return [each if isfinite(each) else json_number(each) for each in bounds]


def _texts(labels: list[str]) -> list[str]:
    return [str(plain_name(label)) for label in labels]


def _describe_action(
    name: str,
    space: ActionSpace,
    mask: Any,
    entities: int,
    choices: Mapping[str, Array],
    probabilities: Mapping[str, Array],
) -> Json:
    actors = _indices(mask.actors.as_array(), entities)
    is_discrete, actees = not isinstance(space, CONTINUOUS_SPACES), []
    if isinstance(space, CATEGORICAL_SPACES + CONTINUOUS_SPACES):
        shape = len(actors), len(space)
    else:
        actees = _indices(mask.actees.as_array(), entities)
        shape = len(actors), len(actees)
    described: Json = {"name": name, "actors": actors, "actees": actees}
    described |= dict.fromkeys(["mask", "choices", "probabilities"])
    if is_discrete and mask.mask is not None:
        described["mask"] = mask.mask.as_array().reshape(shape).tolist()
    if name in choices and is_discrete:
        described["choices"] = _indices(np.reshape(choices[name], len(actors)), shape[1])
    elif name in choices:
        described["choices"] = _rows(choices[name], shape)
    if name in probabilities and is_discrete:
        described["probabilities"] = _rows(probabilities[name], shape)
    return described


def _indices(values: Array, count: int) -> list[int]:
    indices: list[int] = values.ravel().tolist()
    if not all(index in range(count) for index in indices):
        raise InvalidArgument(f"expected indices below {count}, got {indices[:20]}")
    return indices


def _rows(values: Array, shape: tuple[int, int]) -> list[list[float | str]]:
    return list(map(json_numbers, np.reshape(values, shape).tolist()))
