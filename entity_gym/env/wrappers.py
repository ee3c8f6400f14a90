"""Base classes for wrappers, and a time limit."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from entity_gym._util import at_least
from entity_gym.env._observation import for_each_player, replaced
from entity_gym.env._overriding import is_ours, overrides
from entity_gym.env._seeding import (
    checked_seed,
    derive_seed,
    give_seed,
    redraw_unchosen_seed,
    reseed_streams,
)
from entity_gym.env._vec_obs import chosen_slots
from entity_gym.env.environment import (
    Action,
    ActionName,
    ActionSpace,
    Environment,
    MultiAgentEnvironment,
    Observation,
    ObsSpace,
)
from entity_gym.env.vec_env import VecActions, VecEnv, VecObs
from entity_gym.errors import InvalidArgument
from entity_gym.ragged._internal import Ints

__all__ = ["EnvWrapper", "TimeLimit", "VecEnvWrapper"]


def filters_itself(env: Any) -> bool:
    return not isinstance(env, Environment) or env._filters_itself()


def reseed_env(env: Any, seed: int | None) -> None:
    """With no seed, only make sure that the stream is not that of another environment."""
    if seed is None:
        parts = [env]
        for part in parts:
            redraw_unchosen_seed(part)
            held = [
                each
                for each in getattr(part, "__dict__", {}).values()
                if isinstance(each, Environment)
            ]
            parts += [each for each in held if not any(each is seen for seen in parts)]
    elif hasattr(env, "reseed"):
        give_seed(env.reseed, seed)


def innermost(env: Environment) -> Environment:
    while isinstance(env, EnvWrapper):
        env = env.env
    return env


def name_of(env: Environment) -> str:
    """For messages. An adapter gives the name of the game that it holds."""
    game = innermost(env)
    return getattr(game, "_entity_gym_name", type(game).__name__)


def players_of(env: Any) -> int | None:
    """None for an environment that returns one observation, not a list of them."""
    game = innermost(env)
    if not isinstance(game, MultiAgentEnvironment):
        return None
    return at_least(1, f"{type(game).__name__}.num_players", getattr(game, "num_players", None))


class EnvWrapper(Environment):
    """Passes every call on to ``env``. Override what should differ.

    Filters apply to what the wrapper's :meth:`reset` and :meth:`act` return. If it overrides
    neither, nor its observation space, they go to the ``_filter`` methods of ``env``.
    """

    def __init__(self, env: Environment) -> None:
        #: The wrapped environment.
        self.env = env

    def obs_space(self) -> ObsSpace:
        return self.env.obs_space()

    def action_space(self) -> dict[ActionName, ActionSpace]:
        return self.env.action_space()

    def reset(self) -> Observation:
        return self._after_reset(self.env.reset(), None)

    def act(self, actions: Mapping[ActionName, Action]) -> Observation:
        return self._after_act(self.env.act(actions), None)

    def reset_filter(self, obs_filter: ObsSpace) -> Observation:
        if self._passes_filters_on():
            return self._after_reset(self.env.reset_filter(obs_filter), obs_filter)
        return super().reset_filter(obs_filter)

    def act_filter(self, actions: Mapping[ActionName, Action], obs_filter: ObsSpace) -> Observation:
        if self._passes_filters_on():
            return self._after_act(self.env.act_filter(actions, obs_filter), obs_filter)
        return super().act_filter(actions, obs_filter)

    def reseed(self, seed: int) -> None:
        # A stream of its own, or the wrapper would draw the same numbers as the game.
        reseed_streams(self, derive_seed(checked_seed(seed), f"wrapper {self._depth()}"))
        reseed_env(self.env, seed)

    def render(self, **kwargs: Any) -> NDArray[np.uint8]:
        return self.env.render(**kwargs)

    def close(self) -> None:
        self.env.close()

    def _depth(self) -> int:
        return 1 + (self.env._depth() if isinstance(self.env, EnvWrapper) else 0)

    def _after_reset(self, obs: Observation, obs_filter: ObsSpace | None) -> Observation:
        return obs

    def _after_act(self, obs: Observation, obs_filter: ObsSpace | None) -> Observation:
        return obs

    def _passes_filters_on(self) -> bool:
        changes = overrides(self, EnvWrapper, "reset", "act", "obs_space")
        return not changes and filters_itself(self.env)

    def _filters_itself(self) -> bool:
        overridden = overrides(self, EnvWrapper, "reset_filter", "act_filter")
        return overridden or self._passes_filters_on()


class TimeLimit(EnvWrapper):
    """Ends each episode after ``max_steps`` steps, as ``truncated``."""

    def __init__(self, env: Environment, max_steps: int) -> None:
        super().__init__(env)
        self.max_steps = at_least(1, "max_steps", max_steps)
        self._steps = 0

    def _after_reset(self, obs: Observation, obs_filter: ObsSpace | None) -> Observation:
        self._steps = 0
        return obs

    def _after_act(self, obs: Observation, obs_filter: ObsSpace | None) -> Observation:
        self._steps += 1
        return obs if self._steps < self.max_steps else for_each_player(_cut_off, obs)


def _cut_off(obs: Observation) -> Observation:
    return obs if obs.done else replaced(obs, done=True, truncated=True)


class VecEnvWrapper(VecEnv):
    """Passes every call on to ``env``. Override :meth:`after_reset` and :meth:`after_step`.

    Those two see every batch, whichever method it comes from. A subclass that overrides
    :meth:`act` instead still has it called by ``send`` and ``recv``.
    """

    _filter: ObsSpace | None = None

    def __init__(self, env: VecEnv) -> None:
        #: The wrapped vectorizer.
        self.env = env

    @property
    def autoreset(self) -> bool:  # type: ignore[override]
        return getattr(self.env, "autoreset", True)

    @property
    def num_players(self) -> int:  # type: ignore[override]
        return getattr(self.env, "num_players", 1)

    def after_reset(self, batch: VecObs, slots: Ints) -> VecObs:
        """Called with the whole batch when ``slots`` start anew without a step.

        That is after ``reset``, ``reset_where`` and ``resize``, which may change the batch's size.
        """
        return batch

    def after_step(self, batch: VecObs, slots: Ints) -> VecObs:
        """Called with the result of a step; ``slots`` says whose results the batch holds."""
        return batch

    def obs_space(self) -> ObsSpace:
        return self.env.obs_space()

    def action_space(self) -> dict[ActionName, ActionSpace]:
        return self.env.action_space()

    def reset(self, obs_config: ObsSpace | None = None) -> VecObs:
        # Vectorizers written for 0.1.10 need a filter in every call.
        needs_one = obs_config is None and not is_ours(self.env.reset)
        batch = self.env.reset(self.env.obs_space() if needs_one else obs_config)
        self._filter, self._sent_actions = obs_config, None
        return self.after_reset(batch, np.arange(len(self.env)))

    def act(self, actions: VecActions, obs_filter: ObsSpace | None = None) -> VecObs:
        batch = self.env.act(actions, self._filter_to_pass() if obs_filter is None else obs_filter)
        if obs_filter is not None:
            self._filter = obs_filter
        return self.after_step(batch, np.arange(len(batch.done)))

    def send(self, actions: VecActions, env_ids: ArrayLike | None = None) -> None:
        if self._splits_steps_itself():
            super().send(actions, env_ids)
        else:
            self.env.send(actions, env_ids)

    def recv(self, **options: Any) -> VecObs:
        """Keywords, such as ``min_workers``, go to the wrapped vectorizer."""
        if not self._splits_steps_itself():
            batch = self.env.recv(**options)
            return self.after_step(batch, batch.env_ids)
        if options:
            raise InvalidArgument(
                f"{type(self).__name__} steps all its environments together, so recv takes no "
                f"{', '.join(options)}"
            )
        return super().recv()

    def reset_where(self, indices_or_mask: ArrayLike) -> VecObs:
        slots = chosen_slots(indices_or_mask, len(self.env), self.num_players)
        return self._after_partial_reset(self.env.reset_where(slots), slots)

    def resize(self, num_envs: int) -> VecObs:
        before = len(self.env)
        batch = self.env.resize(num_envs)
        return self._after_partial_reset(batch, np.arange(before, len(self.env)))

    def reseed(self, seed: int) -> None:
        give_seed(self.env.reseed, seed)

    def render(self, **kwargs: Any) -> NDArray[np.uint8]:
        return self.env.render(**kwargs)

    def close(self) -> None:
        self.env.close()

    def __len__(self) -> int:
        return len(self.env)

    def _after_partial_reset(self, batch: VecObs, slots: Ints) -> VecObs:
        if batch.final is not None:  # A worker was restarted, so its slots start anew too.
            games = np.isin(
                batch.env_ids // self.num_players, batch.final.env_ids // self.num_players
            )
            slots = np.union1d(slots, np.flatnonzero(games))
        return self.after_reset(batch, slots)

    def _entity_gym_filter(self) -> ObsSpace:
        if self._filter is not None:
            return self._filter
        return (
            self.env._entity_gym_filter() if isinstance(self.env, VecEnv) else self.env.obs_space()
        )

    def _filter_to_pass(self) -> ObsSpace | None:
        return None if is_ours(self.env.act) else self._entity_gym_filter()

    def _splits_steps_itself(self) -> bool:
        """Whether passing `send` on would skip an `act` or lose the filter."""
        inner_send = getattr(type(self.env), "send", VecEnv.send)
        return type(self).act is not VecEnvWrapper.act or inner_send is VecEnv.send
