"""A `gymnasium.Env` as one of our environments."""

from collections.abc import Mapping
from copy import deepcopy
from operator import itemgetter
from types import NoneType
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from entity_gym.adapters._incoming import (
    MASK_KEY,
    ActionTranslator,
    Guest,
    Meanings,
    ObservationTranslator,
    meanings_of,
    shows_mask,
)
from entity_gym.env import (
    ActionMask,
    ActionSpace,
    Environment,
    GlobalCategoricalActionMask,
    Observation,
    ObsSpace,
)
from entity_gym.errors import InvalidArgument, InvalidObservation
from entity_gym.ragged._internal import Array

#: What Gymnasium's `step` returns, with only the mask of the info.
_Result = tuple[Any, Any, Any, Any, Any]
_VALUE, _MASK = itemgetter(0), itemgetter(4)


def from_gymnasium(env: gymnasium.Env[Any, Any], structured: bool = False) -> Environment:
    """Wrap a ``gymnasium.Env`` as an environment. Closing the wrapper closes ``env``.

    The observation becomes global features, with discrete parts one-hot. The action becomes the
    global action ``"action"``, or one global action for each of its entries and parts.

    :param structured: Turn a 2-D ``Box`` or a ``Sequence`` into entities and a 3-D ``Box`` into a
        grid, use an ``action_mask`` in the observation as a mask, and leave out with a warning
        the parts that have no numbers, such as ``Text``.
    """
    if not isinstance(env, gymnasium.Env):
        raise InvalidArgument(f"from_gymnasium takes a gymnasium.Env, got {env!r}")
    return _FromGymnasium(env, structured)


class _FromGymnasium(Guest):
    def __init__(self, env: gymnasium.Env[Any, Any], structured: bool = False) -> None:
        super().__init__(env)
        observations, actions = env.observation_space, env.action_space
        self._meanings = meanings = meanings_of(env) if structured else Meanings()
        self._shows_mask = structured and shows_mask(observations, actions)
        skipped = MASK_KEY if self._shows_mask else None
        self._observations = ObservationTranslator(observations, structured, meanings, skipped)
        labels = meanings.labels() or []
        self._actions = ActionTranslator(actions, labels if _fit(labels, actions) else None)
        # Unstructured, these two keep the masks that they have always had.
        is_discrete = isinstance(actions, spaces.Discrete | spaces.MultiDiscrete)
        self._has_plain_masks = is_discrete and not structured
        is_box = isinstance(observations, spaces.Box)
        self._shape, self._dtype = (
            (observations.shape, observations.dtype) if is_box else (None, None)
        )
        self._raw_kind: object = None
        if isinstance(actions, spaces.Discrete) and not self._shows_mask:
            self._raw_kind = repr(observations), repr(actions), structured, type(meanings)

    def obs_space(self) -> ObsSpace:
        return deepcopy(self._observations.obs_space())

    def action_space(self) -> dict[str, ActionSpace]:
        return deepcopy(self._actions.action_space)

    def reset(self) -> Observation:
        return self._observation_of(self._raw_reset())

    def act(self, actions: Mapping[str, Any]) -> Observation:
        return self._observation_of(self._kept(self._env.step(self._actions.translate(actions))))

    # The next five methods, `_env` and `_raw_kind` let an `EnvList` skip `Action` and `Observation`
    # objects, which cost more than a step of a small game. See `RawEnv` in `env_list`.

    def _raw_reset(self) -> _Result:
        if (seed := self._take_seed()) is not None:
            self._meanings.forget()
        value, info = self._env.reset(seed=seed)
        return self._kept((value, 0.0, False, False, info))

    def _kept(self, result: _Result) -> _Result:
        """A copy, since games may share one array for their results. An array that fits its `Box`
        becomes bytes, which are much quicker to make and to join."""
        value, reward, terminated, truncated, info = result
        fits = type(value) is np.ndarray and value.dtype is self._dtype
        value = value.tobytes() if fits and value.shape == self._shape else _copied(value)
        return value, reward, terminated, truncated, _copied(info.get(MASK_KEY)) if info else None

    def _raw_actions(self, indices: Array) -> list[int]:
        actions: list[int] = (indices + int(self._env.action_space.start)).tolist()
        return actions

    def _arrays_of(
        self, results: list[_Result]
    ) -> tuple[Array, dict[str, Array], dict[str, Array]] | None:
        if set(map(type, map(_MASK, results))) != {NoneType}:
            return None
        values: Any = [*map(_VALUE, results)]
        if self._shape is not None and bytes in (kinds := set(map(type, values))):
            if len(kinds) > 1:
                return None
            values = self._from_bytes(b"".join(values), len(values))
        try:
            return self._observations.stack(values)
        except (InvalidObservation, TypeError, ValueError):
            return None  # One by one, they are converted or the fault is named.

    def _observation_of(self, result: _Result) -> Observation:
        value, reward, terminated, truncated, mask = result
        if self._shape is not None and type(value) is bytes:
            [value] = self._from_bytes(value, 1)
        obs = self._observations.translate(value, reward, terminated, truncated)
        if not terminated:
            obs.actions = self._ask(value, mask)
        return obs

    def _from_bytes(self, data: bytes, count: int) -> Array:
        return np.frombuffer(data, self._dtype).reshape(count, *self._shape or ())

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_meanings" not in state:  # Pickled before there were translators.
            state |= vars(_FromGymnasium(state["_env"], False)) | {
                key: state[key] for key in ("_seeded", "_next_seed")
            }
        vars(self).update(state)

    def _ask(self, value: Any, mask_of_info: Any) -> dict[str, ActionMask]:
        mask = value[MASK_KEY] if self._shows_mask else mask_of_info
        if mask is None or not self._has_plain_masks:
            return self._actions.ask(mask)
        if "action" in self._actions.action_space:
            return {"action": GlobalCategoricalActionMask(np.array(mask, np.bool_))}
        return self._actions.ask(None)


def _copied(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.copy()
    if isinstance(value, dict):
        return {key: _copied(each) for key, each in value.items()}
    return type(value)(map(_copied, value)) if type(value) in (tuple, list) else value


def _fit(labels: list[str], space: spaces.Space[Any]) -> bool:
    """A wrapper may have changed the action space."""
    return isinstance(space, spaces.Discrete) and (space.start, space.n) == (0, len(labels))
