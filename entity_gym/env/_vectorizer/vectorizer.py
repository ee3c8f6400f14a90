"""What all built-in vectorizers share: the order of calls, and the checks of arguments."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from entity_gym._util import at_least
from entity_gym.env._observation import check_spaces
from entity_gym.env._seeding import checked_seed
from entity_gym.env._spaces import ActionSpace, ObsSpace, layout_of
from entity_gym.env._vec_obs import ActionChecker, VecActions, VecObs, chosen_slots
from entity_gym.env._vectorizer.collector import call_without_collector
from entity_gym.env.vec_env import VecEnv
from entity_gym.errors import InvalidState
from entity_gym.ragged._internal import Ints

# Why a vectorizer cannot step now.
NOT_RESET = "call reset first"
INTERRUPTED = "the last call failed or was interrupted while environments were running; call reset"
SENT = "actions were sent; call recv first"
CLOSED = "it is closed"

# Fewer than these leave too little behind to wake the cycle collector.
_MANY_ENVIRONMENTS = 32


class Vectorizer(VecEnv):
    """Checks each call and its arguments, and leaves the work to the methods at the end.

    While environments run, the state is INTERRUPTED. So whatever stops a step halfway, the caller
    cannot answer an outdated batch.
    """

    def __init__(
        self,
        obs_space: ObsSpace,
        action_space: dict[str, ActionSpace],
        num_envs: int,
        autoreset: bool,
        strict: bool,
        first_id: int = 0,
        players: int = 1,
    ) -> None:
        check_spaces(obs_space, action_space)
        self.autoreset = autoreset
        self.num_players = players
        self._strict = strict
        self._obs_space, self._action_space = obs_space, action_space
        # Callers edit the spaces that they are handed, for one to make a filter.
        self._full_space, self._own_actions = deepcopy(obs_space), deepcopy(dict(action_space))
        self._wanted = self._full_space
        self._full_layout = layout_of(obs_space)
        self._filter_layout: list[list[str]] | None = None
        self._action_checker = ActionChecker(self._own_actions)
        self._first_id = first_id
        self._set_length(num_envs)
        self._blocked: str | None = NOT_RESET

    def obs_space(self) -> ObsSpace:
        return self._obs_space

    def action_space(self) -> dict[str, ActionSpace]:
        return self._action_space

    def __len__(self) -> int:
        return len(self._env_ids)

    def reset(self, obs_space: ObsSpace | None = None) -> VecObs:
        self._require_open("reset")
        self._catch_up(resetting=True)
        self._use_filter(self._full_space if obs_space is None else obs_space, resetting=True)
        return self._run(self._reset_all)

    @abstractmethod
    def act(self, actions: VecActions, obs_space: ObsSpace | None = None) -> VecObs: ...

    def reset_where(self, indices_or_mask: ArrayLike) -> VecObs:
        self._require_ready("reset_where")
        slots = chosen_slots(indices_or_mask, len(self), self.num_players)
        return self._run(self._reset_where, slots)

    def resize(self, num_envs: int) -> VecObs:
        self._require_ready("resize")
        num_envs = at_least(1, "num_envs", num_envs)
        return self._run(self._resize, num_envs)

    def reseed(self, seed: int) -> None:
        self._require_open("reseed")
        self._reseed(checked_seed(seed))

    def render(self, **kwargs: Any) -> NDArray[np.uint8]:
        self._require_open("render")
        return self._render(kwargs)

    def close(self) -> None:
        if self._blocked != CLOSED:
            self._blocked = CLOSED
            self._close()

    def _cannot(self, method: str, reason: str | None = None) -> InvalidState:
        return InvalidState(f"{type(self).__name__} cannot {method}: {reason or self._blocked}")

    def _require_open(self, method: str) -> None:
        if self._blocked == CLOSED:
            raise self._cannot(method)

    def _require_ready(self, method: str) -> None:
        if self._blocked:
            raise self._cannot(method)
        self._catch_up(resetting=False)

    def _catch_up(self, resetting: bool) -> None:
        """Take in what the caller has changed in public attributes since the last call."""

    def _use_filter(self, wanted: ObsSpace, resetting: bool) -> None:
        try:
            layout = layout_of(wanted)
        except AttributeError:
            check_spaces(wanted, {})
            raise
        if layout != self._filter_layout:
            check_spaces(wanted, {})
            self._set_filter(None if layout == self._full_layout else deepcopy(wanted), resetting)
            self._filter_layout, self._wanted = layout, deepcopy(wanted)

    def _filter_in_force(self) -> ObsSpace:
        return deepcopy(self._wanted)

    def _set_length(self, num_envs: int) -> None:
        first, players = self._first_id, self.num_players
        self._env_ids = np.arange(first * players, (first + num_envs) * players, dtype=np.int64)

    def _run(self, work: Callable[..., VecObs], *arguments: Any) -> VecObs:
        self._blocked = INTERRUPTED
        many = len(self._env_ids) >= _MANY_ENVIRONMENTS
        batch = call_without_collector(work, *arguments) if many else work(*arguments)
        self._note(batch)
        self._blocked = None
        return batch

    def _note(self, batch: VecObs) -> None:
        """Called with each whole batch before the caller gets it."""

    @abstractmethod
    def _set_filter(self, wanted: ObsSpace | None, resetting: bool) -> None:
        """Filter the batches from now on, or raise and change nothing. None keeps everything."""

    @abstractmethod
    def _reset_all(self) -> VecObs: ...

    @abstractmethod
    def _reset_where(self, slots: Ints) -> VecObs: ...

    @abstractmethod
    def _resize(self, num_envs: int) -> VecObs: ...

    @abstractmethod
    def _reseed(self, seed: int) -> None: ...

    @abstractmethod
    def _render(self, options: Mapping[str, Any]) -> NDArray[np.uint8]: ...

    @abstractmethod
    def _close(self) -> None: ...
