"""From `Action` objects back to the buffers that a vectorizer takes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from entity_gym.env._observation import Observation, select
from entity_gym.env._spaces import (
    CONTINUOUS_SPACES,
    GLOBAL_SPACES,
    ActionSpace,
    ObsSpace,
    SelectEntityActionSpace,
    entity_types,
)
from entity_gym.env.action import Action
from entity_gym.errors import InvalidAction
from entity_gym.ragged._internal import wrap


def encode_actions(
    answers: Sequence[tuple[Observation, Mapping[str, Action]]],
    obs_space: ObsSpace,
    action_space: Mapping[str, ActionSpace],
) -> dict[str, Any]:
    """The buffers from which a vectorizer would decode each environment's actions."""
    for _, actions in answers:
        if not isinstance(actions, Mapping) or actions.keys() - action_space.keys():
            raise InvalidAction(f"expected actions by name from {list(action_space)}: {actions!r}")
    buffers = {}
    for name, space in action_space.items():
        rows = [_rows(obs, obs_space, name, space, actions.get(name)) for obs, actions in answers]
        continuous = isinstance(space, CONTINUOUS_SPACES)
        try:
            values = np.array([row for each in rows for row in each])
            if not continuous and len(values) and values.dtype.kind not in "iu":
                raise TypeError(f"indices must be integers, got {values.dtype}")
            width = len(space) if isinstance(space, CONTINUOUS_SPACES) else 1
            values = values.astype(np.float32 if continuous else np.int64)
            values = values.reshape(len(values), width)
        except (TypeError, ValueError) as error:
            raise InvalidAction(f'action "{name}" has the wrong values: {error}') from None
        buffers[name] = wrap(values, np.array(list(map(len, rows)), np.int64))
    return buffers


def _rows(obs: Observation, obs_space: ObsSpace, name: str, space: Any, action: Any) -> list[Any]:
    """A value per actor, in the order of the mask, whatever order the player chose."""
    mask = obs.actions.get(name)
    if mask is None or action is None:
        return []
    continuous, types = isinstance(space, CONTINUOUS_SPACES), entity_types(obs_space)
    try:
        if isinstance(space, GLOBAL_SPACES):
            return [action.values if continuous else action.index]
        if isinstance(space, SelectEntityActionSpace):
            actees = select(obs, types, mask, "actee")
            if not actees:
                return []
            index_of = {actee.id: index for index, actee in enumerate(actees)}
            values = [index_of[actee] for actee in action.actees]
        else:
            values = list(action.values if continuous else action.indices)
        actors = [actor.id for actor in select(obs, types, mask, "actor")]
        if list(action.actors) == actors:
            return values
        chosen = dict(zip(action.actors, values, strict=True))
        if len(values) != len(actors):
            raise ValueError(f"it has {len(values)} values for the actors {actors}")
        return [chosen[actor] for actor in actors]
    except KeyError as error:
        raise InvalidAction(f'action "{name}" does not fit its mask: see the id {error}') from None
    except (AttributeError, ValueError) as error:
        raise InvalidAction(f'action "{name}" does not fit its mask: {error}') from None
