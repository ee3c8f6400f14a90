"""From an observation to the inputs of an exported policy."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from entity_gym.env import ActionSpace, Observation, ObsSpace, SelectEntityActionSpace, batch_obs
from entity_gym.env._internal import CATEGORICAL_SPACES, GLOBAL_ENTITY, GLOBAL_SPACES
from entity_gym.errors import InvalidObservation
from entity_gym.ragged._internal import Array, Bools, values_of

_NO_FEATURES = np.empty(0, np.float32)


def inputs_for(
    obs: Observation, obs_space: ObsSpace, action_space: Mapping[str, ActionSpace]
) -> dict[str, Array]:
    """All but the memory."""
    try:
        batch = batch_obs([obs], obs_space, action_space)
    except InvalidObservation as error:
        fault = str(error).removeprefix("env 0: ")
        raise InvalidObservation(f"the observation does not fit the policy: {fault}") from None

    inputs: dict[str, Array] = {"global_features": _NO_FEATURES}
    for name, buffer in batch.features.items():
        rows = values_of(buffer)
        if name == GLOBAL_ENTITY:
            inputs["global_features"] = _finite(rows[0], "global_features")
            continue
        inputs[f"features/{name}"] = _finite(rows, f'features: type "{name}"')
        inputs[f"visible/{name}"] = _flags(batch.visible.get(name), len(rows))
    for name, cells in batch.grids.items():
        inputs[f"grids/{name}"] = _finite(cells[0].astype(np.float32), f'grids: "{name}"')

    for name, space in action_space.items():
        mask: Any = batch.action_masks[name]
        actors = 1
        if not isinstance(space, GLOBAL_SPACES):
            inputs[f"actors/{name}"] = indices = values_of(mask.actors).ravel()
            actors = len(indices)
        if isinstance(space, SelectEntityActionSpace):
            inputs[f"actees/{name}"] = actees = values_of(mask.actees).ravel()
            inputs[f"mask/{name}"] = _allowed(name, mask.mask, actors, len(actees))
        elif isinstance(space, CATEGORICAL_SPACES):
            inputs[f"mask/{name}"] = _allowed(name, mask.mask, actors, len(space))
    return inputs


def _finite(values: Array, field: str) -> Array:
    if np.count_nonzero(np.isfinite(values)) < values.size:
        raise InvalidObservation(f"{field} holds NaN or infinity; a policy needs finite values")
    return values


def _flags(buffer: Any, *shape: int) -> Bools:
    return np.ones(shape, np.bool_) if buffer is None else values_of(buffer).reshape(shape)


def _allowed(action: str, buffer: Any, actors: int, choices: int) -> Bools:
    flags = _flags(buffer, actors, choices)
    if np.count_nonzero(flags.any(axis=1)) < actors:
        raise InvalidObservation(f'action "{action}" has an actor whose mask allows no choice')
    return flags
