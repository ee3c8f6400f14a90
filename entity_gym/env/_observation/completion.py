"""Add to a game's own observation what an agent may rely on.

Nothing that the game gave is converted or taken away, since its bots may depend on it.
"""

from collections.abc import Collection, Mapping
from copy import copy
from typing import Any

import numpy as np

from entity_gym.env._implied_ids import ImpliedIds, ids_or_default
from entity_gym.env._observation.checks import mask_class
from entity_gym.env._observation.indexing import ids_in
from entity_gym.env._observation.observation import Observation, replaced
from entity_gym.env._spaces import (
    CATEGORICAL_SPACES,
    GLOBAL_SPACES,
    ActionSpace,
    ObsSpace,
    SelectEntityActionSpace,
    entity_types,
)


class _WithLeftOut(dict[str, Any]):
    """What a game gave, by name. A name that it left out can be indexed too.

    Such a name is not a key, since bots ask `"attack" in obs.actions` to learn what is due.
    """

    def __init__(self, given: Mapping[str, Any]) -> None:
        super().__init__((name, value) for name, value in given.items() if value is not None)
        self.left_out: dict[str, Any] = {}

    def __missing__(self, name: str) -> Any:
        return self.left_out[name]


def completed(
    obs: Observation, obs_space: ObsSpace, action_space: Mapping[str, ActionSpace]
) -> Observation:
    """A shallow copy with every type, ids, flags, and every action but a global one not due."""
    types = entity_types(obs_space)
    features, ids, visible = _WithLeftOut(obs.features), dict(obs.ids), dict(obs.visible)
    for name, entity in types.items():
        if name not in features:
            features.left_out[name] = np.empty((0, len(entity.features)), np.float32)
        rows = len(features[name])
        ids[name] = ids_or_default(ids.get(name), name, rows)
        if visible.get(name) is None:
            visible[name] = np.ones(rows, np.bool_)
    actions = _WithLeftOut(obs.actions)
    for name, space in action_space.items():
        if name in actions:
            actions[name] = _completed_mask(obs, types, space, actions[name])
        elif not isinstance(space, GLOBAL_SPACES):
            actions.left_out[name] = _completed_mask(obs, types, space, _nobody(name, space))
    return replaced(obs, features=features, ids=ids, visible=visible, actions=actions)


def _nobody(name: str, space: ActionSpace) -> Any:
    actees: Any = {"actee_ids": []} if isinstance(space, SelectEntityActionSpace) else {}
    return mask_class(name, space)(actor_ids=[], **actees)


def _completed_mask(obs: Observation, types: Collection[str], space: ActionSpace, mask: Any) -> Any:
    mask, rows = copy(mask), 1
    if not isinstance(space, GLOBAL_SPACES):
        actors = ids_in(obs, types, mask, "actor")
        if isinstance(space, SelectEntityActionSpace):
            # As in a batch, there are actors and actees, or neither.
            actees = ids_in(obs, types, mask, "actee") if len(actors) else []
            actors = actors if len(actees) else []
            _spell_out(mask, "actee", actees, types)
        _spell_out(mask, "actor", actors, types)
        rows = len(mask.actor_ids)
    if isinstance(space, SelectEntityActionSpace) and mask.mask is None:
        mask.mask = np.ones((rows, len(mask.actee_ids)), np.bool_)
    elif isinstance(space, CATEGORICAL_SPACES) and mask.mask is None:
        mask.mask = np.ones((rows, len(space)), np.bool_)
    return mask


def _spell_out(mask: Any, role: str, ids: Any, types: Collection[str]) -> None:
    if getattr(mask, f"{role}_ids") is None:
        setattr(mask, f"{role}_ids", ImpliedIds(ids))
        if getattr(mask, f"{role}_types") is None:
            setattr(mask, f"{role}_types", list(types))
