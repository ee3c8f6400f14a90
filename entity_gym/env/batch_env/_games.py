"""The games of a `BatchEnv`: calls the methods that its author wrote, and reads their arrays."""

import random
import weakref
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from entity_gym.env._observation import Filter
from entity_gym.env._vec_obs import Observed, Outcome, assemble, observed_of, resized
from entity_gym.env._vectorizer import Games, Slots, Spaces
from entity_gym.env.batch_env._arrays import Shape
from entity_gym.env.batch_env._observations import ObservationReader
from entity_gym.env.batch_env._outcome import Reports, read_outcome, read_reports, summarize
from entity_gym.env.batch_env._random import BatchRandom
from entity_gym.env.batch_env._state import GameState
from entity_gym.errors import InvalidObservation
from entity_gym.ragged._internal import Array, Bools, Ints


class ArrayGames(Games):
    #: While a resize is under way: the number of games to be left with if it is interrupted.
    _sure_games: int | None = None
    #: The game's own object for each action's name, which may be a member of an enum.
    own_names: Mapping[str, str] = {}

    def __init__(self, env: Any, spaces: Spaces, slots: Slots, seed: int | None) -> None:
        self.belong_to(env)
        self.spaces, self.slots = spaces, slots
        self.seed = random.getrandbits(64) if seed is None else seed
        self.rng, self.state, self.reader = BatchRandom(), GameState(), ObservationReader(*spaces)
        #: A flag per game: it takes the seed at its next explicit reset.
        self.awaiting_seed: Bools = np.zeros(0, np.bool_)
        #: A flag per game: it has been stepped since it ended, so its state is not to be trusted.
        self.stale: Bools = np.zeros(0, np.bool_)
        self.has_started = False
        self._step_reports: Reports = {}
        #: None if a step came after the last start.
        self._start_reports: Reports | None = None
        self._resize_streams(0, slots.games)

    def belong_to(self, env: Any) -> None:
        # A weak reference, since `env` holds this object. A cycle would delay freeing the arrays.
        self._env: Callable[[], Any] = weakref.ref(env)

    def start(self, slots: Ints, reseed: bool) -> None:
        games = self.slots.games_of(slots)
        self._start_reports, self.has_started = {}, True
        if not len(games):
            return
        self.stale[games] = False
        if reseed:
            self.rng._seed(games[self.awaiting_seed[games]], self.seed, self.slots.first_id)
            self.awaiting_seed[games] = False
        metrics = self._env().reset_games(games.copy())
        if metrics is not None:
            self._start_reports = read_reports(metrics, self._shape(len(games)))

    def step(self, block: range, values: dict[str, Array]) -> Outcome:
        slots, delivered = self.slots, self.reader.deliver(values)
        actions = {self.own_names.get(name, name): each for name, each in delivered.items()}
        if slots.any_finished:
            outcome, self._step_reports = self._step_with_finished_slots(actions)
        else:
            given = self._env().step_games(actions)
            outcome, self._step_reports = read_outcome(given, self._shape(), slots.ids, None)
        self._start_reports = None
        return outcome

    def _step_with_finished_slots(self, actions: dict[str, Any]) -> tuple[Outcome, Reports]:
        """`step_games` steps finished games too. Restore their state afterwards, so that a game's
        result does not depend on how long the others ran."""
        env, slots = self._env(), self.slots
        self.stale = slots.finished_games().copy()
        waiting = self.stale.nonzero()[0]
        counters = self.rng._counters[waiting]
        saved = self.state.save(env, waiting) if len(waiting) else {}
        try:
            given = env.step_games(actions)
            outcome, reports = read_outcome(given, self._shape(), slots.ids, ~slots.finished)
        finally:
            self.rng._counters[waiting] = counters
            self.state.restore(env, waiting, saved)
        if slots.players > 1:
            revived = slots.finished & ~outcome.done & ~self.stale.repeat(slots.players)
            if revived.any():
                game, player = divmod(int(slots.ids[revived.argmax()]), slots.players)
                raise InvalidObservation(
                    f"env {game}: player {player} was done, and now has done=False"
                )
        return outcome, reports

    def outcome(self, slots: Ints) -> Outcome:
        if self._start_reports is None:
            metrics = summarize(self._step_reports, slots)
        else:
            metrics = summarize(self._start_reports)
        flags = np.zeros(len(slots), np.bool_)
        return Outcome(np.zeros(len(slots), np.float32), flags, metrics, flags.copy())

    def observe(self, block: range) -> Observed:
        slots, active, held = self.slots, None, None
        if slots.any_finished:
            active = ~slots.finished
            if self.stale.any():
                held = self.stale.repeat(slots.players).nonzero()[0]
        games = np.arange(slots.games, dtype=np.int64)
        return self._observe(games, self.reader.read_all, slots.ids, active, held)

    def observe_final(self, slots: Ints, autoreset: bool) -> Observed:
        players = self.slots.players
        games = slots if players == 1 else np.unique(slots // players)
        seen = slots if players == 1 else (games[:, None] * players + np.arange(players)).ravel()
        observed = self._observe(games.copy(), self.reader.read_final, self.slots.ids[seen])
        if len(seen) == len(slots):
            return observed
        # `observe_games` showed all players of these games. Keep only the slots that just ended.
        return observed_of(assemble(observed, self.outcome(seen), None)[seen.searchsorted(slots)])

    def retire(self, slots: Ints) -> None:
        """Nothing to do: `observe` gives finished slots no actors, and holds their entities."""

    def resize(self, num_games: int) -> None:
        before = self.slots.games
        self._sure_games = min(before, num_games)
        if num_games < before:
            self._env().close_games(np.arange(num_games, before, dtype=np.int64))
        self._resize_arrays(self._sure_games, num_games)

    def can_grow(self) -> bool:
        return not self.state.misses_an_array(self._env(), self.slots.games)

    def _resize_arrays(self, kept: int, num_games: int) -> None:
        """It relies only on the first `kept` rows, so it can repair its own interrupted work."""
        env = self._env()
        vars(env).update(self.state.resized(env, kept, num_games))
        self.slots.resize(num_games)
        self._resize_streams(kept, num_games)
        self._sure_games = None

    def apply_edits(self, resetting: bool) -> bool:
        if self._sure_games is not None:
            self._resize_arrays(self._sure_games, self._sure_games)
        self.state.require_named()
        if not self.has_started:  # Views that appear later may be scratch for a single step.
            self.state.require_no_views(self._env())
        return False

    def set_filter(self, wanted: Filter, resetting: bool) -> None:
        self.reader.set_filter(wanted.space)

    def reseed(self, seed: int) -> None:
        self.seed = seed
        self.awaiting_seed[:] = True

    def render(self, options: Mapping[str, Any]) -> list[NDArray[np.uint8]]:
        return [self._env().render_game(game, **options) for game in range(self.slots.games)]

    def close(self) -> None:
        self._env().close_games(np.arange(self.slots.games, dtype=np.int64))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_env": self._env()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.belong_to(state["_env"])

    def _observe(self, games: Ints, read: Callable[..., Observed], *arguments: Any) -> Observed:
        self.rng._locked = True
        try:
            given = self._env().observe_games(games)
        finally:
            self.rng._locked = False
        try:
            return read(given, self._shape(len(games)), *arguments)
        except InvalidObservation as error:
            asked = f"observe_games was asked for {len(games)} of {self.slots.games} games"
            raise InvalidObservation(f"{error} ({asked})") from None

    def _resize_streams(self, before: int, after: int) -> None:
        self.rng._resize(after)
        self.rng._seed(np.arange(before, after, dtype=np.int64), self.seed, self.slots.first_id)
        self.awaiting_seed = resized(self.awaiting_seed, after)
        self.stale = resized(self.stale, after)

    def _shape(self, games: int | None = None) -> Shape:
        """The leading axes of the arrays for `games` games, or by default for all games."""
        games = self.slots.games if games is None else games
        return (games,) if self.slots.players == 1 else (games, self.slots.players)
