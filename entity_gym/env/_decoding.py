"""Turn checked action values into the `Action` objects of each environment."""

from collections.abc import Iterable, Mapping
from itertools import accumulate, compress, pairwise, repeat
from typing import Any

from entity_gym.env._mask_batching import Roles
from entity_gym.env._spaces import (
    ActionSpace,
    CategoricalActionSpace,
    ContinuousActionSpace,
    GlobalCategoricalActionSpace,
    SelectEntityActionSpace,
)
from entity_gym.env.action import (
    Action,
    CategoricalAction,
    ContinuousAction,
    GlobalCategoricalAction,
    GlobalContinuousAction,
    SelectEntityAction,
)
from entity_gym.ragged._arrays import Array


def decode_actions(
    action_space: Mapping[str, ActionSpace],
    values: Mapping[str, Array],
    roles: Mapping[str, Roles],
    num_envs: int,
) -> list[dict[str, Action]]:
    """Hands the id lists of `roles` and slices of `values` to the environments."""
    decoded: list[dict[str, Action]] | None = None
    for name, space in action_space.items():
        column = _decode(space, values[name], roles[name])
        if decoded is None:
            if len(column) == num_envs:
                decoded = [{name: action} for action in column]
                continue
            decoded = [{} for _ in range(num_envs)]
        # A global action that an environment left out stays absent.
        askers = decoded if len(column) == num_envs else compress(decoded, roles[name].counts)
        for actions, action in zip(askers, column, strict=True):
            actions[name] = action
    return [{} for _ in range(num_envs)] if decoded is None else decoded


def _decode(space: ActionSpace, values: Array, roles: Roles) -> list[Any]:
    if isinstance(space, CategoricalActionSpace):
        labels = repeat(space.index_to_label)
        return list(map(CategoricalAction, roles.actors, _split(values, roles.counts), labels))
    if isinstance(space, GlobalCategoricalActionSpace):
        names = space.index_to_label
        return [GlobalCategoricalAction(index, names[index]) for index in values.tolist()]
    if isinstance(space, SelectEntityActionSpace):
        return list(map(SelectEntityAction, roles.actors, _selected(values.tolist(), roles)))
    if isinstance(space, ContinuousActionSpace):
        return list(map(ContinuousAction, roles.actors, _split(values, roles.counts)))
    return list(map(GlobalContinuousAction, values))


def _split(values: Array, counts: list[int]) -> Iterable[Array]:
    if not len(values):
        return repeat(values)
    if counts.count(counts[0]) == len(counts):
        # Iterating costs half as much as slicing.
        return values.reshape(len(counts), counts[0], *values.shape[1:])
    return [values[start:end] for start, end in pairwise(accumulate(counts, initial=0))]


def _selected(indices: list[int], roles: Roles) -> list[list[Any]]:
    if roles.counts.count(1) == len(roles.counts):
        return [[actees[index]] for actees, index in zip(roles.actees, indices, strict=True)]
    bounds = pairwise(accumulate(roles.counts, initial=0))
    return [
        [actees[index] for index in indices[start:end]] if start < end else []
        for actees, (start, end) in zip(roles.actees, bounds, strict=True)
    ]
