"""One slot of a batch as an `Observation`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from entity_gym.env._observation import Observation
from entity_gym.env._spaces import (
    GLOBAL_ENTITY,
    ActionSpace,
    ContinuousActionSpace,
    GlobalCategoricalActionSpace,
    GlobalContinuousActionSpace,
    SelectEntityActionSpace,
)
from entity_gym.env._vec_obs import VecObs
from entity_gym.env.action import (
    ActionMask,
    CategoricalActionMask,
    ContinuousActionMask,
    GlobalCategoricalActionMask,
    GlobalContinuousActionMask,
    SelectEntityActionMask,
)


def observation_at(batch: VecObs, slot: int, spaces: Mapping[str, ActionSpace]) -> Observation:
    """It has no metrics, and names each entity by the default id `(type, row)`."""
    features = {name: buffer[slot].as_array() for name, buffer in batch.features.items()}
    global_features = features.pop(GLOBAL_ENTITY, np.empty(0, np.float32)).ravel()
    ids = [(name, row) for name, rows in features.items() for row in range(len(rows))]
    asked = {name: mask[slot] for name, mask in batch.action_masks.items()}
    return Observation(
        features=features,
        global_features=global_features,
        visible={name: flags[slot].as_array().ravel() for name, flags in batch.visible.items()},
        actions={n: _mask(spaces[n], m, ids) for n, m in asked.items() if m.actors.items()},
        reward=float(batch.reward[slot]),
        done=bool(batch.done[slot]),
        truncated=bool(batch.truncated[slot]),
        grids={name: cells[slot].copy() for name, cells in batch.grids.items()},
    )


def _mask(space: ActionSpace, mask: Any, ids: Sequence[object]) -> ActionMask:
    allowed = None if getattr(mask, "mask", None) is None else mask.mask.as_array()
    if isinstance(space, GlobalCategoricalActionSpace):
        return GlobalCategoricalActionMask(allowed)
    if isinstance(space, GlobalContinuousActionSpace):
        return GlobalContinuousActionMask()
    actors = [ids[index] for index in mask.actors.as_array().ravel()]
    if isinstance(space, ContinuousActionSpace):
        return ContinuousActionMask(actors)
    if isinstance(space, SelectEntityActionSpace):
        actees = [ids[index] for index in mask.actees.as_array().ravel()]
        allowed = None if allowed is None else allowed.reshape(len(actors), len(actees))
        return SelectEntityActionMask(actor_ids=actors, actee_ids=actees, mask=allowed)
    return CategoricalActionMask(actors, mask=allowed)
