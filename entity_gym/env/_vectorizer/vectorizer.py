"""The calls of every built-in vectorizer: each checks its arguments and asks the backend."""

from collections.abc import Callable
from copy import copy, deepcopy
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from entity_gym._util import at_least
from entity_gym.env._observation import filter_of
from entity_gym.env._seeding import checked_seed
from entity_gym.env._spaces import ActionSpace, ObsSpace, layout_of
from entity_gym.env._vec_obs import (
    ActionChecker,
    Request,
    VecActions,
    VecObs,
    chosen_slots,
    requests_of,
)
from entity_gym.env._vectorizer.backend import Backend
from entity_gym.env._vectorizer.call_order import CLOSED, INTERRUPTED, SENT, CallOrder
from entity_gym.env.vec_env import VecEnv, require_all_slots
from entity_gym.ragged._internal import Array

B = TypeVar("B", bound=Backend)


class Vectorizer(VecEnv, Generic[B]):
    """A `VecEnv` over a `Backend`.

    Users subclass `BatchEnv`, and may give their attributes any private name. So this class keeps
    all its state under one name that starts with `_entity_gym`, and has no other private member.

    :param order: For a backend that changes it too.
    """

    def __init__(
        self, backend: B, autoreset: bool, strict: bool, order: CallOrder | None = None
    ) -> None:
        self.autoreset = autoreset
        self.num_players = backend.num_players
        self._entity_gym = Controller(backend, strict, order or CallOrder(type(self).__name__))

    def obs_space(self) -> ObsSpace:
        return self._entity_gym.public_spaces.obs

    def action_space(self) -> dict[str, ActionSpace]:
        return self._entity_gym.public_spaces.actions

    def __len__(self) -> int:
        return len(self._entity_gym.backend.env_ids)

    def reset(self, obs_space: ObsSpace | None = None) -> VecObs:
        control, backend = self._entity_gym, self._entity_gym.backend
        control.order.require_open("reset")
        backend.apply_edits(resetting=True)
        control.use_filter(backend.spaces.obs if obs_space is None else obs_space, resetting=True)
        return control.run(backend.reset)

    def act(self, actions: VecActions, obs_space: ObsSpace | None = None) -> VecObs:
        control, backend = self._entity_gym, self._entity_gym.backend
        control.require_ready("act")
        values = control.checker.check(actions, control.requests, backend.env_ids)
        if obs_space is not None and not control.is_in_force(obs_space):
            control.use_filter(obs_space, resetting=False)
        return control.run(backend.step, values, control.requests, self.autoreset)

    def send(self, actions: VecActions, env_ids: ArrayLike | None = None) -> None:
        control = self._entity_gym
        control.require_ready("send")
        require_all_slots(self, env_ids)
        control.sent = control.checker.check(actions, control.requests, control.backend.env_ids)
        control.order.blocked = SENT

    def recv(self) -> VecObs:
        control = self._entity_gym
        control.order.require_open("recv")
        if control.order.blocked != SENT:
            raise control.order.refusal("recv", "nothing was sent; call send first")
        return control.run(control.backend.step, control.sent, control.requests, self.autoreset)

    def reset_where(self, indices_or_mask: ArrayLike) -> VecObs:
        control = self._entity_gym
        control.require_ready("reset_where")
        slots = chosen_slots(indices_or_mask, len(self), self.num_players)
        return control.run(control.backend.reset_where, slots)

    def resize(self, num_envs: int) -> VecObs:
        control = self._entity_gym
        control.require_ready("resize")
        return control.run(control.backend.resize, at_least(1, "num_envs", num_envs))

    def reseed(self, seed: int) -> None:
        self._entity_gym.order.require_open("reseed")
        self._entity_gym.backend.reseed(checked_seed(seed))

    def render(self, **kwargs: Any) -> NDArray[np.uint8]:
        self._entity_gym.order.require_open("render")
        return self._entity_gym.backend.render(kwargs)

    def close(self) -> None:
        control = self._entity_gym
        if control.order.blocked != CLOSED:
            control.order.blocked = CLOSED
            control.backend.close()

    def _entity_gym_filter(self) -> ObsSpace:
        return deepcopy(self._entity_gym.filter.space)


class Controller(Generic[B]):
    """What a vectorizer remembers from one call to the next."""

    def __init__(self, backend: B, strict: bool, order: CallOrder) -> None:
        self.backend, self.strict, self.order = backend, strict, order
        #: Those that the caller gets, and may edit.
        self.public_spaces = deepcopy(backend.spaces)
        self.filter = filter_of(backend.spaces.obs, backend.spaces.obs)
        self.checker = ActionChecker(backend.spaces.actions)
        #: What the last batch asks for.
        self.requests: dict[str, Request] = {}
        #: The checked values of `send`, until `recv`.
        self.sent: dict[str, Array] = {}

    def copy_for(self, backend: B) -> "Controller[B]":
        """For a shallow copy of the vectorizer."""
        twin = copy(self)
        twin.backend, twin.order = backend, copy(self.order)
        return twin

    def require_ready(self, method: str) -> None:
        if self.order.blocked:
            raise self.order.refusal(method)
        if self.backend.apply_edits(resetting=False):
            self.run(self.backend.reset_where, np.zeros(0, np.int64))  # It renews the requests.

    def is_in_force(self, wanted: ObsSpace) -> bool:
        try:
            return layout_of(wanted) == self.filter.layout
        except AttributeError:  # It is not a space, which `filter_of` will explain.
            return False

    def use_filter(self, wanted: ObsSpace, resetting: bool) -> None:
        if not self.is_in_force(wanted):
            new = filter_of(wanted, self.backend.spaces.obs)
            self.backend.set_filter(new, resetting)
            self.filter = new
        elif resetting:
            self.backend.set_filter(self.filter, resetting)

    def run(self, work: Callable[..., VecObs], *arguments: Any) -> VecObs:
        """Make a call that moves the games. If it raises, only `reset` can follow."""
        self.order.blocked = INTERRUPTED
        batch = work(*arguments)
        self.requests = requests_of(batch.action_masks, self.strict)
        self.order.blocked = None
        return batch
