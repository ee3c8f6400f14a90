"""One environment as a `gymnasium.Env`."""

from typing import Any

import gymnasium

from entity_gym.adapters._gym_spaces import FixedView, View
from entity_gym.adapters._rendering import checked_render_mode, render_metadata
from entity_gym.adapters.gymnasium._sequence_spaces import SequenceView
from entity_gym.adapters.padding import MaxEntities, PaddedBatch
from entity_gym.env import Environment, EnvList, VecEnv, VecObs
from entity_gym.env._internal import players_of
from entity_gym.errors import InvalidArgument, InvalidState

_Observation = dict[str, Any]


def to_gymnasium(
    env: Environment,
    max_entities: MaxEntities | None = None,
    *,
    render_mode: str | None = None,
    **padding: Any,
) -> gymnasium.Env[_Observation, Any]:
    """Wrap an environment as a ``gymnasium.Env``. Closing the wrapper closes ``env``.

    ``info["action_mask"]`` is a mask for ``action_space.sample``.

    :param max_entities: The number of places of each type. Without it the spaces are ``Sequence``.
    :param render_mode: ``"rgb_array"`` or ``None``.
    :param padding: The keywords of :class:`~entity_gym.adapters.padding.Padding`.
    """
    if not isinstance(env, Environment) or players_of(env) is not None:
        raise InvalidArgument(
            f"to_gymnasium takes a one-player Environment, got {type(env).__name__}; "
            "to_gymnasium_vector takes a VecEnv, and to_pettingzoo a MultiAgentEnvironment"
        )
    vec = EnvList(lambda: env, 1, autoreset=False)
    if max_entities is None:
        return _GymnasiumEnv(env, vec, SequenceView(vec, padding), render_mode)
    return _GymnasiumEnv(env, vec, FixedView(vec, max_entities, padding), render_mode)


class _GymnasiumEnv(gymnasium.Env[_Observation, Any]):
    def __init__(self, env: Environment, vec: VecEnv, view: View, render_mode: str | None) -> None:
        self.metadata, self.render_mode = render_metadata(), checked_render_mode(render_mode)
        self.observation_space, self.action_space = view.observation_space, view.action_space
        self._env, self._vec, self._view = env, vec, view
        self._awaiting_action: PaddedBatch | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[_Observation, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self._env.reseed(seed)
            self._view.grids.forget_first_batch()
        self._awaiting_action = None
        return self._show(self._view.grids.reset(self._vec))

    def step(self, action: Any) -> tuple[_Observation, float, bool, bool, dict[str, Any]]:
        if (padded := self._awaiting_action) is None:
            raise InvalidState("cannot step: no episode is running; call reset")
        batch = self._vec.act(padded.unpad(self._view.batched(action, padded)))
        self._awaiting_action = None
        observation, info = self._show(batch)
        done, truncated = bool(batch.done[0]), bool(batch.truncated[0])
        return observation, float(batch.reward[0]), done and not truncated, truncated, info

    def render(self) -> Any:
        return None if self.render_mode is None else self._env.render()

    def close(self) -> None:
        self._vec.close()

    def _show(self, batch: VecObs) -> tuple[_Observation, dict[str, Any]]:
        padded = self._view.pad(batch if batch.final is None else batch.final)
        if batch.final is None:
            self._awaiting_action = padded
        info = {"action_mask": self._view.sample_mask(padded, 0)}
        if batch.metrics:
            info["metrics"] = {name: metric.sum for name, metric in batch.metrics.items()}
        return self._view.observation(padded, 0), info
