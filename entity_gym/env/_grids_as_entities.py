"""A wrapper that shows maps as entities, for trainers that read no grids."""

from copy import copy
from typing import Any

import numpy as np

from entity_gym.env._observation import (
    checked_grid,
    for_each_player,
    replaced,
    require_declared_grids,
)
from entity_gym.env._spaces import Entity, entity_types, plain_obs_space
from entity_gym.env.environment import Environment, Observation, ObsSpace
from entity_gym.env.vec_env import VecEnv
from entity_gym.env.wrappers import EnvWrapper
from entity_gym.errors import InvalidArgument


class GridsAsEntities(EnvWrapper):
    """Turns each grid into a type of the same name, which comes after the game's own types.

    A cell in which any channel is not 0 becomes an entity, with the features ``x``, ``y`` and the
    channels. These entities never act, and cannot be selected.
    """

    def __init__(self, env: Environment) -> None:
        if isinstance(env, VecEnv):
            raise InvalidArgument("GridsAsEntities wraps one environment, not a vectorizer")
        super().__init__(env)
        self._inner = space = plain_obs_space(env.obs_space())
        for name, grid in space.grids.items():
            if name in space.entities or {"x", "y"} & set(grid.channels):
                raise InvalidArgument(
                    f'the grid "{name}" cannot become a type, since a type has its name or a '
                    'channel is called "x" or "y"; rename it'
                )

    def obs_space(self) -> ObsSpace:
        space = plain_obs_space(self._inner)
        for name, grid in space.grids.items():
            features = ["x", "y", *grid.channels]
            space.entities[name] = Entity(features, ["x", "y"], categories=grid.categories)
        space.grids = {}
        return space

    def _after_act(self, obs: Observation, obs_filter: ObsSpace | None) -> Observation:
        converted: Observation = for_each_player(self._convert, obs)
        return converted

    _after_reset = _after_act

    def _convert(self, obs: Observation) -> Observation:
        require_declared_grids(obs.grids, self._inner.grids)
        features = dict(obs.features)
        for name, grid in self._inner.grids.items():
            cells = checked_grid(obs.grids[name], name, grid)
            y, x = np.nonzero(cells.any(axis=-1))
            features[name] = np.column_stack([x, y, cells[y, x]]).astype(np.float32)
        actions = {name: self._without_cells(mask) for name, mask in obs.actions.items()}
        return replaced(obs, features=features, actions=actions, grids={})

    def _without_cells(self, mask: Any) -> Any:
        """A mask that names neither ids nor types means every entity."""
        for role in ("actor", "actee"):
            if getattr(mask, f"{role}_ids", ()) is None is getattr(mask, f"{role}_types"):
                mask = copy(mask)
                setattr(mask, f"{role}_types", list(entity_types(self._inner)))
        return mask
