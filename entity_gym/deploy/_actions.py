"""From the outputs of an exported policy to actions.

`action_index_to_actions` would batch the observation once more, and add a quarter to a decision.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from entity_gym.env import (
    Action,
    ActionSpace,
    CategoricalAction,
    CategoricalActionSpace,
    ContinuousAction,
    EntityID,
    GlobalCategoricalAction,
    GlobalContinuousAction,
    Observation,
    ObsSpace,
    SelectEntityAction,
    SelectEntityActionSpace,
)
from entity_gym.env._internal import CONTINUOUS_SPACES, GLOBAL_SPACES, entity_types, select
from entity_gym.ragged._internal import Array, Floats, Ints


def actions_from(
    outputs: Mapping[str, Array],
    obs: Observation,
    obs_space: ObsSpace,
    action_space: Mapping[str, ActionSpace],
    rng: np.random.Generator | None,
) -> dict[str, Action]:
    """Drawn with `rng` as `PolicyAgent` draws them, or without it the likeliest."""

    def ids_of(mask: Any, role: str, count: int) -> list[EntityID]:
        if not count:
            return []
        if (ids := getattr(mask, f"{role}_ids")) is not None:
            return list(ids)
        return [each.id for each in select(obs, entity_types(obs_space), mask, role)]

    actions: dict[str, Action] = {}
    for name, space in action_space.items():
        mask = obs.actions.get(name)
        if isinstance(space, GLOBAL_SPACES) and mask is None:
            continue
        if isinstance(space, CONTINUOUS_SPACES):
            values = _values(outputs[f"mean/{name}"], outputs[f"deviation/{name}"], rng)
            values = values.clip(*np.array([space.low, space.high], np.float32))
            if isinstance(space, GLOBAL_SPACES):
                actions[name] = GlobalContinuousAction(values[0])
            else:
                actions[name] = ContinuousAction(ids_of(mask, "actor", len(values)), values)
            continue
        probs = outputs[f"probs/{name}"]
        chosen, shown = _choices(probs, rng), probs if len(probs) else None
        if isinstance(space, SelectEntityActionSpace):
            actors, actees = ids_of(mask, "actor", len(probs)), ids_of(mask, "actee", len(probs))
            actions[name] = SelectEntityAction(actors, [actees[i] for i in chosen.tolist()], shown)
        elif isinstance(space, CategoricalActionSpace):
            actors = ids_of(mask, "actor", len(probs))
            actions[name] = CategoricalAction(actors, chosen, space.index_to_label, shown)
        else:
            index = int(chosen[0])
            actions[name] = GlobalCategoricalAction(index, space.index_to_label[index], probs[0])
    return actions


def _choices(probs: Floats, rng: np.random.Generator | None) -> Ints:
    if not len(probs):
        return np.empty(0, np.int64)
    # The Gumbel trick without a logarithm, so that a masked choice stays at exactly 0.
    scores = probs if rng is None else probs * np.exp(rng.gumbel(size=probs.shape))
    chosen: Ints = scores.argmax(axis=1)
    return chosen


def _values(mean: Floats, deviation: Floats, rng: np.random.Generator | None) -> Floats:
    return mean if rng is None else mean + deviation * rng.standard_normal(mean.shape, np.float32)
