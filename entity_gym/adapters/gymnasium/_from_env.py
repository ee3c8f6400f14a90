"""A `gymnasium.Env` as an environment of global features and global actions."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from entity_gym.env import (
    ActionMask,
    ActionSpace,
    Environment,
    GlobalCategoricalActionMask,
    GlobalCategoricalActionSpace,
    GlobalContinuousActionMask,
    GlobalContinuousActionSpace,
    Observation,
    ObsSpace,
)
from entity_gym.env._internal import shortened
from entity_gym.errors import InvalidArgument, InvalidObservation


def from_gymnasium(env: gymnasium.Env[Any, Any]) -> Environment:
    """Wrap a ``gymnasium.Env`` as an environment. Closing the wrapper closes ``env``.

    The observation becomes global features, with discrete parts one-hot. The action becomes the
    global action ``"action"`` or, from a ``MultiDiscrete``, one for each of its entries.
    """
    if not isinstance(env, gymnasium.Env):
        raise InvalidArgument(f"from_gymnasium takes a gymnasium.Env, got {env!r}")
    return _FromGymnasium(env)


class _FromGymnasium(Environment):
    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        self._env = env
        self._observations, self._actions = env.observation_space, env.action_space
        self._features = _feature_names("obs", self._observations)
        self._action_spaces = _action_spaces(self._actions)
        self._seeded = False
        self._next_seed: int | None = None

    def obs_space(self) -> ObsSpace:
        return ObsSpace(global_features=list(self._features))

    def action_space(self) -> dict[str, ActionSpace]:
        return deepcopy(self._action_spaces)

    def reseed(self, seed: int) -> None:
        super().reseed(seed)
        self._seeded, self._next_seed = True, int(shortened(seed))

    def reset(self) -> Observation:
        seed = self._next_seed if self._seeded else self.rng.getrandbits(32)
        self._seeded, self._next_seed = True, None
        observation, info = self._env.reset(seed=seed)
        return self._observe(observation, 0.0, False, False, info)

    def act(self, actions: Mapping[str, Any]) -> Observation:
        space = self._actions
        if isinstance(space, spaces.Box):
            values = np.asarray(actions["action"].values, space.dtype).reshape(space.shape)
            # Rounding to float32 can leave the bounds of a float64 space.
            action = np.asarray(values.clip(space.low, space.high))
        elif isinstance(space, spaces.MultiDiscrete):
            indices = [actions[name].index for name in self._action_spaces]
            action = np.array(indices, space.dtype).reshape(space.shape) + space.start
        else:
            action = actions["action"].index + int(space.start)  # type: ignore[attr-defined]
        return self._observe(*self._env.step(action))

    def render(self, **kwargs: Any) -> NDArray[np.uint8]:
        if self._env.render_mode != "rgb_array":
            raise NotImplementedError('the Gymnasium environment lacks render_mode="rgb_array"')
        return np.asarray(self._env.render(), np.uint8)

    def close(self) -> None:
        self._env.close()

    def _observe(
        self, observation: Any, reward: Any, terminated: bool, truncated: bool, info: dict[str, Any]
    ) -> Observation:
        _require_in_range("obs", self._observations, observation)
        features = np.array(spaces.flatten(self._observations, observation), np.float32)
        if features.shape != (len(self._features),):
            raise InvalidObservation(f"{observation!r} does not fit {self._observations}")
        return Observation(
            global_features=features,
            actions={} if terminated else self._masks(info),
            reward=float(reward),
            done=bool(terminated or truncated),
            truncated=bool(truncated and not terminated),
        )

    def _masks(self, info: dict[str, Any]) -> dict[str, ActionMask]:
        if isinstance(self._actions, spaces.Box):
            return {"action": GlobalContinuousActionMask()}
        if isinstance(self._actions, spaces.Discrete) and "action_mask" in info:
            return {"action": GlobalCategoricalActionMask(np.array(info["action_mask"], np.bool_))}
        return {name: GlobalCategoricalActionMask() for name in self._action_spaces}


def _feature_names(path: str, space: spaces.Space[Any]) -> list[str]:
    """A name for each number that `spaces.flatten` gives, in the same order."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        return [name for key, part in parts for name in _feature_names(f"{path}.{key}", part)]
    if isinstance(space, spaces.Box | spaces.MultiBinary):
        return _element_names(path, space.shape)
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return [f"{name}={value}" for name, values in _choices(path, space) for value in values]
    raise InvalidArgument(
        f"from_gymnasium cannot convert {path}, a {type(space).__name__}; observations may be Box, "
        "Discrete, MultiDiscrete or MultiBinary, or a Dict or Tuple of those"
    )


def _require_in_range(path: str, space: spaces.Space[Any], value: Any) -> None:
    """Refuse a discrete value out of range: `spaces.flatten` would set the wrong feature for it."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        for key, part in parts:
            _require_in_range(f"{path}.{key}", part, value[key])
    elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        sizes = space.n if isinstance(space, spaces.Discrete) else space.nvec
        offsets = np.asarray(value, np.int64) - space.start
        if np.count_nonzero((offsets < 0) | (offsets >= sizes)):
            raise InvalidObservation(f"{path} is {value!r}, which is outside {space}")


def _action_spaces(space: spaces.Space[Any]) -> dict[str, ActionSpace]:
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        # Stable-Baselines3 cannot take a name with a dot.
        choices = [(name.replace(".", "_"), each) for name, each in _choices("action", space)]
        return {name: GlobalCategoricalActionSpace([*map(str, each)]) for name, each in choices}
    if isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating):
        low, high = space.low.ravel().tolist(), space.high.ravel().tolist()
        labels = _element_names("action", space.shape)
        return {"action": GlobalContinuousActionSpace(labels, low, high)}
    raise InvalidArgument(
        f"from_gymnasium cannot convert the action space {space}; it may be Discrete, "
        "MultiDiscrete or a Box of floats"
    )


def _element_names(path: str, shape: tuple[int, ...]) -> list[str]:
    return [".".join([path, *map(str, index)]) for index in np.ndindex(shape)]


def _choices(path: str, space: Any) -> list[tuple[str, range]]:
    sizes = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).tolist()
    entries = zip(
        _element_names(path, space.shape), np.ravel(space.start).tolist(), sizes, strict=True
    )
    return [(name, range(start, start + size)) for name, start, size in entries]
