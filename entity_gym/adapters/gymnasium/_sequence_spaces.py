"""One environment in Gymnasium's `Sequence` spaces: the padded form, with no empty places."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from entity_gym.adapters._gym_spaces import View, bounded, global_action_space, numbers
from entity_gym.adapters.padding import PaddedBatch, Padding
from entity_gym.env import ActionSpace, SelectEntityActionSpace, VecEnv
from entity_gym.env._internal import (
    CATEGORICAL_SPACES,
    CONTINUOUS_SPACES,
    GLOBAL_SPACES,
    entity_types,
    plain_action_space,
    plain_obs_space,
)
from entity_gym.errors import InvalidAction
from entity_gym.ragged._internal import Array

_ANY_PLACE = 2**31 - 1


class _Rows(spaces.Sequence):
    """A `Sequence` whose `sample` also takes a list of masks, one for each row."""

    def sample(self, mask: Any = None, *args: Any, **kwargs: Any) -> Any:
        if not isinstance(mask, list):
            return super().sample(mask, *args, **kwargs)
        row = self.feature_space
        samples = [row.sample() if flags is None else self._allowed(flags) for flags in mask]
        return np.array(samples, row.dtype).reshape(len(mask), *row.shape or ())

    def _allowed(self, flags: Array) -> int:
        return int(self.np_random.choice(flags.nonzero()[0])) if flags.any() else 0


class SequenceView(View):
    def __init__(self, vec: VecEnv, options: Mapping[str, Any]) -> None:
        obs_space, action_space = vec.obs_space(), vec.action_space()
        padding = Padding(obs_space, action_space, None, **options)
        obs_space, action_space = plain_obs_space(obs_space), plain_action_space(action_space)
        self._strict = options.get("strict", False)
        self._selections = [
            name for name, each in action_space.items() if isinstance(each, SelectEntityActionSpace)
        ]
        fields: dict[str, spaces.Space[Any]] = {}
        for name, entity in entity_types(obs_space).items():
            if entity.features:
                fields[f"features/{name}"] = _stacked(numbers(len(entity.features)))
            fields[f"present/{name}"] = _flags()
        if obs_space.global_features:
            fields["global_features"] = numbers(len(obs_space.global_features))
        for name, space in action_space.items():
            fields[f"actors/{name}"] = _flags()
            if isinstance(space, CATEGORICAL_SPACES):
                fields[f"mask/{name}"] = _stacked(spaces.MultiBinary(len(space)))
            elif name in self._selections:
                fields[f"mask/{name}"] = spaces.Sequence(_flags())
        actions = {name: _action_space(space) for name, space in action_space.items()}
        super().__init__(vec, padding, fields, actions)

    def observation(self, padded: PaddedBatch, slot: int) -> dict[str, Any]:
        observation = super().observation(padded, slot)
        for name in self._selections:
            observation[f"mask/{name}"] = tuple(observation[f"mask/{name}"])
        return observation

    def batched(self, action: Any, padded: PaddedBatch) -> dict[str, Array]:
        batched = {}
        for name, values in self.by_name(action).items():
            values = np.asarray(values)
            if isinstance(space := self.actions[name], _Rows) and values.ndim:
                values = self._fitted(name, space.feature_space, values, padded)
            batched[name] = values[None]
        return batched

    def _fitted(
        self, name: str, row: spaces.Space[Any], given: Array, padded: PaddedBatch
    ) -> Array:
        """Fit `given` to this step's rows and places: Gymnasium may pass any value of the space."""
        rows = padded.actors[name].shape[1]
        if not len(given):
            given = np.empty((0, *(row.shape or ())), row.dtype)
        if len(given) != rows:
            problem = f'action "{name}" has {rows} rows on this step, but got {len(given)} values'
            if self._strict:
                raise InvalidAction(problem)
            warnings.warn(
                f"{problem}; extra ones are dropped, and missing ones are the first legal choice",
                RuntimeWarning,
                stacklevel=4,
            )
        default = np.zeros((rows, *given.shape[1:]), given.dtype)
        if rows and name in padded.masks and given.ndim == 1:
            default = padded.masks[name][0].argmax(axis=1)
        values: Array = np.concatenate([given[:rows], default[len(given) :]])
        if name in self._selections and values.ndim == 1 and not self._strict:
            values = np.where(values < padded.masks[name].shape[2], values, default)
        return values


def _stacked(row: spaces.Space[Any]) -> spaces.Sequence:
    return spaces.Sequence(row, stack=True)


def _flags() -> spaces.Sequence:
    return _stacked(spaces.Discrete(2))


def _action_space(space: ActionSpace) -> spaces.Space[Any]:
    if isinstance(space, GLOBAL_SPACES):
        return global_action_space(space)
    if isinstance(space, CONTINUOUS_SPACES):
        return _Rows(bounded(space), stack=True)
    choices = _ANY_PLACE if isinstance(space, SelectEntityActionSpace) else len(space)
    return _Rows(spaces.Discrete(choices), stack=True)
