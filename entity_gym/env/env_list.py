"""Python environments, stepped one after another in this process."""

import warnings
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import ExitStack
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from entity_gym.env._action_checks import ActionChecker, requests_of
from entity_gym.env._arguments import at_least
from entity_gym.env._batching import Batcher, Outcome, Scene, in_env
from entity_gym.env._checks import one_per_player
from entity_gym.env._decoding import decode_actions
from entity_gym.env._filter import ObsFilter, as_self_filtered
from entity_gym.env._local_vectorizer import LocalVectorizer
from entity_gym.env._mask_batching import Roles
from entity_gym.env._observation import replaced
from entity_gym.env._seeding import build_seeded, checked_seed, derive_seed
from entity_gym.env._spaces import entity_types, layout_of
from entity_gym.env.environment import (
    Action,
    ActionName,
    ActionSpace,
    Environment,
    Observation,
    ObsSpace,
)
from entity_gym.env.validator import ValidatingEnv
from entity_gym.env.vec_env import VecActions, VecObs
from entity_gym.env.wrappers import filters_itself, players_of, reseed_env
from entity_gym.errors import InvalidAction, InvalidArgument, InvalidObservation, InvalidState
from entity_gym.ragged._arrays import Array

__all__ = ["EnvList", "action_index_to_actions"]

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
        self._seed = None if seed is None else checked_seed(seed)
        self._first_id = at_least(0, "first_id", first_id)
        #: The environments, in the order of their slots.
        self.envs: list[Environment] = []
        self._observations: list[Observation] = []
        # Slot, reward, truncated and metrics of each episode that the last step ended, in a row.
        self._carried: list[Any] = []
        self._roles: dict[int, dict[str, Roles]] = {}  # By the first slot of each block.
        self._finished = {}
        self._awaiting_seed: set[int] = set()
        self._filter: ObsSpace | None = None
        self._spaces_differ = False
        self._build(num_envs)
        try:
            first = self.envs[0]
            spaces = first.obs_space(), first.action_space()
            self._players = players_of(first)
            super().__init__(*spaces, num_envs, autoreset, strict, first_id, self._players or 1)
            self._compare_spaces(1)
        except BaseException:
            _close_all(self.envs)
            raise

    @property
    def last_obs(self) -> list[Observation]:
        """The observation behind each slot of the last batch, as its environment returned it.

        After an automatic reset it carries the last step's reward, ``done`` and metrics.
        """
        shown = list(self._observations)
        for slot, reward, truncated, metrics in zip(*[iter(self._carried)] * 4):
            results = {"reward": reward, "truncated": truncated, "metrics": metrics or {}}
            shown[slot] = replaced(shown[slot], done=True, **results)
        return shown

    def _build(self, num_envs: int) -> None:
        with ExitStack() as on_failure:
            built = []
            for slot in range(len(self.envs), num_envs):
                env = build_seeded(self._create_env, self._seed_of(slot))
                if not hasattr(env, "act"):
                    raise InvalidArgument(f"create_env must build an environment, got {env!r}")
                on_failure.callback(env.close)
                if (seed := self._seed_of(slot)) is not None:
                    reseed_env(env, seed)
                built.append(env)
            on_failure.pop_all()
        self.envs += built

    def _seed_of(self, slot: int) -> int | None:
        return None if self._seed is None else derive_seed(self._seed, self._first_id + slot)

    def _compare_spaces(self, first_slot: int) -> None:
        for slot, env in enumerate(self.envs[first_slot:], first_slot):
            if players_of(env) != self._players:
                raise InvalidArgument(
                    f"env {self._first_id + slot} has {players_of(env) or 1} players, but the "
                    f"first has {self.num_players}"
                )
            self._spaces_differ |= layout_of(env.obs_space()) != self._full_layout
            if env.action_space() != self._actions:
                warnings.warn(
                    f"env {self._first_id + slot} has the actions {env.action_space()}, but gets "
                    f"those of the first environment: {self._actions}",
                    RuntimeWarning,
                    stacklevel=3,
                )

    def _set_filter(self, wanted: ObsSpace | None, resetting: bool) -> None:
        if not resetting and self._finished and self._passed_filter is not None:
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
            obs_filter = ObsFilter(space, self._actions, wanted)
        self._batcher = Batcher(space, self._actions, obs_filter, thorough=validate)
        self._games, self._passed_filter = games, passed_filter

    def _reset(self) -> VecObs:
        self._prepare(self._filter)  # The caller may have replaced some of `envs`.
        self._observations = [Observation.empty()] * len(self)
        return super()._reset()

    def _restart(self, slots: list[int], reseed: bool) -> None:
        games, obs_filter = self._games, self._passed_filter
        shown, players = self._shown_by_game(), self.num_players
        places = slots if players == 1 else [slot // players for slot in slots[::players]]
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
        actions = decode_actions(self._actions, values, self._roles[start], stop - start)
        if not start:
            self._carried = []
        if self._players is None:
            turns: Iterator[_Turn] = zip(block, self._games[start:stop], actions)
            if self._finished:
                turns = (turn for turn in turns if turn[0] not in self._finished)
        else:
            turns = self._turns_of_teams(block, actions)
        self._act_all(turns)
        return self._batcher.outcome(self._observations[start:stop], self._ids_of(block))

    def _turns_of_teams(self, block: range, actions: Iterator[Any]) -> Iterator[_Turn]:
        players = self.num_players
        for first, team in zip(block[::players], zip(*[actions] * players)):
            if not all(slot in self._finished for slot in range(first, first + players)):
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
        return _Seats(self._observations, self._players, self._finished, self._retire)

    def _blame(self, place: int, error: Exception) -> None:
        env_id = self._first_id + place
        if type(error) is InvalidObservation:
            raise in_env(env_id, error).with_traceback(error.__traceback__) from None
        vars(error)["_entity_gym_env_id"] = env_id  # For a worker to report.
        if hasattr(error, "add_note"):
            error.add_note(f"raised by env {env_id}")

    def _ids_of(self, slots: Iterable[int]) -> Iterable[int]:
        """Lazy, since only an error message needs them."""
        return map((self._first_id * self.num_players).__add__, slots)

    def _outcome(self, slots: list[int]) -> Outcome:
        observations = list(map(self._observations.__getitem__, slots))
        return self._batcher.outcome(observations, self._ids_of(slots))

    def _scene(self, block: range) -> Scene:
        observations = self._observations[block.start : block.stop]
        scene, self._roles[block.start] = self._batcher.scene(observations, self._ids_of(block))
        return scene

    def _final_scene(self, slots: list[int]) -> Scene:
        last = list(map(self._observations.__getitem__, slots))
        if self.autoreset:
            for slot, obs in zip(slots, last):
                self._carried += slot, obs.reward, obs.truncated, obs.metrics or None
        return self._batcher.scene(last, self._ids_of(slots), final=True)[0]

    def _retire(self, slots: list[int]) -> None:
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
        self._roles.clear()
        _close_all(dropped)
        self._compare_spaces(before)
        self._prepare(self._filter)

    def _reseed(self, seed: int) -> None:
        self._seed = seed
        self._awaiting_seed = set(range(len(self.envs)))

    def _render(self, options: Mapping[str, Any]) -> NDArray[np.uint8]:
        images = np.stack([env.render(**options) for env in self.envs])
        return images.repeat(self.num_players, axis=0)

    def _close(self) -> None:
        _close_all(self.envs)


class _Seats(NamedTuple):
    """Spreads what a multi-agent game returns over the slots of its players."""

    observations: list[Observation]
    players: int
    out: Container[int]
    retire: Callable[[list[int]], None]

    def __setitem__(self, place: int, shown: Any) -> None:
        for player, obs in enumerate(one_per_player(shown, self.players)):
            slot = place * self.players + player
            self.observations[slot] = obs
            if slot in self.out:
                if not obs.done:
                    raise InvalidObservation(f"player {player} was done, and now has done=False")
                self.retire([slot])


def _close_all(envs: list[Environment]) -> None:
    """Close every environment, even if some raise."""
    with ExitStack() as stack:
        for env in reversed(envs):
            stack.callback(env.close)


def action_index_to_actions(
    obs_space: ObsSpace,
    action_spaces: Mapping[ActionName, ActionSpace],
    actions: VecActions,
    last_obs: Observation,
    index: int = 0,
    probs: Mapping[ActionName, NDArray[np.float32]] | None = None,
) -> dict[ActionName, Action]:
    """Decode one environment's part of a batch of actions.

    :param last_obs: The observation that the actions answer.
    :param index: The environment's slot in ``actions``.
    :param probs: This environment's probabilities, to attach to the actions.
    """
    env_ids = np.array([index], np.int64)
    scene, roles = Batcher(obs_space, action_spaces).scene([last_obs], env_ids)
    for name, buffer in actions.items():
        if not 0 <= index < buffer.size0():
            raise InvalidAction(f'action "{name}" has {buffer.size0()} sequences; no index {index}')
    values = ActionChecker(action_spaces).check(
        {name: buffer[index] for name, buffer in actions.items()},
        requests_of(scene.action_masks, strict=False),
        env_ids,
    )
    [decoded] = decode_actions(action_spaces, values, roles, 1)
    for name, action in decoded.items():
        if probs is not None and name in probs and hasattr(action, "probs"):
            is_global = not hasattr(action, "actors")
            action.probs = probs[name].reshape(-1) if is_global else probs[name]
    return decoded
