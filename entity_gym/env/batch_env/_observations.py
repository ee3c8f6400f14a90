"""From a `BatchObservation` to the features, flags, masks and maps of a batch."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import numpy as np

from entity_gym.env._observation import ObsFilter, as_cells, require_declared_grids
from entity_gym.env._spaces import (
    GLOBAL_ENTITY,
    ActionSpace,
    ObsSpace,
    entity_types,
    has_global_entity,
)
from entity_gym.env._vec_obs import Observed, first_indices, visible_flags
from entity_gym.env.batch_env._actors import ActionContext, Route, read_actors
from entity_gym.env.batch_env._arrays import NUMBERS, Shape, by_name, fit, read
from entity_gym.env.batch_env._entities import (
    Layout,
    Rows,
    read_entities,
    read_globals,
    with_held_rows,
)
from entity_gym.env.batch_env._types import BatchObservation
from entity_gym.errors import InvalidObservation
from entity_gym.ragged._internal import Array, Bools, Ints, wrap_bool, wrap_f32


class ObservationReader:
    """Checks and converts each `BatchObservation`, and remembers where to deliver its actions."""

    # Old pickles lack these.
    _filter: ObsFilter | None = None
    _last_grids: Mapping[str, Array] = {}

    def __init__(self, obs_space: ObsSpace, action_space: Mapping[str, ActionSpace]) -> None:
        self._obs_space, self._action_space = obs_space, action_space
        self._features = {name: list(e.features) for name, e in entity_types(obs_space).items()}
        self._has_global = has_global_entity(obs_space, action_space)
        self._routes: dict[str, Route] = {}
        self._last_rows: dict[str, Rows] = {}
        self.set_filter(obs_space)

    def set_filter(self, wanted: ObsSpace) -> None:
        self._filter = ObsFilter(self._obs_space, self._action_space, wanted)
        self._columns = self._filter.columns
        self._kept = list(entity_types(wanted))
        if has_global_entity(wanted, self._action_space):
            self._kept.append(GLOBAL_ENTITY)

    def read_all(
        self,
        observation: Any,
        slot_shape: Shape,
        env_ids: Ints,
        active: Bools | None,
        held: Ints | None,
    ) -> Observed:
        """Read all games. Only `active` slots get actors; `held` slots repeat their last rows."""
        rows, layouts = self._read_types(observation, slot_shape)
        context = ActionContext(
            slot_shape, layouts, self._firsts(layouts, len(env_ids)), active, env_ids, False
        )
        grids = self._read_grids(observation, slot_shape)
        if held is not None:
            rows = {name: with_held_rows(rows[name], self._last_rows[name], held) for name in rows}
            for name, last in self._last_grids.items():
                grids[name] = grids[name].astype(np.result_type(grids[name], last), copy=False)
                grids[name][held] = last[held]
        observed, self._routes = self._observed(observation, rows, grids, context)
        if active is not None:
            # A copy, since tensors made from a batch share its memory.
            self._last_rows, self._last_grids = deepcopy((rows, grids))
        return observed

    def read_final(self, observation: Any, slot_shape: Shape, env_ids: Ints) -> Observed:
        rows, layouts = self._read_types(observation, slot_shape)
        context = ActionContext(
            slot_shape, layouts, self._firsts(layouts, len(env_ids)), None, env_ids, True
        )
        grids = self._read_grids(observation, slot_shape)
        return self._observed(observation, rows, grids, context)[0]

    def deliver(self, values: Mapping[str, Array]) -> dict[str, Any]:
        """Convert checked action values, which answer the last `read_all`, to the game's layout."""
        return {name: route.deliver(values[name]) for name, route in self._routes.items()}

    def _read_types(
        self, observation: Any, slot_shape: Shape
    ) -> tuple[dict[str, Rows], dict[str, Layout]]:
        if not isinstance(observation, BatchObservation):
            raise InvalidObservation(
                f"expected a BatchObservation, got {type(observation).__name__}"
            )
        given = by_name(observation.entities, "entities", self._features)
        rows, layouts = {}, {}
        for name, features in self._features.items():
            rows[name], layouts[name] = read_entities(given.get(name), name, features, slot_shape)
        if self._has_global or observation.global_features is not None:
            shown = read_globals(
                observation.global_features, list(self._obs_space.global_features), slot_shape
            )
            if self._has_global:
                rows[GLOBAL_ENTITY], layouts[GLOBAL_ENTITY] = shown
        return rows, layouts

    def _read_grids(self, observation: BatchObservation, slot_shape: Shape) -> dict[str, Array]:
        declared, grids = self._obs_space.grids, {}
        if declared or observation.grids:
            require_declared_grids(observation.grids, declared)
        for name, grid in declared.items():
            field = f'grids["{name}"]'
            cells = as_cells(read(observation.grids[name], field, NUMBERS), name)
            grids[name] = fit(cells, field, slot_shape, grid.shape).copy()
        return grids

    def _firsts(self, layouts: dict[str, Layout], size: int) -> dict[str, Ints]:
        return first_indices({name: layouts[name].lengths for name in self._kept}, size)

    def _observed(
        self,
        observation: BatchObservation,
        rows: dict[str, Rows],
        grids: dict[str, Array],
        context: ActionContext,
    ) -> tuple[Observed, dict[str, Route]]:
        features: dict[str, Any] = {}
        visible = visible_flags(features)
        for name in self._kept:
            values, lengths, flags = rows[name]
            if name in self._columns:
                values = values.take(self._columns[name], axis=1)
            features[name] = wrap_f32(values, lengths)
            if flags is not None:
                visible[name] = wrap_bool(flags[:, None], lengths)
        given = by_name(observation.actions, "actions", self._action_space)
        masks, routes = {}, {}
        for name, space in self._action_space.items():
            masks[name], route = read_actors(given.get(name), name, space, context)
            if route is not None:
                routes[name] = route
        if grids and self._filter:
            grids = self._filter.keep_channels(grids)
        return Observed(features, visible, masks, grids), routes
