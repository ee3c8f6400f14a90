"""Turn checked action values into the `Action` objects of each environment."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, chain, repeat
from operator import getitem
from typing import Any

from entity_gym.env._convert.mask_batching import Roles
from entity_gym.env._spaces import (
    GLOBAL_SPACES,
    ActionSpace,
    CategoricalActionSpace,
    GlobalCategoricalActionSpace,
    GlobalContinuousActionSpace,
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
from entity_gym.ragged._internal import Array

_Decoded = Iterator[dict[str, Action]]


def decode_actions(
    action_space: Mapping[str, ActionSpace],
    values: Mapping[str, Array],
    roles: Mapping[str, Roles],
    num_envs: int,
) -> _Decoded:
    """Hands the id lists of `roles` and slices of `values` to the environments.

    Lazily: one environment's objects are freed before the next one's are made, which keeps a large
    batch within the processor's cache.
    """
    decoded = None
    for name, space in action_space.items():
        column, counts = _decode(space, values[name], roles[name]), roles[name][0]
        if len(values[name]) < num_envs and isinstance(space, GLOBAL_SPACES):
            decoded = _add_where_asked(decoded or ({} for _ in counts), name, column, counts)
        else:
            decoded = _start(name, column) if decoded is None else _add(decoded, name, column)
    return decoded or ({} for _ in range(num_envs))


def _start(name: str, column: Iterator[Action]) -> _Decoded:
    for action in column:
        yield {name: action}


def _add(decoded: _Decoded, name: str, column: Iterator[Action]) -> _Decoded:
    for actions, action in zip(decoded, column):
        actions[name] = action
        yield actions


def _add_where_asked(
    decoded: _Decoded, name: str, column: Iterator[Action], asked: list[int]
) -> _Decoded:
    """A global action that an environment left out stays absent."""
    for actions, wanted in zip(decoded, asked):
        if wanted:
            actions[name] = next(column)
        yield actions


def _decode(space: ActionSpace, values: Array, roles: Roles) -> Iterator[Action]:
    counts, actor_ids, actees = roles
    if isinstance(space, GlobalCategoricalActionSpace):
        indices = values.tolist()
        return map(GlobalCategoricalAction, indices, map(space.index_to_label.__getitem__, indices))
    if isinstance(space, GlobalContinuousActionSpace):
        return map(GlobalContinuousAction, values)
    actors: Iterable[list[Any]] = actor_ids or map(list, repeat((), len(counts)))
    if isinstance(space, CategoricalActionSpace):
        return map(CategoricalAction, actors, _split(values, counts), repeat(space.index_to_label))
    if isinstance(space, SelectEntityActionSpace):
        return map(SelectEntityAction, actors, _selected(values.tolist(), counts, actees))
    return map(ContinuousAction, actors, _split(values, counts))


def _split(values: Array, counts: list[int]) -> Iterable[Array]:
    if not len(values):
        return repeat(values)
    if counts.count(counts[0]) == len(counts):
        # Iterating costs half as much as slicing.
        return values.reshape(len(counts), counts[0], *values.shape[1:])
    return _slices(values, counts)


def _slices(values: Any, counts: list[int]) -> Iterator[Any]:
    start = 0
    for end in accumulate(counts):
        yield values[start:end]
        start = end


def _selected(indices: list[int], counts: list[int], actees: Sequence[list[Any]]) -> Iterator[Any]:
    if counts.count(1) == len(counts):
        return map(list, zip(map(getitem, actees, indices)))
    owners = chain.from_iterable(map(repeat, actees, counts))
    return _slices(list(map(getitem, owners, indices)), counts)
