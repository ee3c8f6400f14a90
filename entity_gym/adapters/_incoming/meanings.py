"""What some well-known environments mean by their numbers, which no space can say.

A wrapper may have changed the observation, so each rule first checks that the shape is as expected.
"""

from importlib import import_module
from typing import Any, NamedTuple

from entity_gym.adapters._incoming.parts import Part
from entity_gym.env import Entity


class Cells(NamedTuple):
    """What is known of a 3-D `Box`."""

    #: Its axes that are y, x and the channel, unless they come in that order.
    axes: tuple[int, int, int] | None = None
    channels: list[str] | None = None
    categories: dict[str, Any] | None = None


class Rows(NamedTuple):
    """Some rows of a 2-D `Box`, as one type."""

    name: str
    entity: Entity
    rows: slice = slice(None)
    #: The column that is 0 in the rows that are only padding.
    presence: int | None = None


class Meanings:
    """Knows nothing."""

    def __init__(self, env: Any = None) -> None:
        self._env = env

    def types(self, part: Part) -> list[Rows]:
        """Those of a 2-D `Box`."""
        return []

    def cells(self, part: Part) -> Cells:
        return Cells()

    def labels(self) -> list[str] | None:
        """Those of the unwrapped environment's `Discrete` action."""
        return None

    def forget(self) -> None:
        """Clear what a reset with a seed should clear, but does not."""


class _MiniGrid(Meanings):
    def cells(self, part: Part) -> Cells:
        game, view = self._env.unwrapped, self._env.get_wrapper_attr("agent_view_size")
        if part.space.shape[:2] not in ((view, view), (game.width, game.height)):
            return Cells()  # Pixels, which are [y, x].
        if part.space.shape[2] != 3 or part.space.dtype != "uint8":
            return Cells((1, 0, 2))
        constants = import_module("minigrid.core.constants")
        labels = {"object": constants.OBJECT_TO_IDX, "color": constants.COLOR_TO_IDX}
        categories = {name: _in_order(indices) for name, indices in labels.items()}
        return Cells((1, 0, 2), ["object", "color", "state"], categories)

    def labels(self) -> list[str]:
        return [action.name for action in self._env.unwrapped.actions]


class _Highway(Meanings):
    def types(self, part: Part) -> list[Rows]:
        if (features := self._features(part, "KinematicObservation")) is None:
            return []
        position, heading = (
            pair if set(pair) <= set(features) else None
            for pair in (["x", "y"], ["cos_h", "sin_h"])
        )
        # The first row is the player's car. By default the others are offsets from it.
        anchor = "Ego" if position and not self._env.unwrapped.observation_type.absolute else None
        presence = features.index("presence") if "presence" in features else None
        others = Entity([*features], position, heading, anchor=anchor)
        return [
            Rows("Ego", Entity(features, position, heading), slice(1)),
            Rows("Vehicle", others, slice(1, None), presence),
        ]

    def cells(self, part: Part) -> Cells:
        features = self._features(part, "OccupancyGridObservation")
        return Cells() if features is None else Cells((2, 1, 0), features)

    def labels(self) -> list[str] | None:
        names = getattr(self._env.unwrapped.action_type, "actions", None)
        return [names[index] for index in sorted(names)] if isinstance(names, dict) else None

    def _features(self, part: Part, kind: str) -> list[str] | None:
        observer = self._env.unwrapped.observation_type
        if part.keys or type(observer).__name__ != kind:
            return None
        return list(observer.features) if part.space.shape == observer.space().shape else None


class _MinAtar(Meanings):
    def cells(self, part: Part) -> Cells:
        game = self._env.unwrapped.game
        is_own = list(part.space.shape) == game.state_shape()
        return Cells(channels=_in_order(game.env.channels) if is_own else None)

    def labels(self) -> list[str]:
        names = ["noop", "left", "up", "right", "down", "fire"]
        return [names[index] for index in self._env.unwrapped.action_set]

    def forget(self) -> None:
        # Or a sticky action could repeat the last one of the episode before.
        self._env.unwrapped.game.last_action = 0


_BY_BASE_CLASS = {
    "minigrid.minigrid_env.MiniGridEnv": _MiniGrid,
    "highway_env.envs.common.abstract.AbstractEnv": _Highway,
    "minatar.gym.BaseEnv": _MinAtar,
}


def meanings_of(env: Any) -> Meanings:
    for base in type(env.unwrapped).__mro__:
        if known := _BY_BASE_CLASS.get(f"{base.__module__}.{base.__name__}"):
            return known(env)
    return Meanings()


def _in_order(indices: dict[str, int]) -> list[str]:
    return sorted(indices, key=indices.__getitem__)
