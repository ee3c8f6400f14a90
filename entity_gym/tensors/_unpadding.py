"""A dense batch as a ragged one, under a filter, and ragged actions as dense ones."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from entity_gym.adapters.padding._internal import places_of_rows
from entity_gym.adapters.torch._internal import mapped
from entity_gym.env import (
    ActionSpace,
    Metric,
    ObsSpace,
    VecActionMask,
    VecCategoricalActionMask,
    VecContinuousActionMask,
    VecObs,
    VecSelectEntityActionMask,
)
from entity_gym.env._internal import (
    GLOBAL_ENTITY,
    GLOBAL_SPACES,
    ObsFilter,
    entity_types,
    first_indices,
    has_global_entity,
    visible_flags,
)
from entity_gym.errors import InvalidObservation
from entity_gym.ragged._internal import Array, Bools, Ints, starts_of, wrap_bool, wrap_f32, wrap_i64
from entity_gym.tensors._batch import DenseBatch


class ActorCells(NamedTuple):
    """Where the actors of one ragged action lie in the dense one."""

    shape: tuple[int, int]
    #: The environment and the row of each actor.
    envs: Ints
    rows: Ints
    #: The places of all actees, and for each actor where those of its environment start.
    actees: Ints | None
    first_actees: Ints | None
    #: The environments where the filter has dropped all that some actors could select, and those
    #: of them where an actor that is left follows one that is gone.
    narrowed: Ints
    renumbered: Ints

    def dense(self, values: Array) -> Array:
        """`values` has an index or a row of numbers for each actor."""
        if self.actees is not None:
            values = self.actees[self.first_actees + values]
        dense = np.zeros((*self.shape, *values.shape[1:]), values.dtype)
        dense[self.envs, self.rows] = values
        return dense


class Unpadder:
    """Gives the types and features of `wanted`, in its order."""

    def __init__(
        self,
        obs_space: ObsSpace,
        action_space: Mapping[str, ActionSpace],
        actor_types: Mapping[str, Sequence[str]],
        wanted: ObsSpace,
    ) -> None:
        self._action_space, self._actor_types = action_space, actor_types
        chosen = ObsFilter(obs_space, action_space, wanted)
        self._columns, self._keep_channels = chosen.columns, chosen.keep_channels
        self._grids = list(wanted.grids)
        self._types = list(entity_types(wanted))
        self._has_global = has_global_entity(wanted, action_space)

    def unpad(self, dense: DenseBatch) -> tuple[VecObs, dict[str, ActorCells]]:
        batch, cells = self._batch(dense, slice(None), is_final=False)
        ended = dense.ended.nonzero()[:, 0]
        if dense.final is not None and len(ended):
            batch.final, _ = self._batch(dense.final, ended, is_final=True)
        return batch, cells

    def _batch(
        self, dense: DenseBatch, envs: Any, is_final: bool
    ) -> tuple[VecObs, dict[str, ActorCells]]:
        grids = {name: dense.grids[name] for name in self._grids}
        needed = dense._replace(final=None, metrics={}, grids=grids)
        arrays = mapped(needed, lambda each: each[envs].numpy(force=True))
        features: dict[str, Any] = {}
        visible = visible_flags(features)
        for name in self._types:
            counts = arrays.counts[name].astype(np.int64)
            present = np.arange(arrays.visible[name].shape[1]) < counts[:, None]
            features[name] = wrap_f32(self._kept(name, arrays.features[name][present]), counts)
            if arrays.gave_visible[name].any():
                visible[name] = wrap_bool(arrays.visible[name][present][:, None], counts)
        if self._has_global:
            values = self._kept(GLOBAL_ENTITY, arrays.global_features.copy())
            features[GLOBAL_ENTITY] = wrap_f32(values, np.ones(len(values), np.int64))
        masks, cells = self._actions(arrays, is_final)
        totals = {name: each.tolist() for name, each in dense.metrics.items()}
        metrics = {name: Metric(int(n), *rest) for name, (n, *rest) in totals.items() if n}
        batch = VecObs(
            features,
            visible,
            masks,
            arrays.reward.copy(),
            arrays.done.copy(),
            metrics,
            truncated=arrays.truncated.copy(),
            env_ids=arrays.env_ids.copy(),
            grids=self._keep_channels({name: each.copy() for name, each in arrays.grids.items()}),
        )
        return batch, cells

    def _kept(self, name: str, rows: Array) -> Array:
        columns = self._columns.get(name)
        return np.ascontiguousarray(rows) if columns is None else rows.take(columns, axis=1)

    def _actions(
        self, arrays: Any, is_final: bool
    ) -> tuple[dict[str, VecActionMask], dict[str, ActorCells]]:
        sizes = {name: flags.shape[1] for name, flags in arrays.visible.items()}
        indices = self._entity_indices(arrays.counts, sizes, len(arrays.done))
        actors, idle = {}, np.zeros(len(indices), np.bool_)
        for name, space in self._action_space.items():
            order = arrays.actor_order[name]
            places = places_of_rows(sizes, self._actor_types.get(name))
            places = (np.array([-1]) if isinstance(space, GLOBAL_SPACES) else places)[order]
            actors[name] = np.take_along_axis(indices, places, axis=1)
            dropped = (order >= 0) & (actors[name] < 0)
            if dropped.any() and not is_final:
                type_name = np.repeat(list(sizes), list(sizes.values()))[places[dropped][0]]
                raise InvalidObservation(
                    f"env {arrays.env_ids[dropped.any(axis=1)][0]}: the filter drops the type "
                    f'"{type_name}", but its entities take the action "{name}"; keep the type, '
                    "with no features if need be"
                )
            idle |= dropped.any(axis=1)  # Nobody acts on a last observation, so it is no error.
        masks, cells = {}, {}
        for name in self._action_space:
            masks[name], cells[name] = _action(arrays, name, actors[name], indices, idle)
        return masks, cells

    def _entity_indices(self, counts: dict[str, Array], sizes: dict[str, int], envs: int) -> Ints:
        """The ragged index of each place, or -1 if its type is dropped. The last column is
        that of the global entity."""
        indices = {name: np.full((envs, size), -1, np.int64) for name, size in sizes.items()}
        kept = {name: counts[name] for name in self._types}
        firsts = first_indices(kept | {GLOBAL_ENTITY: np.ones(envs, np.int64)}, envs)
        for name in self._types:
            indices[name] = firsts[name][:, None] + np.arange(sizes[name])
        return np.concatenate([*indices.values(), firsts[GLOBAL_ENTITY][:, None]], axis=1)


def _action(
    arrays: Any, name: str, actors: Ints, indices: Ints, idle: Bools
) -> tuple[VecActionMask, ActorCells]:
    """`actors` has the ragged index for each entry of the action's order."""
    order = arrays.actor_order[name]
    acts = (order >= 0) & ~idle[:, None]
    asked = acts.copy()
    actee_order = arrays.actee_order.get(name)
    if actee_order is not None:
        actees = np.take_along_axis(indices, actee_order, axis=1)
        listed = (actee_order >= 0) & (actees >= 0)
        acts &= listed.any(axis=1, keepdims=True)
        if ((actee_order >= 0) & ~listed).any():
            envs = acts.nonzero()[0]
            legal = np.take_along_axis(arrays.masks[name][envs, order[acts]], actee_order[envs], 1)
            had_choice = (legal & (actee_order[envs] >= 0)).any(axis=1)
            acts[acts.copy()] = (legal & listed[envs]).any(axis=1) | ~had_choice
        listed &= acts.any(axis=1, keepdims=True)
    envs, rows, lengths = acts.nonzero()[0], order[acts], acts.sum(axis=1, dtype=np.int64)
    gone = asked & ~acts
    narrowed, renumbered = (each.any(1).nonzero()[0] for each in (gone, gone[:, :-1] & acts[:, 1:]))
    cells = ActorCells(order.shape, envs, rows, None, None, narrowed, renumbered)
    buffer = wrap_i64(actors[acts][:, None], lengths)
    if name not in arrays.masks:
        return VecContinuousActionMask(buffer), cells
    given = (arrays.gave_masks[name] & ~idle).any()
    allowed = np.ascontiguousarray(arrays.masks[name][envs, rows])
    if actee_order is None:
        mask = wrap_bool(allowed, lengths) if given else None
        return VecCategoricalActionMask(buffer, mask), cells
    options = listed.sum(axis=1, dtype=np.int64)
    pairs = np.take_along_axis(allowed, actee_order[envs], axis=1)[listed[envs]]
    mask = wrap_bool(pairs[:, None], lengths * options) if given else None
    return (
        VecSelectEntityActionMask(buffer, wrap_i64(actees[listed][:, None], options), mask),
        cells._replace(
            actees=actee_order[listed].astype(np.int64), first_actees=starts_of(options)[envs]
        ),
    )
