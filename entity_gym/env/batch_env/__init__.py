"""Games whose state is in arrays, and which all step in one call."""

from abc import abstractmethod
from collections.abc import Mapping
from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from entity_gym._util import at_least
from entity_gym.env._seeding import checked_seed
from entity_gym.env._spaces import ActionSpace, ObsSpace
from entity_gym.env._vectorizer import (
    Controller,
    LocalBackend,
    Slots,
    Vectorizer,
    private_spaces,
    require_old_state,
)
from entity_gym.env.batch_env._games import ArrayGames
from entity_gym.env.batch_env._old_pickles import upgrade
from entity_gym.env.batch_env._random import BatchRandom
from entity_gym.env.batch_env._types import (
    Actors,
    BatchObservation,
    BatchOutcome,
    DenseEntities,
    RaggedEntities,
)
from entity_gym.errors import InvalidArgument, InvalidState
from entity_gym.ragged._internal import Bools, Ints

__all__ = [
    "Actors",
    "BatchEnv",
    "BatchObservation",
    "BatchOutcome",
    "BatchRandom",
    "DenseEntities",
    "RaggedEntities",
]


class BatchEnv(Vectorizer[LocalBackend[ArrayGames]]):
    """A :class:`VecEnv` whose games keep their state in arrays.

    A subclass writes the two spaces, :meth:`reset_games`, :meth:`step_games` and
    :meth:`observe_games`. Its constructor sets whatever the spaces need, and ``num_players`` if
    there are several, then calls ``super().__init__``, then makes its state with :meth:`per_game`.

    The arguments are those of :class:`EnvList`. In all methods, ``games`` holds int64 indices from
    0 to ``num_envs - 1``, in rising order, and is never empty.
    """

    def __init__(
        self,
        num_envs: int,
        *,
        seed: int | None = None,
        autoreset: bool = True,
        strict: bool = False,
        first_id: int = 0,
    ) -> None:
        set_early = "autoreset" in vars(self) and "_entity_gym" not in vars(self)
        if set_early or type(self).autoreset is not BatchEnv.autoreset:
            raise InvalidArgument(
                f'{type(self).__name__} cannot use the name "autoreset"; pass its value to '
                "super().__init__"
            )
        num_envs = at_least(1, "num_envs", num_envs)
        players = at_least(1, "num_players", self.num_players)
        seed = None if seed is None else checked_seed(seed)
        obs_space, action_space = self.obs_space(), self.action_space()
        spaces = private_spaces(obs_space, action_space)
        slots = Slots(at_least(0, "first_id", first_id), num_envs, players, block_size=None)
        games = ArrayGames(self, spaces, slots, seed)
        games.own_names = {name: name for name in action_space}
        super().__init__(LocalBackend(games), autoreset, strict)

    @abstractmethod
    def obs_space(self) -> ObsSpace:
        """The entity types and features that observations may hold."""

    @abstractmethod
    def action_space(self) -> dict[str, ActionSpace]:
        """The actions, by name."""

    @abstractmethod
    def reset_games(self, games: Ints) -> Mapping[str, Any] | None:
        """Start a new episode in these games.

        It may return metrics, as in :class:`BatchOutcome`. An automatic reset drops those metrics.
        """

    @abstractmethod
    def step_games(self, actions: Mapping[str, Any]) -> BatchOutcome:
        """Step all games.

        :param actions: For each action that the last observation of all games asked for, an array
            in the layout of its :class:`Actors`, or a list of arrays for a list of ``Actors``. A
            categorical action has int64 choices, with -1 where nobody acted. A continuous action
            has a last axis of float32 values, with 0 where nobody acted. A select-entity action is
            a dict of arrays by actee type: the place (dense) or row (ragged) selected, or -1.
        """

    @abstractmethod
    def observe_games(self, games: Ints) -> BatchObservation:
        """What these games show. It must not change the state or draw random numbers."""

    def render_game(self, game: int, **kwargs: Any) -> NDArray[np.uint8]:
        """An image of one game, height x width x RGB."""
        raise NotImplementedError(f"{type(self).__name__} has no render_game method")

    def close_games(self, games: Ints) -> None:
        """Release what these games hold. ``resize`` and ``close`` call it before dropping games."""

    def per_game(self, initial: Any, order: Literal["C", "F"] = "C") -> Any:
        """An array with a copy of ``initial`` for each game. Assign it to an attribute.

        ``resize`` then resizes that attribute, and a game's row is preserved while the game waits
        for ``reset_where``. A replacement array must have the same shape, or be from ``per_game``.

        :param initial: One game's value: a number, an array or a tensor, whose dtype is kept.
        :param order: ``"F"`` lays an array out with the games adjacent in memory. NumPy is much
            faster on that if the other axes are short.
        """
        if not hasattr(self, "_entity_gym"):
            raise InvalidState("call super().__init__(num_envs, **options) before per_game")
        return self._entity_gym.backend.games.state.create(initial, self.num_envs, order)

    @property
    def rng(self) -> BatchRandom:
        """A random stream for each game, which depends only on the seed and the game's id."""
        return self._entity_gym.backend.games.rng

    @property
    def num_envs(self) -> int:
        """The number of games."""
        return self._entity_gym.backend.games.slots.games

    @property
    def playing(self) -> Bools:
        """A flag per game: false while it waits for ``reset_where``, with ``autoreset=False``."""
        return ~self._entity_gym.backend.games.slots.finished_games()

    def close(self) -> None:
        # If `__del__` calls this, the cycle collector may have cleared the weak reference.
        self._entity_gym.backend.games.belong_to(self)
        super().close()

    @cached_property
    def _entity_gym(self) -> Controller[LocalBackend[ArrayGames]]:  # type: ignore[override]
        require_old_state(self)
        return upgrade(self)

    def __copy__(self) -> "BatchEnv":
        twin, control = object.__new__(type(self)), self._entity_gym
        games = copy(control.backend.games)
        games.belong_to(twin)
        vars(twin).update(vars(self), _entity_gym=control.copy_for(LocalBackend(games)))
        return twin

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name, member in vars(BatchEnv).items():
            if isinstance(member, property) and getattr(cls, name) is not member:
                raise _name_taken(cls, name)

    if not TYPE_CHECKING:  # Or type checkers would accept any attribute.

        def __setattr__(self, name, value):
            if (control := vars(self).get("_entity_gym")) is not None:
                if name == "num_players":
                    raise InvalidState(
                        "set num_players before super().__init__, which counts slots"
                    )
                control.backend.games.state.track(name, value)
            # A value such as `self.close = 0` would hide a method. A mock may replace one.
            inherited = getattr(BatchEnv, name, None) if name[0] != "_" else None
            if isinstance(inherited, property) or (callable(inherited) and not callable(value)):
                raise _name_taken(type(self), name)
            object.__setattr__(self, name, value)


def _name_taken(subclass: type, name: str) -> InvalidArgument:
    return InvalidArgument(
        f'{subclass.__name__} cannot use the name "{name}", because it would hide '
        f"BatchEnv.{name}; choose another"
    )
