"""Try a new file against its policy, since each release of the exporter translates differently."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from entity_gym.deploy import OnnxAgent
from entity_gym.env import (
    Action,
    CategoricalActionMask,
    CategoricalActionSpace,
    ContinuousActionMask,
    ContinuousActionSpace,
    GlobalCategoricalActionMask,
    GlobalCategoricalActionSpace,
    GlobalContinuousActionMask,
    GlobalContinuousActionSpace,
    Observation,
    SelectEntityActionMask,
    SelectEntityActionSpace,
)
from entity_gym.env._internal import entity_types
from entity_gym.errors import InvalidState
from entity_gym.learn._agent import PolicyAgent
from entity_gym.learn._policy import Policy

# A wrong translation is far off. This leaves room for the rounding errors of a large network.
_TOLERANCE = 0.01
_ASKING_ALL: dict[type, Any] = {
    CategoricalActionSpace: CategoricalActionMask(),
    GlobalCategoricalActionSpace: GlobalCategoricalActionMask(),
    SelectEntityActionSpace: SelectEntityActionMask(),
    ContinuousActionSpace: ContinuousActionMask(),
    GlobalContinuousActionSpace: GlobalContinuousActionMask(),
}


def require_same_decisions(policy: Policy, path: str) -> None:
    agents = OnnxAgent(path, seed=0), PolicyAgent(policy, seed=0)
    rng = np.random.default_rng(0)
    for entities in 4, 0, 1:
        obs = _observation(policy, entities, rng)
        exported, original = (_numbers(*agent.act(obs)) for agent in agents)
        for name, expected in original.items():
            if not np.allclose(exported[name], expected, _TOLERANCE, _TOLERANCE, equal_nan=True):
                raise InvalidState(
                    f"the export gives {exported[name]} for {name}, and the policy {expected}; "
                    "try other releases of torch, onnxscript and onnxruntime"
                )


def _observation(policy: Policy, entities: int, rng: np.random.Generator) -> Observation:
    """Every entity acts and can be selected. The second of each type is hidden."""
    space, types = policy.obs_space, entity_types(policy.obs_space)
    return Observation(
        global_features=rng.random(len(space.global_features)),
        features={name: rng.random((entities, len(each.features))) for name, each in types.items()},
        visible={name: np.arange(entities) != 1 for name in types},
        grids={name: rng.random(grid.shape) for name, grid in space.grids.items()},
        actions={name: _ASKING_ALL[type(each)] for name, each in policy.action_space.items()},
        reward=0,
        done=False,
    )


def _numbers(actions: Mapping[str, Action], value: float) -> dict[str, Any]:
    numbers: dict[str, Any] = {"the value": value}
    for name, action in actions.items():
        found = getattr(action, "probs", getattr(action, "values", None))
        if found is not None:
            numbers[f'the action "{name}"'] = found
    return numbers
