"""Games whose state is in arrays, and which all step in one call."""

import random
import sys
from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from entity_gym._util import at_least
from entity_gym.env._convert import Outcome, Scene
from entity_gym.env._seeding import checked_seed
from entity_gym.env._spaces import ActionSpace, ObsSpace
from entity_gym.env._vec_obs import visible_flags, whole_games
from entity_gym.env._vectorizer import NOT_RESET, LocalVectorizer
from entity_gym.env.batch_env._arrays import Shape
from entity_gym.env.batch_env._observations import SceneReader
from entity_gym.env.batch_env._outcome import Reports, read_outcome, read_reports, summarize
from entity_gym.env.batch_env._random import BatchRandom
from entity_gym.env.batch_env._reserved_names import claim, require_free_methods
from entity_gym.env.batch_env._state import GameState
from entity_gym.env.batch_env._types import (
    Actors,
    BatchObservation,
    BatchOutcome,
    DenseEntities,
    RaggedEntities,
)
from entity_gym.errors import InvalidObservation, InvalidState
from entity_gym.ragged._internal import Array, Bools, Ints

__all__ = [
    "Actors",
    "BatchEnv",
    "BatchObservation",
    "BatchOutcome",
    "BatchRandom",
    "DenseEntities",
    "RaggedEntities",
]


