"""Turn checked action values into the `Action` objects of each environment."""

from collections.abc import Iterator, Mapping
from itertools import accumulate, chain, repeat, starmap
from operator import add

from entity_gym.env._convert.mask_batching import ActionIds
from entity_gym.env._spaces import (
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
from entity_gym.env.common import EntityID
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
    # Each action adds itself to the dicts as they pass.
    decoded: _Decoded = starmap(dict, repeat((), num_envs))
    for name, space in action_space.items():
        if isinstance(space, CategoricalActionSpace):
            decoded = _add_choices(decoded, name, values[name], ids[name], space.index_to_label)
        elif isinstance(space, GlobalCategoricalActionSpace):
            indices = values[name].tolist()
            labels = map(space.index_to_label.__getitem__, indices)
            decoded = _add_global(
                decoded, name, map(GlobalCategoricalAction, indices, labels), ids[name]
            )
        elif isinstance(space, SelectEntityActionSpace):
            own = ids[name]
            decoded = _add_selections(
                decoded, name, own.counts, own.actors, _picked(values[name], own)
            )
        elif isinstance(space, GlobalContinuousActionSpace):
            decoded = _add_global(
                decoded, name, map(GlobalContinuousAction, values[name]), ids[name]
            )
        else:
            decoded = _add_values(decoded, name, values[name], ids[name])
    return decoded


def _add_choices(
    decoded: _Decoded, name: str, indices: Array, ids: ActionIds, labels: list[str]
) -> _Decoded:
    actors, start = ids.actors, 0
    for actions, end in zip(decoded, accumulate(ids.counts)):
        actions[name] = CategoricalAction(actors[start:end], indices[start:end], labels)
        start = end
        yield actions


def _add_values(decoded: _Decoded, name: str, values: Array, ids: ActionIds) -> _Decoded:
    actors, start = ids.actors, 0
    for actions, end in zip(decoded, accumulate(ids.counts)):
        actions[name] = ContinuousAction(actors[start:end], values[start:end])
        start = end
        yield actions


def _picked(picks: Array, ids: ActionIds) -> list[EntityID]:
    """The id of the actee that each actor selected."""
    # For each actor, where the actees of its environment start.
    firsts = chain.from_iterable(map(repeat, accumulate(ids.actee_counts, initial=0), ids.counts))
    return [*map(ids.actees.__getitem__, map(add, firsts, picks.tolist()))]


def _add_selections(
    decoded: _Decoded, name: str, counts: list[int], actors: list[EntityID], actees: list[EntityID]
) -> _Decoded:
    start = 0
    for actions, end in zip(decoded, accumulate(counts)):
        actions[name] = SelectEntityAction(actors[start:end], actees[start:end])
        start = end
        yield actions


def _add_global(decoded: _Decoded, name: str, column: Iterator[Action], ids: ActionIds) -> _Decoded:
    """A global action that an environment left out stays absent."""
    for actions, asked in zip(decoded, ids.counts):
        if asked:
            actions[name] = next(column)
        yield actions
