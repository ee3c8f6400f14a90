"""The class that users subclass, and everything needed to write one."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np
from numpy.typing import NDArray

from entity_gym.env._observation import Observation, ObsFilter, for_each_player
from entity_gym.env._overriding import overrides
from entity_gym.env._seeding import (
    LazyStream,
    Streams,
    checked_seed,
    derive_seed,
    give_seed,
    reseed_streams,
)
from entity_gym.env._spaces import Entity, Grid, ObsSpace, layout_of
from entity_gym.env.action import (
    Action,
    ActionMask,
    ActionSpace,
    CategoricalAction,
    CategoricalActionMask,
    CategoricalActionSpace,
    ContinuousAction,
    ContinuousActionMask,
    ContinuousActionSpace,
    GlobalCategoricalAction,
    GlobalCategoricalActionMask,
    GlobalCategoricalActionSpace,
    GlobalContinuousAction,
    GlobalContinuousActionMask,
    GlobalContinuousActionSpace,
    SelectEntityAction,
    SelectEntityActionMask,
    SelectEntityActionSpace,
)
from entity_gym.env.common import ActionName, EntityID, EntityName, Features

__all__ = [
    "Action",
    "ActionMask",
    "ActionName",
    "ActionSpace",
    "CategoricalAction",
    "CategoricalActionMask",
    "CategoricalActionSpace",
    "ContinuousAction",
    "ContinuousActionMask",
    "ContinuousActionSpace",
    "Entity",
    "EntityID",
    "EntityName",
    "Environment",
    "Features",
    "GlobalCategoricalAction",
    "GlobalCategoricalActionMask",
    "GlobalCategoricalActionSpace",
    "GlobalContinuousAction",
    "GlobalContinuousActionMask",
    "GlobalContinuousActionSpace",
    "Grid",
    "MultiAgentEnvironment",
    "ObsSpace",
    "Observation",
    "SelectEntityAction",
    "SelectEntityActionMask",
    "SelectEntityActionSpace",
]

# Environments may refer to each other in a circle.
_being_reseeded: ContextVar[tuple[int, ...]] = ContextVar("being_reseeded", default=())


class Environment(ABC):
    """One game. Subclasses need not call ``super().__init__`` and may be dataclasses.

    Draw random numbers from ``self.rng`` (a :class:`random.Random`) or ``self.np_rng`` (a NumPy
    ``Generator``), so that seeds apply. Until :meth:`reseed` is called, both follow a seed that is
    drawn from Python's global ``random`` on first use.
    """

    rng = LazyStream(Streams.python)
    np_rng = LazyStream(Streams.numpy)

    @abstractmethod
    def obs_space(self) -> ObsSpace:
        """The entity types and features that observations may hold."""

    @abstractmethod
    def action_space(self) -> dict[ActionName, ActionSpace]:
        """The actions, by name."""

    @abstractmethod
    def reset(self) -> Observation:
        """Start an episode and return its first observation."""

    @abstractmethod
    def act(self, actions: Mapping[ActionName, Action]) -> Observation:
        """Take one step. An action with no actors arrives empty; if global, it is absent."""

    def reset_filter(self, obs_filter: ObsSpace) -> Observation:
        """:meth:`reset`, keeping only what ``obs_filter`` lists, in its order."""
        return self._filter_obs(self.reset(), obs_filter)

    def act_filter(self, actions: Mapping[ActionName, Action], obs_filter: ObsSpace) -> Observation:
        """:meth:`act`, keeping only what ``obs_filter`` lists, in its order.

        Override this and :meth:`reset_filter` to skip work on features that nobody asked for.
        """
        return self._filter_obs(self.act(actions), obs_filter)

    def reseed(self, seed: int) -> None:
        """Restart ``rng`` and ``np_rng`` from ``seed``. Override it to seed other generators.

        The seed that a vectorizer gives fits 32 bits. Environments that this one holds as
        attributes are reseeded too.
        """
        seed, busy = checked_seed(seed), _being_reseeded.get()
        reseed_streams(self, seed)
        parts = {
            name: part
            for name, part in vars(self).items()
            if isinstance(part, Environment) and part is not self and id(part) not in busy
        }
        token = _being_reseeded.set((*busy, id(self), *map(id, parts.values())))
        try:
            for name, part in parts.items():
                give_seed(part.reseed, derive_seed(seed, name))
        finally:
            _being_reseeded.reset(token)

    def render(self, **kwargs: Any) -> NDArray[np.uint8]:
        """An image of the current state, height x width x RGB."""
        raise NotImplementedError(f"{type(self).__name__} has no render method")

    def close(self) -> None:  # noqa: B027
        """Release what the environment holds."""

    def _filter_obs(self, obs: Observation, obs_filter: ObsSpace) -> Observation:
        layout = layout_of(obs_filter)
        cached: tuple[object, ObsFilter] | None = vars(self).get("_entity_gym_filter")
        if cached is None or cached[0] != layout:
            cached = layout, ObsFilter(self.obs_space(), self.action_space(), obs_filter)
            vars(self)["_entity_gym_filter"] = cached
        filtered: Observation = for_each_player(cached[1].apply, obs)
        return filtered

    def _filters_itself(self) -> bool:
        """Whether vectorizers must call the `_filter` methods instead of filtering the batch."""
        return overrides(self, Environment, "reset_filter", "act_filter")


class MultiAgentEnvironment(Environment):
    """A game for ``num_players`` players, who share its spaces and take adjacent slots of a batch.

    A player who is not on turn has no actors. A player whose observation is ``done`` is out: it
    must stay ``done``, and its later masks, rewards and metrics are ignored. The game is over when
    all are done.
    """

    num_players: int

    @abstractmethod
    def reset(self) -> Sequence[Observation]:  # type: ignore[override]
        """Start an episode, and return the first observation of each player."""

    @abstractmethod
    def act(  # type: ignore[override]
        self, actions: Sequence[Mapping[ActionName, Action]]
    ) -> Sequence[Observation]:
        """Take one step with the actions of each player, and return an observation for each."""
