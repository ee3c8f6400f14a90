"""The games of an `EnvList`."""

import pickle
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from copy import deepcopy
from functools import partial
from itertools import compress
from operator import is_
from typing import Any

import numpy as np
from numpy.typing import NDArray

from entity_gym.env._convert import ActionIds, Batcher, decode_actions, in_env
from entity_gym.env._observation import (
    Filter,
    ObsFilter,
    as_self_filtered,
    one_per_player,
    replaced,
)
from entity_gym.env._seeding import build_seeded, derive_seed
from entity_gym.env._spaces import entity_types, layout_of
from entity_gym.env._vec_obs import Observed, Outcome, whole_games
from entity_gym.env._vectorizer import Games, Slots, private_spaces
from entity_gym.env.env_list._last_obs import Endings, LastObs, endings_of
from entity_gym.env.environment import Environment, Observation, ObsSpace
from entity_gym.env.validator import ValidatingEnv
from entity_gym.env.wrappers import filters_itself, players_of, reseed_env
from entity_gym.errors import InvalidArgument, InvalidObservation, InvalidState
from entity_gym.ragged._internal import Array, Ints

# Freeing a block's ids before it steps lets each new observation reuse the memory of the last one,
# which saves up to 40% of a step. With more ids than this, it costs as much instead.
_MANY_IDS = 5000


