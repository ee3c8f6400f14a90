"""Turn checked action values into the `Action` objects of each environment."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate, chain, repeat
from operator import add
from typing import Any

from entity_gym.env._convert.mask_batching import ActionIds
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
    ids: Mapping[str, ActionIds],
    num_envs: int,
) -> _Decoded:
    """The actions of each environment, by name. They hold slices of `values`.

    Lazily: one environment's objects are freed before the next one's are made, which keeps a large
    batch within the processor's cache.
    """
    decoded = None
    for name, space in action_space.items():
        column, counts = _decode(space, values[name], ids[name]), ids[name].counts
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


def _decode(space: ActionSpace, values: Array, ids: ActionIds) -> Iterator[Action]:
    if isinstance(space, GlobalCategoricalActionSpace):
        indices = values.tolist()
        return map(GlobalCategoricalAction, indices, map(space.index_to_label.__getitem__, indices))
    if isinstance(space, GlobalContinuousActionSpace):
        return map(GlobalContinuousAction, values)
    counts = ids.counts
    actors = _slices(ids.actors, counts)
    if isinstance(space, CategoricalActionSpace):
        return map(CategoricalAction, actors, _split(values, counts), repeat(space.index_to_label))
    if isinstance(space, SelectEntityActionSpace):
        # For each actor, where the actees of its environment start.
        starts = chain.from_iterable(map(repeat, accumulate(ids.actee_counts, initial=0), counts))
        selected = list(map(ids.actees.__getitem__, map(add, starts, values.tolist())))
        return map(SelectEntityAction, actors, _slices(selected, counts))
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
