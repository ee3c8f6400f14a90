"""Python environments, stepped one after another in this process."""

import pickle
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, suppress
from copy import deepcopy
from functools import partial
from itertools import compress
from operator import is_
from typing import Any

import numpy as np
from numpy.typing import NDArray

from entity_gym._util import at_least
from entity_gym.env._convert import (
    Batcher,
    Outcome,
    Roles,
    Scene,
    action_index_to_actions,
    decode_actions,
    in_env,
)
from entity_gym.env._observation import ObsFilter, as_self_filtered, replaced
from entity_gym.env._seeding import build_seeded, checked_seed, derive_seed
from entity_gym.env._spaces import entity_types, layout_of
from entity_gym.env._vec_obs import whole_games
from entity_gym.env._vectorizer import INTERRUPTED, LocalVectorizer
from entity_gym.env.env_list._seats import Seats
from entity_gym.env.environment import Environment, Observation, ObsSpace
from entity_gym.env.validator import ValidatingEnv
from entity_gym.env.vec_env import VecEnv, VecObs, batch_obs
from entity_gym.env.wrappers import filters_itself, players_of, reseed_env
from entity_gym.errors import InvalidArgument, InvalidObservation, InvalidState
from entity_gym.ragged._internal import Array, Ints

__all__ = ["EnvList", "VecEnv", "VecObs", "action_index_to_actions", "batch_obs"]

_Turn = tuple[int, Environment, Any]  # A game's place in `envs`, the game and its actions.