class PythonGames(Games):
    """Calls each environment in turn, keeps its observation, and batches those.

    :param envs: Environments that are built already.
    """

    def __init__(
        self,
        create_env: Callable[[], Environment],
        num_envs: int,
        seed: int | None,
        first_id: int,
        block_size: int,
        envs: Sequence[Environment] = (),
    ) -> None:
        self._create_env, self._seed, self._first_id = create_env, seed, first_id
        #: The caller may edit this list. `apply_edits` compares it with `_known_envs`.
        self.envs = list(envs)
        self._build(num_envs)
        self._known_envs = list(self.envs)
        #: The games that take the seed at their next explicit reset.
        self.awaiting_seed: set[int] = set()
        #: The last observation of each slot.
        self.observations: list[Observation] = []
        #: What the last batch's actions refer to, by the first slot of each block.
        self.action_ids: dict[int, dict[str, ActionIds]] = {}
        self.endings: list[Endings] = []
        self._last_obs: LastObs | None = None
        self._filter: Filter | None = None
        self._spaces_differ = False
        try:
            first = self.envs[0]
            obs_space, action_space = first.obs_space(), first.action_space()
            self.spaces = private_spaces(obs_space, action_space)
            #: Under the game's own names, which may be members of an enum.
            self._own_actions = {name: self.spaces.actions[name] for name in action_space}
            #: None if each game returns one observation, rather than a list of them.
            self._players = players_of(first)
            self.slots = Slots(first_id, num_envs, self._players or 1, block_size)
            self._first_slot = first_id * self.slots.players
            self._compare_spaces(1)
        except BaseException:
            _close_all(self.envs)
            raise

    def start(self, slots: Ints, reseed: bool) -> None:
        games, obs_filter = self._games, self._filter_for_games
        results: Any = self.observations if self._players is None else _PlayerSlots(self)
        chosen, game = self.slots.games_of(slots).tolist(), 0
        try:
            if reseed:
                self.endings = []
                for game in sorted(self.awaiting_seed.intersection(chosen)):
                    reseed_env(self.envs[game], self._seed_of(game))
                    self.awaiting_seed.remove(game)
            if obs_filter is None:
                for game in chosen:
                    results[game] = games[game].reset()
            else:
                for game in chosen:
                    results[game] = games[game].reset_filter(obs_filter)
        except Exception as error:
            self._blame(game, error)
            raise

    def step(self, block: range, values: dict[str, Array]) -> Outcome:
        if block.start == 0:
            self.endings = []
        ids = self.action_ids[block.start]
        decoded: Iterator[Any] = decode_actions(self._own_actions, values, ids, len(block))
        if sum([len(each.actors) + len(each.actees) for each in ids.values()]) < _MANY_IDS:
            del ids, self.action_ids[block.start]
        players = self.slots.players
        if self._players is not None:
            decoded = map(list, zip(*[decoded] * players))
        first, end = block.start // players, block.stop // players
        turns: Iterable[Any] = zip(range(first, end), self._games[first:end], decoded)
        if self.slots.any_finished:
            over = whole_games(self.slots.finished[block.start : block.stop], players)
            turns = compress(turns, (~over[::players]).tolist())
        self.act_all(turns)
        observations = self.observations[block.start : block.stop]
        return self._batcher.outcome(observations, block, self._first_slot)

    def act_all(self, turns: Iterable[tuple[int, Any, Any]]) -> None:
        """Each turn is the index of a game, its environment and its actions."""
        obs_filter, game = self._filter_for_games, 0
        results: Any = self.observations if self._players is None else _PlayerSlots(self)
        try:
            if obs_filter is None:
                for game, env, actions in turns:
                    results[game] = env.act(actions)
            else:
                for game, env, actions in turns:
                    results[game] = env.act_filter(actions, obs_filter)
        except Exception as error:
            self._blame(game, error)
            raise

    def outcome(self, slots: Ints) -> Outcome:
        listed = slots.tolist()
        observations = list(map(self.observations.__getitem__, listed))
        return self._batcher.outcome(observations, listed, self._first_slot)

    def observe(self, block: range) -> Observed:
        self._last_obs = None
        observations = self.observations[block.start : block.stop]
        observed, ids = self._batcher.observed(observations, block, self._first_slot)
        self.action_ids[block.start] = ids
        return observed

    def observe_final(self, slots: Ints, autoreset: bool) -> Observed:
        listed = slots.tolist()
        last = list(map(self.observations.__getitem__, listed))
        if autoreset:
            self.endings.append(endings_of(listed, last))
        observed, _ = self._batcher.observed(last, listed, self._first_slot, final=True)
        return observed

    def retire(self, slots: Iterable[int]) -> None:
        for slot in slots:
            last = self._batcher.with_global_features(self.observations[slot])
            self.observations[slot] = replaced(last, actions={}, metrics={}, reward=0.0)

    def resize(self, num_games: int) -> None:
        before = len(self.envs)
        self._build(num_games)
        dropped = self.envs[num_games:]
        del self.envs[num_games:]
        self.awaiting_seed.difference_update(range(num_games, before))
        self.slots.resize(num_games)
        _close_all(dropped)
        self._compare_spaces(before)
        self._prepare(self._filter)

    def last_obs(self) -> LastObs:
        if self._last_obs is None:
            observations = list(self.observations)
            if observations and self.filter_for_batcher is not None:
                observations = list(map(self.filter_for_batcher.apply, observations))
            self._last_obs = LastObs(observations, self.endings)
        return self._last_obs

    def apply_edits(self, resetting: bool) -> bool:
        envs, known = self.envs, self._known_envs
        if len(envs) != len(known) or not all(map(is_, envs, known)):
            if len(envs) != len(known) and not (resetting and envs):
                raise InvalidState(
                    f"EnvList cannot go on: envs now holds {len(envs)} environments; call reset"
                )
            self.slots.resize(len(envs))
            self._compare_spaces(0)
            self._prepare(self._filter)
        last_obs, self._last_obs = self._last_obs, None
        if last_obs is None or resetting or not (replacements := last_obs.replacements()):
            return False
        for slot, obs in replacements.items():
            self.observations[slot] = obs
        self.slots.set_finished(list(replacements), False)
        return True

    def set_filter(self, wanted: Filter, resetting: bool) -> None:
        if not resetting and self.slots.any_finished and self._filter_for_games is not None:
            raise InvalidState(
                "these environments filter their own observations, so the filter cannot change "
                "while some are finished; call reset_where first"
            )
        self._prepare(wanted)

    def reseed(self, seed: int) -> None:
        self._seed, self.awaiting_seed = seed, set(range(len(self.envs)))

    def render(self, options: Mapping[str, Any]) -> list[NDArray[np.uint8]]:
        return [env.render(**options) for env in self.envs]

    def close(self) -> None:
        _close_all(self.envs)

    def __getstate__(self) -> dict[str, Any]:
        """The factory is often a lambda, which pickle refuses."""
        import cloudpickle

        state = {**vars(self), "_create_env": None}
        with suppress(pickle.PicklingError, TypeError):
            state["_create_env"] = partial(call_pickled, cloudpickle.dumps(self._create_env))
        return state

    def _build(self, num_envs: int) -> None:
        with ExitStack() as on_failure:
            built = []
            for game in range(len(self.envs), num_envs):
                env = build_seeded(self._create_env, self._seed_of(game))
                if not hasattr(env, "act"):
                    raise InvalidArgument(f"create_env must build an environment, got {env!r}")
                on_failure.callback(env.close)
                reseed_env(env, self._seed_of(game))
                built.append(env)
            on_failure.pop_all()
        self.envs += built

    def _seed_of(self, game: int) -> int | None:
        return None if self._seed is None else derive_seed(self._seed, self._first_id + game)

    def _compare_spaces(self, first_game: int) -> None:
        layout = layout_of(self.spaces.obs)
        for env_id, env in enumerate(self.envs[first_game:], self._first_id + first_game):
            if players_of(env) != self._players:
                raise InvalidArgument(
                    f"env {env_id} has {players_of(env) or 1} players, but the first has "
                    f"{self.slots.players}"
                )
            self._spaces_differ |= layout_of(env.obs_space()) != layout
            if env.action_space() != self.spaces.actions:
                warnings.warn(
                    f"env {env_id} has the actions {env.action_space()}, but gets those of the "
                    f"first environment: {self.spaces.actions}",
                    RuntimeWarning,
                    stacklevel=4,
                )

    def _prepare(self, wanted: Filter | None) -> None:
        """Choose who filters and who validates: each environment, or the batcher for all.

        This runs before every reset, since the caller may have replaced methods of some games.
        """
        games, (space, actions) = list(self.envs), self.spaces
        kept = space if wanted is None else wanted.space
        for_games: ObsSpace | None = None
        validate = False
        if self._spaces_differ or any(map(filters_itself, games)):
            for_games = deepcopy(kept)
            space = as_self_filtered(space, for_games)
        elif entity_types(kept).keys() == entity_types(space).keys():
            inner = [ValidatingEnv._unwrap(game) for game in games]
            if validate := all(game is not None for game in inner):
                games = inner
        narrows = wanted is not None and not wanted.keeps_everything
        for_batcher = ObsFilter(space, actions, kept) if narrows else None
        self._batcher = Batcher(space, actions, for_batcher, thorough=validate)
        self._filter, self._filter_for_games = wanted, for_games
        self.filter_for_batcher = for_batcher
        self._games, self._known_envs = games, list(self.envs)
        size = len(self.slots.ids)
        self.observations = [*self.observations, *[Observation.empty()] * size][:size]

    def _blame(self, game: int, error: Exception) -> None:
        env_id = self._first_id + game
        if type(error) is InvalidObservation:
            raise in_env(env_id, error).with_traceback(error.__traceback__) from None
        vars(error)["_entity_gym_env_id"] = env_id  # For a worker to report.
        if hasattr(error, "add_note"):
            error.add_note(f"raised by env {env_id}")


class _PlayerSlots:
    """Spreads what a multi-agent game returns over the slots of its players."""

    def __init__(self, games: PythonGames) -> None:
        self._games = games

    def __setitem__(self, game: int, result: Any) -> None:
        games, slots = self._games, self._games.slots
        for player, obs in enumerate(one_per_player(result, slots.players)):
            slot = game * slots.players + player
            games.observations[slot] = obs
            if slots.finished[slot]:
                if not obs.done:
                    raise InvalidObservation(f"player {player} was done, and now has done=False")
                games.retire([slot])


def call_pickled(function: bytes) -> Any:
    return pickle.loads(function)()


def _close_all(envs: list[Environment]) -> None:
    """Close every environment, even if some raise."""
    with ExitStack() as stack:
        for env in reversed(envs):
            stack.callback(env.close)
