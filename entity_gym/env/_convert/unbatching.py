"""Slots of a batch as the `Observation` objects that agents are given."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, chain, pairwise
from typing import Any

import numpy as np

from entity_gym.env._implied_ids import ImpliedIds, default_ids
from entity_gym.env._observation import Observation, completed
from entity_gym.env._spaces import (
    GLOBAL_ENTITY,
    ActionSpace,
    ContinuousActionSpace,
    GlobalCategoricalActionSpace,
    GlobalContinuousActionSpace,
    ObsSpace,
    SelectEntityActionSpace,
)
from entity_gym.env._vec_obs import VecObs, all_true
from entity_gym.env.action import (
    ActionMask,
    CategoricalActionMask,
    ContinuousActionMask,
    GlobalCategoricalActionMask,
    GlobalContinuousActionMask,
    SelectEntityActionMask,
)
from entity_gym.env.common import EntityID
from entity_gym.ragged._internal import Array, Ints, lengths_of


def observations_of(
    batch: VecObs,
    obs_space: ObsSpace,
    action_space: Mapping[str, ActionSpace],
    slots: Ints,
    given: Sequence[Observation] | None = None,
) -> list[Observation]:
    """The complete observation of each of `slots`.

    Every type can be indexed in `features`, `ids` and `visible`. So can every action in `actions`,
    with its ids and its mask, except a global action that is not due: being there asks for it.

    Those made from the batch have no metrics, name each entity `(type, row)`, and share no memory
    with the batch.

    :param given: The game's own observation for every slot of the batch, to complete instead.
    """
    slots = np.asarray(slots, np.int64)
    if given is not None:
        return [completed(given[slot], obs_space, action_space) for slot in slots.tolist()]
    observations = [
        Observation(reward=reward, done=done, truncated=truncated)
        for reward, done, truncated in zip(
            batch.reward[slots].tolist(),
            batch.done[slots].tolist(),
            batch.truncated[slots].tolist(),
        )
    ]
    if not observations:
        return []
    _fill_entities(observations, batch, slots)
    everyone = [list(chain.from_iterable(obs.ids.values())) for obs in observations]
    for name, space in action_space.items():
        masks = _masks(space, batch.action_masks[name][slots], everyone)
        _put(observations, "actions", name, masks)
    for name, cells in batch.grids.items():
        _put(observations, "grids", name, cells[slots])
    return observations


def _fill_entities(observations: list[Observation], batch: VecObs, slots: Ints) -> None:
    global_features: Iterable[Any] = np.empty((len(slots), 0), np.float32)
    for name, buffer in batch.features.items():
        rows = buffer[slots]
        if name == GLOBAL_ENTITY:
            global_features = rows.as_array()
            continue
        lengths = lengths_of(rows)
        flags = batch.visible[name][slots] if name in batch.visible else all_true(lengths)
        ids = default_ids(name, lengths.max())
        _put(observations, "features", name, _split(rows.as_array(), lengths))
        _put(observations, "ids", name, [ImpliedIds(ids[:count]) for count in lengths.tolist()])
        _put(observations, "visible", name, _split(flags.as_array().ravel(), lengths))
    for obs, row in zip(observations, global_features):
        obs.global_features = row


def _masks(space: ActionSpace, mask: Any, ids: list[list[EntityID]]) -> Sequence[ActionMask | None]:
    counts = lengths_of(mask.actors)
    if isinstance(space, GlobalContinuousActionSpace):
        return [GlobalContinuousActionMask() if due else None for due in counts.tolist()]
    if isinstance(space, GlobalCategoricalActionSpace):
        allowed = _allowed(mask, counts, len(space))
        return [GlobalCategoricalActionMask(row) if len(row) else None for row in allowed]
    actors = _ids_at(mask.actors, ids)
    if isinstance(space, ContinuousActionSpace):
        return list(map(ContinuousActionMask, actors))
    if isinstance(space, SelectEntityActionSpace):
        pairs = _allowed(mask, counts * lengths_of(mask.actees), 1)
        return [
            SelectEntityActionMask(who, None, None, whom, flags.reshape(len(who), len(whom)))
            for who, whom, flags in zip(actors, _ids_at(mask.actees, ids), pairs)
        ]
    allowed = _allowed(mask, counts, len(space))
    return [CategoricalActionMask(who, None, rows) for who, rows in zip(actors, allowed)]


def _allowed(mask: Any, lengths: Ints, width: int) -> list[Array]:
    flags = all_true(lengths, width) if mask.mask is None else mask.mask
    return _split(flags.as_array(), lengths)


def _ids_at(indices: Any, ids: list[list[EntityID]]) -> list[list[EntityID]]:
    by_slot = _split(indices.as_array().ravel().tolist(), lengths_of(indices))
    return [[own[index] for index in chosen] for own, chosen in zip(ids, by_slot)]


def _split(rows: Any, lengths: Ints) -> list[Any]:
    return [rows[start:end] for start, end in pairwise(accumulate(lengths.tolist(), initial=0))]


def _put(observations: list[Observation], field: str, name: str, values: Iterable[Any]) -> None:
    for obs, value in zip(observations, values):
        if value is not None:
            getattr(obs, field)[name] = value
