"""From a `BatchObservation` to the features, flags and masks of a batch."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import numpy as np

from entity_gym.env._convert import Scene
from entity_gym.env._observation import ObsFilter
from entity_gym.env._spaces import (
    GLOBAL_ENTITY,
    ActionSpace,
    ObsSpace,
    entity_types,
    has_global_entity,
)
from entity_gym.env._vec_obs import visible_flags
from entity_gym.env.batch_env._actors import Route, Stage, read_actors
from entity_gym.env.batch_env._arrays import Shape, by_name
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


class SceneReader:
    """Reads the observations of one pair of spaces, and keeps what the next step needs."""

    def __init__(self, obs_space: ObsSpace, action_space: Mapping[str, ActionSpace]) -> None:
        self._obs_space, self._action_space = obs_space, action_space
        self._features = {name: list(e.features) for name, e in entity_types(obs_space).items()}
        self._has_global = has_global_entity(obs_space, action_space)
        self._routes: dict[str, Route] = {}
        self._last_rows: dict[str, Rows] = {}
        self.set_filter(None)

    def set_filter(self, wanted: ObsSpace | None) -> None:
        wanted = self._obs_space if wanted is None else wanted
        self._columns = ObsFilter(self._obs_space, self._action_space, wanted).columns
        self._kept = list(entity_types(wanted))
        if has_global_entity(wanted, self._action_space):
            self._kept.append(GLOBAL_ENTITY)

    def whole(
        self, shown: Any, slots: Shape, env_ids: Ints, awake: Bools | None, held: Ints | None
    ) -> Scene:
        """Only `awake` slots have actors, and `held` ones repeat their last entities."""
        rows, layouts = self._read_types(shown, slots)
        stage = Stage(slots, layouts, self._firsts(layouts, len(env_ids)), awake, env_ids, False)
        if held is not None:
            rows = {name: with_held_rows(rows[name], self._last_rows[name], held) for name in rows}
        scene, self._routes = self._scene(shown, rows, stage)
        if awake is not None:
            # A copy, since tensors made from a batch share its memory.
            self._last_rows = deepcopy(rows)
        return scene

    def final(self, shown: Any, slots: Shape, env_ids: Ints) -> Scene:
        rows, layouts = self._read_types(shown, slots)
        stage = Stage(slots, layouts, self._firsts(layouts, len(env_ids)), None, env_ids, True)
        return self._scene(shown, rows, stage)[0]

    def deliver(self, values: Mapping[str, Array]) -> dict[str, Any]:
        """The checked values that answer the last whole scene, in the game's own layout."""
        return {name: route.deliver(values[name]) for name, route in self._routes.items()}

    def _read_types(self, shown: Any, slots: Shape) -> tuple[dict[str, Rows], dict[str, Layout]]:
        if not isinstance(shown, BatchObservation):
            raise InvalidObservation(f"expected a BatchObservation, got {type(shown).__name__}")
        given = by_name(shown.entities, "entities", self._features)
        rows, layouts = {}, {}
        for name, features in self._features.items():
            rows[name], layouts[name] = read_entities(given.get(name), name, features, slots)
        if self._has_global or shown.global_features is not None:
            read = read_globals(shown.global_features, list(self._obs_space.global_features), slots)
            if self._has_global:
                rows[GLOBAL_ENTITY], layouts[GLOBAL_ENTITY] = read
        return rows, layouts

    def _firsts(self, layouts: dict[str, Layout], size: int) -> dict[str, Ints]:
        firsts, first = {}, np.zeros(size, np.int64)
        for name, following in zip(self._kept, self._kept[1:], strict=False):
            firsts[name] = first
            firsts[following] = first = first + layouts[name].lengths
        return firsts or dict.fromkeys(self._kept, first)

    def _scene(
        self, shown: BatchObservation, rows: dict[str, Rows], stage: Stage
    ) -> tuple[Scene, dict[str, Route]]:
        features: dict[str, Any] = {}
        visible = visible_flags(features)
        for name in self._kept:
            values, lengths, flags = rows[name]
            if name in self._columns:
                values = values.take(self._columns[name], axis=1)
            features[name] = wrap_f32(values, lengths)
            if flags is not None:
                visible[name] = wrap_bool(flags[:, None], lengths)
        given = by_name(shown.actions, "actions", self._action_space)
        masks, routes = {}, {}
        for name, space in self._action_space.items():
            masks[name], route = read_actors(given.get(name), name, space, stage)
            if route is not None:
                routes[name] = route
        return (features, visible, masks), routes