class EnvList(LocalVectorizer):
    """Steps a list of environments in this process.

    :param create_env: Builds one environment.
    :param num_envs: How many to build. A multi-agent game takes one slot per player.
    :param seed: Each environment's random stream then depends only on this and its id.
    :param autoreset: Start the next episode in the step that ends one. If false, a finished slot
        stays ``done`` and keeps its last entities, with no actors, until ``reset_where``.
    :param strict: Refuse masked choices instead of passing them on.
    :param first_id: The id of the first environment, for a list that is one shard of many.
    """

    # The list that `last_obs` has handed out, and what it held then.
    _lent: tuple[list[Observation], list[Observation]] | None = None
    # Batching reads each observation many times, which is twice as fast while all fit the cache.
    _block_size = 256

    def __init__(
        self,
        create_env: Callable[[], Environment],
        num_envs: int,
        seed: int | None = None,
        autoreset: bool = True,
        strict: bool = False,
        first_id: int = 0,
    ) -> None:
        if not callable(create_env):
            raise InvalidArgument(f"create_env must build an environment, got {create_env!r}")
        num_envs = at_least(1, "num_envs", num_envs)
        self._create_env = create_env
        self._base_seed = None if seed is None else checked_seed(seed)
        self._first_id = at_least(0, "first_id", first_id)
        #: The environments, in the order of their slots.
        self.envs: list[Environment] = []
        self._observations: list[Observation] = []
        # Slot, reward, truncated and metrics of each episode that the last step ended, in a row.
        self._carried: list[Any] = []
        self._roles: dict[int, dict[str, Roles]] = {}  # By the first slot of each block.
        self._awaiting_seed: set[int] = set()
        self._filter: ObsSpace | None = None
        self._spaces_differ = False
        self._build(num_envs)
        self._known_envs = list(self.envs)
        try:
            first = self.envs[0]
            spaces = first.obs_space(), first.action_space()
            self._players = players_of(first)
            super().__init__(*spaces, num_envs, autoreset, strict, first_id, self._players or 1)
            self._first_slot = first_id * self.num_players
            self._compare_spaces(1)
        except BaseException:
            _close_all(self.envs)
            raise

    @property
    def last_obs(self) -> list[Observation]:
        """The observation behind each slot of the last batch, filtered as the batch was.

        After an automatic reset it carries the last step's reward, ``done`` and metrics. If you
        reset one of ``envs`` yourself, put its observation here: the next actions answer it.
        """
        if self._lent is None:
            shown = list(self._observations)
            if shown and self._obs_filter is not None:
                shown = list(map(self._obs_filter.apply, shown))
            for slot, reward, truncated, metrics in zip(*[iter(self._carried)] * 4):
                results = {"reward": reward, "truncated": truncated, "metrics": metrics or {}}
                shown[slot] = replaced(shown[slot], done=True, **results)
            self._lent = shown, shown.copy()
        return self._lent[0]

    @last_obs.setter
    def last_obs(self, observations: list[Observation]) -> None:
        before = self.last_obs if self._lent is None else self._lent[1]
        self._lent = observations, before

    def __getstate__(self) -> dict[str, Any]:
        """The factory is often a lambda, which pickle refuses."""
        import cloudpickle

        state = {**vars(self), "_create_env": None}
        with suppress(pickle.PicklingError, TypeError):
            state["_create_env"] = partial(_call_pickled, cloudpickle.dumps(self._create_env))
        return state

    def _catch_up(self, resetting: bool) -> None:
        lent, self._lent = self._lent, None
        envs, known = self.envs, self._known_envs
        if len(envs) != len(known) or not all(map(is_, envs, known)):
            if len(envs) != len(known) and not (resetting and envs):
                self._lent = lent
                raise self._cannot("go on", f"envs now holds {len(envs)} environments; call reset")
            self._set_length(len(envs))
            self._compare_spaces(0)
            self._prepare(self._filter)
        if lent is None or resetting:
            return
        if len(lent[0]) != len(lent[1]):
            raise InvalidArgument(f"last_obs needs {len(lent[1])} observations, got {len(lent[0])}")
        if changed := [slot for slot, pair in enumerate(zip(*lent)) if not is_(*pair)]:
            self._blocked = INTERRUPTED
            for slot in changed:
                self._observations[slot] = lent[0][slot]
            self._set_finished(changed, False)
            self._run(self._reset_where, np.zeros(0, np.int64))

    def _build(self, num_envs: int) -> None:
        with ExitStack() as on_failure:
            built = []
            for slot in range(len(self.envs), num_envs):
                env = build_seeded(self._create_env, self._seed_of(slot))
                if not hasattr(env, "act"):
                    raise InvalidArgument(f"create_env must build an environment, got {env!r}")
                on_failure.callback(env.close)
                reseed_env(env, self._seed_of(slot))
                built.append(env)
            on_failure.pop_all()
        self.envs += built

    def _seed_of(self, slot: int) -> int | None:
        return (
            None if self._base_seed is None else derive_seed(self._base_seed, self._first_id + slot)
        )

    def _compare_spaces(self, first_slot: int) -> None:
        for slot, env in enumerate(self.envs[first_slot:], first_slot):
            if players_of(env) != self._players:
                raise InvalidArgument(
                    f"env {self._first_id + slot} has {players_of(env) or 1} players, but the "
                    f"first has {self.num_players}"
                )
            self._spaces_differ |= layout_of(env.obs_space()) != self._full_layout
            if env.action_space() != self._own_actions:
                warnings.warn(
                    f"env {self._first_id + slot} has the actions {env.action_space()}, but gets "
                    f"those of the first environment: {self._own_actions}",
                    RuntimeWarning,
                    stacklevel=3,
                )

    def _set_filter(self, wanted: ObsSpace | None, resetting: bool) -> None:
        if not resetting and self._any_finished and self._passed_filter is not None:
            raise InvalidState(
                "these environments filter their own observations, so the filter cannot change "
                "while some are finished; call reset_where first"
            )
        self._prepare(wanted)
        self._filter = wanted

    def _prepare(self, wanted: ObsSpace | None) -> None:
        """Choose who filters and who validates: each environment, or the batcher for all."""
        games, space = list(self.envs), self._full_space
        obs_filter = passed_filter = None
        validate = False
        if self._spaces_differ or any(map(filters_itself, games)):
            passed_filter = deepcopy(space if wanted is None else wanted)
            space = as_self_filtered(space, passed_filter)
        elif wanted is None or entity_types(wanted).keys() == entity_types(space).keys():
            inner = [ValidatingEnv._unwrap(game) for game in games]
            if validate := all(game is not None for game in inner):
                games = inner
        if wanted is not None:
            obs_filter = ObsFilter(space, self._own_actions, wanted)
        self._batcher = Batcher(space, self._own_actions, obs_filter, thorough=validate)
        self._games, self._passed_filter, self._obs_filter = games, passed_filter, obs_filter
        self._known_envs = list(self.envs)

    def _reset_all(self) -> VecObs:
        self._prepare(self._filter)  # The caller may have changed the methods of some.
        self._observations = [Observation.empty()] * len(self)
        return super()._reset_all()

    def _restart(self, slots: Ints, reseed: bool) -> None:
        games, obs_filter = self._games, self._passed_filter
        shown, players = self._shown_by_game(), self.num_players
        places = (slots if players == 1 else slots[::players] // players).tolist()
        place = 0
        try:
            if reseed:
                self._carried = []
                for place in sorted(self._awaiting_seed.intersection(places)):
                    reseed_env(self.envs[place], self._seed_of(place))
                    self._awaiting_seed.remove(place)
            if obs_filter is None:
                for place in places:
                    shown[place] = games[place].reset()
            else:
                for place in places:
                    shown[place] = games[place].reset_filter(obs_filter)
        except Exception as error:
            self._blame(place, error)
            raise

    def _play(self, block: range, values: dict[str, Array]) -> Outcome:
        start, stop = block.start, block.stop
        actions = decode_actions(self._own_actions, values, self._roles[start], stop - start)
        if not start:
            self._carried = []
        if self._players is None:
            turns: Iterator[_Turn] = zip(block, self._games[start:stop], actions)
            if self._any_finished:
                turns = compress(turns, (~self._finished[start:stop]).tolist())
        else:
            turns = self._turns_of_teams(block, actions)
        self._act_all(turns)
        return self._batcher.outcome(self._observations[start:stop], block, self._first_slot)

    def _turns_of_teams(self, block: range, actions: Iterator[Any]) -> Iterator[_Turn]:
        players = self.num_players
        over = whole_games(self._finished[block.start : block.stop], players)[::players].tolist()
        for first, team, is_over in zip(block[::players], zip(*[actions] * players), over):
            if not is_over:
                yield first // players, self._games[first // players], list(team)

    def _act_all(self, turns: Iterator[_Turn]) -> None:
        shown, obs_filter = self._shown_by_game(), self._passed_filter
        place = 0
        try:
            if obs_filter is None:
                for place, game, actions in turns:
                    shown[place] = game.act(actions)
            else:
                for place, game, actions in turns:
                    shown[place] = game.act_filter(actions, obs_filter)
        except Exception as error:
            self._blame(place, error)
            raise

    def _shown_by_game(self) -> Any:
        """Where to store what each game returns."""
        if self._players is None:
            return self._observations
        return Seats(self._observations, self._players, self._finished, self._retire)

    def _blame(self, place: int, error: Exception) -> None:
        env_id = self._first_id + place
        if type(error) is InvalidObservation:
            raise in_env(env_id, error).with_traceback(error.__traceback__) from None
        vars(error)["_entity_gym_env_id"] = env_id  # For a worker to report.
        if hasattr(error, "add_note"):
            error.add_note(f"raised by env {env_id}")

    def _outcome(self, slots: Ints) -> Outcome:
        listed = slots.tolist()
        observations = list(map(self._observations.__getitem__, listed))
        return self._batcher.outcome(observations, listed, self._first_slot)

    def _scene(self, block: range) -> Scene:
        self._lent = None
        observations = self._observations[block.start : block.stop]
        scene, self._roles[block.start] = self._batcher.scene(observations, block, self._first_slot)
        return scene

    def _final_scene(self, slots: Ints) -> Scene:
        listed = slots.tolist()
        last = list(map(self._observations.__getitem__, listed))
        if self.autoreset:
            for slot, obs in zip(listed, last):
                self._carried += (
                    slot,
                    obs.reward,
                    obs.truncated,
                    dict(obs.metrics) if obs.metrics else None,
                )
        return self._batcher.scene(last, listed, self._first_slot, True)[0]

    def _retire(self, slots: Ints | list[int]) -> None:
        for slot in slots:
            last = self._batcher.with_global_features(self._observations[slot])
            self._observations[slot] = replaced(last, actions={}, metrics={}, reward=0.0)

    def _set_games(self, num_envs: int) -> None:
        before = len(self.envs)
        self._build(num_envs)
        dropped = self.envs[num_envs:]
        del self.envs[num_envs:], self._observations[num_envs * self.num_players :]
        self._observations += [Observation.empty()] * ((num_envs - before) * self.num_players)
        self._awaiting_seed.difference_update(range(num_envs, before))
        self._set_length(num_envs)
        _close_all(dropped)
        self._compare_spaces(before)
        self._prepare(self._filter)

    def _reseed(self, seed: int) -> None:
        self._base_seed = seed
        self._awaiting_seed = set(range(len(self.envs)))

    def _render(self, options: Mapping[str, Any]) -> NDArray[np.uint8]:
        images = np.stack([env.render(**options) for env in self.envs])
        return images.repeat(self.num_players, axis=0)

    def _close(self) -> None:
        _close_all(self.envs)


def _call_pickled(function: bytes) -> Any:
    return pickle.loads(function)()


def _close_all(envs: list[Environment]) -> None:
    """Close every environment, even if some raise."""
    with ExitStack() as stack:
        for env in reversed(envs):
            stack.callback(env.close)