class BatchEnv(LocalVectorizer):
    """A :class:`VecEnv` whose games keep their state in arrays.

    A subclass writes the two spaces, :meth:`reset_games`, :meth:`step_games` and
    :meth:`observe_games`. Its constructor sets whatever the spaces need, and ``num_players`` if
    there are several, then calls this one, and then makes its state with :meth:`per_game`.

    The arguments are those of :class:`EnvList`. In all methods, ``games`` holds int64 indices from
    0 to ``num_envs - 1``, in rising order, and is never empty.
    """

    #: A random stream for each game, which depends only on the seed and the game's id.
    rng: BatchRandom

    def __init__(
        self,
        num_envs: int,
        *,
        seed: int | None = None,
        autoreset: bool = True,
        strict: bool = False,
        first_id: int = 0,
    ) -> None:
        num_envs = at_least(1, "num_envs", num_envs)
        players = at_least(1, "num_players", self.num_players)
        self._base_seed = random.getrandbits(64) if seed is None else checked_seed(seed)
        spaces = self.obs_space(), self.action_space()
        first_id = at_least(0, "first_id", first_id)
        super().__init__(*spaces, num_envs, autoreset, strict, first_id, players)
        self._scene_reader = SceneReader(self._full_space, self._own_actions)
        self._game_state = GameState()
        self.rng = BatchRandom()
        self._awaiting_seed: Bools = np.zeros(0, np.bool_)
        # Games that have sat through a step since they ended, so their state is not to be trusted.
        self._stale: Bools = np.zeros(0, np.bool_)
        self._step_reports: Reports = {}
        self._reset_reports: Reports | None = None
        self._set_streams(0, num_envs)

    @abstractmethod
    def obs_space(self) -> ObsSpace:
        """The entity types and features that observations may hold."""

    @abstractmethod
    def action_space(self) -> dict[str, ActionSpace]:
        """The actions, by name."""

    @abstractmethod
    def reset_games(self, games: Ints) -> Mapping[str, Any] | None:
        """Start a new episode in these games.

        It may return their metrics, as in :class:`BatchOutcome`. Automatic resets drop them.
        """

    @abstractmethod
    def step_games(self, actions: Mapping[str, Any]) -> BatchOutcome:
        """Step all games.

        :param actions: For each action that the last observation of all games asked for, an array
            in the layout of its :class:`Actors`, or a list of them if it gave a list. A categorical
            action has int64 choices, with -1 where nobody acted. A continuous one has a last axis
            of float32 values, with 0 there. A select-entity action is a dict with an array for each
            actee type: the place (dense) or row (ragged) selected, or -1.
        """

    @abstractmethod
    def observe_games(self, games: Ints) -> BatchObservation:
        """What these games show. It must not change the state or draw random numbers."""

    def render_game(self, game: int, **kwargs: Any) -> NDArray[np.uint8]:
        """An image of one game, height x width x RGB."""
        raise NotImplementedError(f"{type(self).__name__} has no render_game method")

    def close_games(self, games: Ints) -> None:
        """Release what these games hold: ``resize`` is about to drop them, or ``close`` all."""

    def per_game(self, initial: Any, order: Literal["C", "F"] = "C") -> Any:
        """An array with a copy of ``initial`` for each game. Assign it to an attribute.

        That attribute then follows ``resize``, and its rows stand still while their games wait
        for ``reset_where``. A new array for it must have the same shape, or come from here.

        :param initial: One game's value: a number, an array or a tensor, whose dtype is kept.
        :param order: ``"F"`` lays an array out with the games adjacent in memory. NumPy is much
            faster on that if the other axes are short.
        """
        if "_game_state" not in vars(self):
            raise InvalidState("call super().__init__(num_envs, **options) before per_game")
        return self._game_state.create(initial, self.num_envs, order)

    @property
    def num_envs(self) -> int:
        """The number of games."""
        return len(self._env_ids) // self.num_players

    @property
    def playing(self) -> Bools:
        """A flag per game: false while it waits for ``reset_where``, with ``autoreset=False``."""
        return ~whole_games(self._finished, self.num_players)[:: self.num_players]

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        require_free_methods(cls, BatchEnv)

    if not TYPE_CHECKING:  # Or type checkers would accept any attribute.

        def __setattr__(self, name, value):
            state = vars(self).get("_game_state")
            if state is not None:
                state.note(name, value)
            if name != "num_players":
                claim(self, BatchEnv, name, value, sys._getframe(1))
            elif state is not None:
                raise InvalidState("set num_players before super().__init__, which counts slots")
            object.__setattr__(self, name, value)

    def _catch_up(self, resetting: bool) -> None:
        self._game_state.require_named()
        if self._blocked == NOT_RESET:  # Later ones may be scratch for a single step.
            self._game_state.require_no_views(self)

    def _set_filter(self, wanted: ObsSpace | None, resetting: bool) -> None:
        self._scene_reader.set_filter(wanted)

    def _restart(self, slots: Ints, reseed: bool) -> None:
        games = slots if self.num_players == 1 else slots[:: self.num_players] // self.num_players
        self._reset_reports = {}
        if not len(games):
            return
        self._stale[games] = False
        if reseed:
            self.rng._seed(games[self._awaiting_seed[games]], self._base_seed, self._first_id)
            self._awaiting_seed[games] = False
        metrics = self.reset_games(games.copy())
        if metrics is not None:
            self._reset_reports = read_reports(metrics, self._slot_shape(len(games)))

    def _play(self, block: range, values: dict[str, Array]) -> Outcome:
        actions, shape = self._scene_reader.deliver(values), self._slot_shape(self.num_envs)
        awake = None
        if self._any_finished:
            awake, self._stale = ~self._finished, ~self.playing
            given = self._step_around(self._stale.nonzero()[0], actions, shape, awake)
        else:
            given = read_outcome(self.step_games(actions), shape, self._env_ids, None)
        outcome, self._step_reports = given
        self._reset_reports = None
        if awake is not None and self.num_players > 1:
            revived = self._finished & ~outcome.done & ~self._stale.repeat(self.num_players)
            for slot in revived.nonzero()[0][:1]:
                game, player = divmod(int(self._env_ids[slot]), self.num_players)
                raise InvalidObservation(
                    f"env {game}: player {player} was done, and now has done=False"
                )
        return outcome

    def _step_around(
        self, waiting: Ints, actions: dict[str, Any], shape: Shape, awake: Bools
    ) -> tuple[Outcome, Reports]:
        """Step all games, and undo it in those that wait: how long they do depends on others."""
        counters = self.rng._counters[waiting]
        saved = self._game_state.save(self, waiting) if len(waiting) else {}
        try:
            return read_outcome(self.step_games(actions), shape, self._env_ids, awake)
        finally:
            self.rng._counters[waiting] = counters
            self._game_state.restore(self, waiting, saved)

    def _outcome(self, slots: Ints) -> Outcome:
        if self._reset_reports is None:
            metrics = summarize(self._step_reports, slots)
        else:
            metrics = summarize(self._reset_reports)
        flags = np.zeros(len(slots), np.bool_)
        return Outcome(np.zeros(len(slots), np.float32), flags, metrics, flags.copy())

    def _scene(self, block: range) -> Scene:
        awake = held = None
        if self._any_finished:
            awake = ~self._finished
            if self._stale.any():
                held = self._stale.repeat(self.num_players).nonzero()[0]
        games = np.arange(self.num_envs, dtype=np.int64)
        return self._read_scene(games, self._scene_reader.whole, self._env_ids, awake, held)

    def _final_scene(self, slots: Ints) -> Scene:
        players = self.num_players
        games = slots if players == 1 else np.unique(slots // players)
        seen = slots if players == 1 else (games[:, None] * players + np.arange(players)).ravel()
        scene = self._read_scene(games.copy(), self._scene_reader.final, self._env_ids[seen])
        if len(seen) == len(slots):
            return scene
        rows = seen.searchsorted(slots)
        features = {name: buffer[rows] for name, buffer in scene[0].items()}
        visible = visible_flags(features)
        visible.update({name: buffer[rows] for name, buffer in scene[1].items()})
        return features, visible, {name: mask[rows] for name, mask in scene[2].items()}

    def _read_scene(self, games: Ints, read: Callable[..., Scene], *arguments: Any) -> Scene:
        self.rng._locked = True
        try:
            shown = self.observe_games(games)
        finally:
            self.rng._locked = False
        try:
            return read(shown, self._slot_shape(len(games)), *arguments)
        except InvalidObservation as error:
            asked = f"observe_games was asked for {len(games)} of {self.num_envs} games"
            raise InvalidObservation(f"{error} ({asked})") from None

    def _retire(self, slots: Ints) -> None:
        """`_scene` sees to it."""

    def _set_games(self, num_envs: int) -> None:
        before = self.num_envs
        if num_envs < before:
            self.close_games(np.arange(num_envs, before, dtype=np.int64))
        vars(self).update(self._game_state.resized(self, before, num_envs))
        self._set_length(num_envs)
        self._set_streams(before, num_envs)

    def _set_streams(self, before: int, after: int) -> None:
        self.rng._resize(after)
        self.rng._seed(np.arange(before, after, dtype=np.int64), self._base_seed, self._first_id)
        self._awaiting_seed, self._stale = (
            np.concatenate([flags, np.zeros(after, np.bool_)])[:after]
            for flags in (self._awaiting_seed, self._stale)
        )

    def _slot_shape(self, games: int) -> Shape:
        return (games,) if self.num_players == 1 else (games, self.num_players)

    def _reseed(self, seed: int) -> None:
        self._base_seed = seed
        self._awaiting_seed[:] = True

    def _render(self, options: Mapping[str, Any]) -> NDArray[np.uint8]:
        images = np.stack([self.render_game(game, **options) for game in range(self.num_envs)])
        return images.repeat(self.num_players, axis=0)

    def _close(self) -> None:
        self.close_games(np.arange(self.num_envs, dtype=np.int64))
