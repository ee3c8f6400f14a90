"""What several examples share."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from functools import cache, cached_property
from types import MethodType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from entity_gym.env import Observation, ObsSpace
from entity_gym.env._internal import is_ours
from entity_gym.rendering import RenderedEnv

_COLORS = ("red", "blue", "yellow", "green", "purple", "orange", "pink", "grey")


def color_labels(count: int) -> list[str]:
    return [*_COLORS[:count], *(f"color {index}" for index in range(len(_COLORS), count))]


class class_or_game_method(classmethod):  # type: ignore[type-arg]
    """A class method that gets the game as `cls`, if it is called on one.

    Programs call `obs_space` on the class, but some hints depend on the game's arguments.
    """

    def __get__(self, game: object, owner: type | None = None) -> Callable[[], ObsSpace]:
        return MethodType(self.__func__, owner if game is None else game)


@cache
def featureless(count: int) -> NDArray[np.float32]:
    """Rows for entities without features. They hold no data, so observations can share them."""
    return np.empty((count, 0), np.float32)


@cache
def numbered_ids(kind: str, count: int) -> tuple[tuple[str, int], ...]:
    return tuple((kind, index) for index in range(count))


def draw_distinct(rng: Any, below: int, count: int) -> list[int]:
    """Like `random.sample(range(below), count)`, but faster, and it only needs `rng.random`."""
    drawn: dict[int, None] = {}
    while len(drawn) < count:
        drawn[int(rng.random() * below)] = None
    return list(drawn)


class FilterFirst(RenderedEnv):
    """A game whose rules are in the `_filter` methods, where subclasses may override them."""

    @abstractmethod
    def reset_filter(self, obs_space: ObsSpace) -> Observation: ...

    @abstractmethod
    def act_filter(self, action: Mapping[str, Any], obs_filter: ObsSpace) -> Observation: ...

    def reset(self) -> Observation:
        return self.reset_filter(self._everything)

    def act(self, actions: Mapping[str, Any]) -> Observation:
        return self.act_filter(actions, self._everything)

    @cached_property
    def _everything(self) -> ObsSpace:
        return self.obs_space()

    def _filtered(self, obs: Observation, obs_filter: ObsSpace | None) -> Observation:
        if obs_filter is None or obs_filter is self._everything:
            return obs
        return self._filter_obs(obs, obs_filter)

    def _filters_itself(self) -> bool:
        return not (is_ours(self.reset_filter) and is_ours(self.act_filter))
