"""Padded batches in Gymnasium's spaces, for the Gymnasium, SB3 and PettingZoo adapters."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from entity_gym.adapters._gym_grids import GridSpaces
from entity_gym.adapters.padding import MaxEntities, PaddedBatch, Padding
from entity_gym.env import VecEnv, VecObs, batch_obs
from entity_gym.env._internal import CONTINUOUS_SPACES, GLOBAL_SPACES, key_of, plain_action_space
from entity_gym.errors import InvalidAction, InvalidArgument
from entity_gym.ragged._internal import Array


def numbers(*shape: int) -> spaces.Box:
    return spaces.Box(-np.inf, np.inf, shape, np.float32)


def bounded(space: Any, *rows: int) -> spaces.Box:
    low, high = (np.tile(np.float32(bound), (*rows, 1)) for bound in (space.low, space.high))
    return spaces.Box(low, high, dtype=np.float32)


def observation_arrays(padded: PaddedBatch) -> dict[str, Array]:
    """The arrays of `padded` in one flat dict, since SB3 and most wrappers take no nested dicts."""
    arrays = {key_of("features", name): values for name, values in padded.features.items()}
    arrays["global_features"] = padded.global_features
    for field, by_name in (
        ("present", padded.present),
        ("actors", padded.actors),
        ("mask", padded.masks),
    ):
        for name, flags in by_name.items():
            arrays[key_of(field, name)] = flags.view(np.int8)
    for name, maps in padded.grids.items():
        arrays[key_of("grids", name)] = maps
    return arrays


class View:
    """The Gymnasium spaces of one slot. Several actions form a Dict; a lone action does not."""

    grids = GridSpaces()

    def __init__(
        self,
        vec: VecEnv,
        padding: Padding,
        fields: Mapping[str, spaces.Space[Any]],
        actions: Mapping[str, spaces.Space[Any]],
    ) -> None:
        if not actions:
            raise InvalidArgument("the environment has no action that an entity can take")
        self.padding, self.actions = padding, actions
        if vec.obs_space().grids:
            self.grids = GridSpaces(vec)
        self.observation_space = spaces.Dict([*fields.items(), *self.grids.by_key.items()])
        self.action_space = (
            next(iter(actions.values())) if len(actions) == 1 else spaces.Dict([*actions.items()])
        )

    def pad(self, batch: VecObs) -> PaddedBatch:
        padded = self.padding.pad(batch)
        self.grids.fit(padded)
        return padded

    def by_name(self, action: Any) -> Mapping[str, Any]:
        if len(self.actions) == 1:
            return dict.fromkeys(self.actions, action)
        if not isinstance(action, Mapping) or action.keys() != self.actions.keys():
            given = list(action) if isinstance(action, Mapping) else type(action).__name__
            raise InvalidAction(f"expected a dict of the actions {list(self.actions)}, got {given}")
        return action

    def observation(self, padded: PaddedBatch, slot: int) -> dict[str, Any]:
        arrays = observation_arrays(padded)
        return {key: arrays[key][slot] for key in self.observation_space}

    def sample_mask(self, padded: PaddedBatch, slot: int) -> Any:
        """What `action_space.sample` takes as its mask."""
        masks: dict[str, Any] = {}
        for name, space in self.actions.items():
            rows: list[Array | None] = [None] * padded.actors[name].shape[1]
            if name in padded.masks:
                rows = list(padded.masks[name][slot].astype(np.int8))
            if isinstance(space, spaces.Discrete | spaces.Box):
                masks[name] = rows[0]
            else:
                masks[name] = tuple(rows) if isinstance(space, spaces.MultiDiscrete) else rows
        return masks if len(masks) > 1 else masks.popitem()[1]

    def batched(self, action: Any, padded: PaddedBatch) -> dict[str, Array]:
        """One slot's action as arrays by name, each with a leading batch axis of length 1."""
        return {name: np.asarray(values)[None] for name, values in self.by_name(action).items()}


class FixedView(View):
    """A `View` whose arrays have fixed shapes, set by `max_entities`."""

    def __init__(
        self,
        vec: VecEnv,
        max_entities: MaxEntities,
        options: Mapping[str, Any],
        with_masks: bool = True,
    ) -> None:
        if max_entities is None:
            raise InvalidArgument("arrays of a fixed shape need max_entities: an int or a dict")
        obs_space, action_space = vec.obs_space(), vec.action_space()
        padding = Padding(obs_space, action_space, max_entities, **options)
        action_space = plain_action_space(action_space)
        #: A batch of no environments, which shows the shapes.
        self.blank = blank = padding.pad(batch_obs([], obs_space, action_space))
        left_out = ("grids/",) if with_masks else ("grids/", "mask/")
        # Gymnasium's flags and several of its checks refuse an axis of length 0.
        fields = {
            key: _space_of(array)
            for key, array in observation_arrays(blank).items()
            if all(array.shape[1:]) and not key.startswith(left_out)
        }
        actions: dict[str, spaces.Space[Any]] = {}
        for name, space in action_space.items():
            if isinstance(space, GLOBAL_SPACES):
                actions[name] = global_action_space(space)
            elif rows := blank.actors[name].shape[1]:
                actions[name] = (
                    bounded(space, rows)
                    if isinstance(space, CONTINUOUS_SPACES)
                    else spaces.MultiDiscrete([blank.masks[name].shape[2]] * rows)
                )
        super().__init__(vec, padding, fields, actions)

    def observations(self, padded: PaddedBatch) -> dict[str, Array]:
        arrays = observation_arrays(padded)
        return {key: arrays[key] for key in self.observation_space}

    def each_observation(self, padded: PaddedBatch) -> list[dict[str, Array]]:
        arrays = self.observations(padded)
        return [dict(zip(arrays, rows, strict=True)) for rows in zip(*arrays.values(), strict=True)]


def global_action_space(space: Any) -> spaces.Space[Any]:
    return bounded(space) if isinstance(space, CONTINUOUS_SPACES) else spaces.Discrete(len(space))


def _space_of(array: Array) -> spaces.Space[Any]:
    shape = array.shape[1:]
    if array.dtype == np.float32:
        return numbers(*shape)
    return spaces.MultiBinary(shape if len(shape) > 1 else shape[0])
