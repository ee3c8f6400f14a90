"""A Gymnasium action space as global actions: one for each `Box`, and each discrete entry."""

from collections.abc import Iterator, Mapping
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from gymnasium import spaces

from entity_gym.adapters._incoming.parts import (
    Part,
    choices_of,
    element_names,
    parts_of,
    require_distinct,
    without_dots,
)
from entity_gym.env import (
    ActionMask,
    ActionSpace,
    GlobalCategoricalAction,
    GlobalCategoricalActionMask,
    GlobalCategoricalActionSpace,
    GlobalContinuousActionMask,
    GlobalContinuousActionSpace,
)
from entity_gym.errors import InvalidArgument, InvalidObservation
from entity_gym.ragged._internal import Array

#: Where both libraries put a mask: in the info, or in an observation that is a `Dict`.
MASK_KEY = "action_mask"


def shows_mask(observations: spaces.Space[Any], actions: spaces.Space[Any]) -> bool:
    has_key = isinstance(observations, spaces.Dict) and MASK_KEY in observations.spaces
    return has_key and not isinstance(actions, spaces.Box)


class ActionTranslator:
    """The actions of one agent.

    :param labels: For the choices of a `Discrete`, in place of their numbers.
    :param owner: Starts every name, to tell these from those of another agent.
    """

    def __init__(
        self, space: spaces.Space[Any], labels: list[str] | None = None, owner: str = ""
    ) -> None:
        self._space = space
        self._parts = [_translator_of(part, labels) for part in parts_of(f"{owner}action", space)]
        named = [pair for part in self._parts for pair in part.named_spaces]
        require_distinct([name for name, _ in named], space)
        self.action_space: dict[str, ActionSpace] = dict(named)
        self._mask_classes = [(name, _MASK_CLASSES[type(each)]) for name, each in named]
        self._is_nested = isinstance(space, spaces.Dict | spaces.Tuple)
        #: The first choice, for each action that the last mask left without a legal one.
        self._unasked: dict[str, GlobalCategoricalAction] = {}

    def ask(self, mask: Any) -> dict[str, ActionMask]:
        """The next actions, under a mask as `space.sample` takes it, which may be None."""
        asked: dict[str, ActionMask] = {}
        for name, mask_class in self._mask_classes:
            asked[name] = mask_class()
        if self._unasked:
            self._unasked = {}
        if mask is None:
            return asked
        for part in self._parts:
            for name, allowed in part.allowed(mask):
                if allowed.any():
                    asked[name] = GlobalCategoricalActionMask(allowed)
                else:
                    del asked[name]
                    self._unasked[name] = GlobalCategoricalAction(0, "")
        return asked

    def translate(self, actions: Mapping[str, Any]) -> Any:
        if self._unasked:
            actions = {**actions, **self._unasked}
        if self._is_nested:
            return _nested(self._space, (part.value(actions) for part in self._parts))
        return self._parts[0].value(actions)


_MASK_CLASSES: dict[type, type[ActionMask]] = {
    GlobalCategoricalActionSpace: GlobalCategoricalActionMask,
    GlobalContinuousActionSpace: GlobalContinuousActionMask,
}


class _Values:
    """A `Box` of floats."""

    def __init__(self, part: Part) -> None:
        self._name, self._box = without_dots(part.path), part.space
        low, high = self._box.low.ravel().tolist(), self._box.high.ravel().tolist()
        space = GlobalContinuousActionSpace(element_names(part.path, self._box.shape), low, high)
        self.named_spaces: list[tuple[str, ActionSpace]] = [(self._name, space)]

    def allowed(self, mask: Any) -> list[tuple[str, Array]]:
        return []

    def value(self, actions: Mapping[str, Any]) -> Any:
        box = self._box
        values = np.asarray(actions[self._name].values, box.dtype).reshape(box.shape)
        # Rounding to float32 can leave the bounds of a float64 space.
        return np.asarray(values.clip(box.low, box.high))


class _Choices:
    """A `MultiDiscrete` or a `MultiBinary`."""

    def __init__(self, part: Part, labels: list[str] | None) -> None:
        self._part, choices = part, choices_of(part.path, part.space)
        self._names = [without_dots(name) for name, _ in choices]
        self._starts = [values.start for _, values in choices]
        self._edges = [0, *accumulate(len(values) for _, values in choices)]
        self.named_spaces: list[tuple[str, ActionSpace]] = [
            (without_dots(name), GlobalCategoricalActionSpace(labels or [*map(str, values)]))
            for name, values in choices
        ]

    def allowed(self, mask: Any) -> list[tuple[str, Array]]:
        """The legal choices of each action, from the mask of the whole space."""
        whole, space = mask, self._part.space
        try:
            for key in self._part.keys:
                if (mask := mask[key]) is None:
                    return []
            flags = _joined(mask)
        except (LookupError, TypeError, ValueError):
            raise InvalidObservation(
                f"{MASK_KEY} is {whole!r}, which holds no mask for {self._part.path}"
            ) from None
        if isinstance(space, spaces.MultiBinary) and len(flags) == len(self._names):
            # For `MultiBinary.sample`, 0 and 1 force that value and 2 leaves the choice.
            flags = np.stack([flags != 1, flags != 0], axis=1).ravel()
        if len(flags) != self._edges[-1]:
            raise InvalidObservation(
                f"{MASK_KEY} has {len(flags)} flags for {self._part.path}, but {space} has "
                f"{self._edges[-1]} choices"
            )
        flags = flags != 0
        rows = [flags[start:end] for start, end in pairwise(self._edges)]
        return list(zip(self._names, rows, strict=True))

    def value(self, actions: Mapping[str, Any]) -> Any:
        entries = zip(self._names, self._starts, strict=True)
        values = [actions[name].index + start for name, start in entries]
        return np.array(values, self._part.space.dtype).reshape(self._part.space.shape)


class _Choice(_Choices):
    """A `Discrete`."""

    def value(self, actions: Mapping[str, Any]) -> Any:
        return actions[self._names[0]].index + self._starts[0]


def _translator_of(part: Part, labels: list[str] | None) -> _Values | _Choices:
    if isinstance(part.space, spaces.Discrete):
        return _Choice(part, labels)
    if isinstance(part.space, spaces.MultiDiscrete | spaces.MultiBinary):
        return _Choices(part, None)
    if isinstance(part.space, spaces.Box) and np.issubdtype(part.space.dtype, np.floating):
        return _Values(part)
    raise InvalidArgument(
        f"cannot convert {part.path}, the space {part.space}; actions may be Discrete, "
        "MultiDiscrete, MultiBinary or a Box of floats, or a Dict or Tuple of those"
    )


def _joined(mask: Any) -> Array:
    """The flags in order. The mask of a `MultiDiscrete` nests arrays of different lengths."""
    if isinstance(mask, tuple | list) and mask and not np.isscalar(mask[0]):
        return np.concatenate([*map(_joined, mask)])
    return np.asarray(mask, np.float32).ravel()


def _nested(space: spaces.Space[Any], values: Iterator[Any]) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _nested(each, values) for key, each in space.spaces.items()}
    if isinstance(space, spaces.Tuple):
        return tuple([_nested(each, values) for each in space.spaces])
    return next(values)
