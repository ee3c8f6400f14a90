"""The spaces that Stable-Baselines3 sees.

Saved models hold `EntitySpace` by its import path and its attributes, so both must stay.
"""

from collections.abc import Mapping
from copy import deepcopy
from math import prod
from typing import Any

import numpy as np
from gymnasium import spaces

from entity_gym.adapters._gym_spaces import FixedView
from entity_gym.adapters.padding._internal import places_of_rows
from entity_gym.env import ActionSpace, ObsSpace, SelectEntityActionSpace
from entity_gym.env._internal import GLOBAL_SPACES, key_of, plain_obs_space
from entity_gym.errors import InvalidAction, InvalidArgument
from entity_gym.ragged._internal import Array


class EntitySpace(spaces.Dict):
    """An observation space that also tells a policy which place each action entry belongs to."""

    #: The number of places of each type that has any.
    sizes: dict[str, int]
    #: By action, the place of each row, or None if the action is global. The name says
    #: "slots" for places, and must stay because saved models hold it.
    row_slots: dict[str, list[int] | None]
    #: The number of choices of each categorical action.
    choices: dict[str, int]
    # These two come from hints, so `==` ignores them. Only a game with grids sets them.
    #: By key of a grid, the number of labels of each channel that has categories.
    grid_labels: Mapping[str, Mapping[int, int]] = {}
    #: By type, the columns of the features that say which cell an entity is on.
    position_columns: Mapping[str, list[int]] = {}

    def __eq__(self, other: object) -> bool:
        # With equal shapes but another layout, a loaded model would act for the wrong entities.
        if isinstance(other, EntitySpace) and self._layout() != other._layout():
            return False
        return super().__eq__(other)

    def __repr__(self) -> str:
        return f"{super().__repr__()} with the places {self.sizes} and the rows {self.row_slots}"

    def _layout(self) -> list[Any]:
        return [[*each.items()] for each in (self.sizes, self.row_slots, self.choices)]


def entity_space(
    view: FixedView,
    obs_space: ObsSpace,
    action_space: Mapping[str, ActionSpace],
    actor_types: Mapping[str, Any],
) -> EntitySpace:
    space = EntitySpace([*view.observation_space.items()])
    sizes = {name: flags.shape[1] for name, flags in view.blank.present.items()}
    space.sizes = {name: size for name, size in sizes.items() if size}
    space.row_slots, space.choices = {}, {}
    for name in view.actions:
        places = places_of_rows(sizes, actor_types.get(name)).tolist()
        space.row_slots[name] = None if isinstance(action_space[name], GLOBAL_SPACES) else places
        if name in view.blank.masks and not isinstance(action_space[name], SelectEntityActionSpace):
            space.choices[name] = view.blank.masks[name].shape[2]
    if obs_space.grids:
        _describe_grids(space, plain_obs_space(obs_space))
    return space


def _describe_grids(space: EntitySpace, obs_space: ObsSpace) -> None:
    space.grid_labels, space.position_columns = {}, {}
    for name, grid in obs_space.grids.items():
        key, categories = key_of("grids", name), grid.categories or {}
        space[key] = _not_an_image(space[key])
        space.grid_labels[key] = {grid.channels.index(c): len(categories[c]) for c in categories}
    for name, entity in obs_space.entities.items():
        if entity.position and entity.anchor is None:
            space.position_columns[name] = list(map(entity.features.index, entity.position))


def _not_an_image(box: Any) -> Any:
    """SB3 takes a 3-D Box of uint8 for an image if its bounds are 0 and 255. It then guesses which
    axis has the channels, divides by 255, and builds a network that needs 36 x 36 pixels."""
    if box.dtype == np.uint8:
        box = deepcopy(box)
        box.high = np.full(box.shape, 256, np.int16)  # The constructor would refuse this bound.
    return box


class FlatActions:
    """All actions as one vector: action by action, then row by row."""

    def __init__(self, actions: Mapping[str, Any]) -> None:
        self._shapes = {name: space.shape for name, space in actions.items()}
        boxes = {name: space for name, space in actions.items() if isinstance(space, spaces.Box)}
        if 0 < len(boxes) < len(actions):
            raise InvalidArgument(
                f"Stable-Baselines3 cannot mix the continuous actions {list(boxes)} with the "
                f"discrete actions {[name for name in actions if name not in boxes]}"
            )
        self.space: spaces.Space[Any]
        if boxes:
            low = np.concatenate([box.low for box in boxes.values()], axis=None)
            high = np.concatenate([box.high for box in boxes.values()], axis=None)
            self.space = spaces.Box(low, high, dtype=np.float32)
        else:
            sizes = [s.n if isinstance(s, spaces.Discrete) else s.nvec for s in actions.values()]
            choices = np.concatenate(sizes, axis=None)
            single = len(choices) == 1  # DQN takes nothing else.
            self.space = spaces.Discrete(choices[0]) if single else spaces.MultiDiscrete(choices)

    def split(self, actions: Array, num_envs: int) -> dict[str, Array]:
        actions, expected = np.asarray(actions), (num_envs, *(self.space.shape or ()))
        if actions.shape != expected:
            raise InvalidAction(f"the actions need shape {expected}, got {actions.shape}")
        columns, start, by_name = actions.reshape(num_envs, -1), 0, {}
        for name, shape in self._shapes.items():
            stop = start + prod(shape)
            by_name[name], start = columns[:, start:stop].reshape(num_envs, *shape), stop
        return by_name
