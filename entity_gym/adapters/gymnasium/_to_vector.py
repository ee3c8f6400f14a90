"""A vectorizer as a `gymnasium.vector.VectorEnv`."""

from __future__ import annotations

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from entity_gym.adapters._gym_spaces import FixedView
from entity_gym.adapters._rendering import checked_render_mode, render_metadata
from entity_gym.adapters.padding import MaxEntities, PaddedBatch
from entity_gym.env import VecEnv, VecObs
from entity_gym.env._internal import EpisodeTracker, chosen_slots
from entity_gym.errors import InvalidArgument, InvalidState
from entity_gym.ragged._internal import Array, Bools

_Observations = dict[str, Array]
_Infos = dict[str, Any]


def to_gymnasium_vector(
    vec: VecEnv,
    max_entities: MaxEntities,
    *,
    autoreset_mode: AutoresetMode | str | None = None,
    render_mode: str | None = None,
    **padding: Any,
) -> VectorEnv[_Observations, Any, Array]:
    """Wrap a vectorizer as a ``gymnasium.vector.VectorEnv``. Closing the wrapper closes ``vec``.

    :param autoreset_mode: By default same-step, or next-step if ``vec`` has ``autoreset=False``.
        Every mode but same-step needs ``autoreset=False``.
    :param render_mode: ``"rgb_array"`` or ``None``.
    :param padding: The keywords of :class:`~entity_gym.adapters.padding.Padding`.
    """
    if not isinstance(vec, VecEnv):
        raise InvalidArgument(f"to_gymnasium_vector takes a VecEnv, got {type(vec).__name__}")
    if vec.num_players > 1:
        raise InvalidArgument(
            "Gymnasium has no step for a player who waits for others; use to_pettingzoo or to_sb3 "
            "for a multi-agent game"
        )
    view = FixedView(vec, max_entities, padding)
    return _GymnasiumVectorEnv(vec, view, _checked_mode(autoreset_mode, vec), render_mode)


def _checked_mode(wanted: AutoresetMode | str | None, vec: VecEnv) -> AutoresetMode:
    if wanted is None:
        return AutoresetMode.SAME_STEP if vec.autoreset else AutoresetMode.NEXT_STEP
    try:
        mode = AutoresetMode(wanted)
    except ValueError:
        modes = [mode.value for mode in AutoresetMode]
        raise InvalidArgument(f"autoreset_mode must be one of {modes}, got {wanted!r}") from None
    if vec.autoreset and mode is not AutoresetMode.SAME_STEP:
        raise InvalidArgument(
            f'the mode "{mode.value}" needs a vectorizer that was made with autoreset=False'
        )
    return mode


class _GymnasiumVectorEnv(VectorEnv[_Observations, Any, Array]):
    def __init__(
        self, vec: VecEnv, view: FixedView, mode: AutoresetMode, render_mode: str | None
    ) -> None:
        self._vec, self._view, self._mode = vec, view, mode
        self._space = vec.obs_space()
        self.metadata = {**render_metadata(), "autoreset_mode": mode}
        self.render_mode = checked_render_mode(render_mode)
        self.num_envs = len(vec)
        self.single_observation_space = view.observation_space
        self.single_action_space = view.action_space
        self.observation_space = batch_space(view.observation_space, len(vec))
        self.action_space = batch_space(view.action_space, len(vec))
        self._awaiting_actions: PaddedBatch | None = None
        self._episodes = EpisodeTracker(len(vec), players=1)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[_Observations, _Infos]:
        if seed is not None:
            self._vec.reseed(seed)
            self._view.grids.forget_first_batch()
        super().reset(seed=seed)
        if options is not None and "reset_mask" in options:
            batch = self._restart(options["reset_mask"])
        else:
            batch = self._view.grids.reset(self._vec, self._space)
            self._episodes.restart()
        return self._show(batch), {}

    def step(self, actions: Any) -> tuple[_Observations, Array, Bools, Bools, _Infos]:
        if self._awaiting_actions is None:
            raise InvalidState("cannot step: call reset first")
        waiting = self._episodes.waiting.copy()
        if self._mode is AutoresetMode.DISABLED and waiting.any():
            raise InvalidState(
                f"cannot step: the episodes of slots {waiting.nonzero()[0].tolist()} have "
                'ended; call reset(options={"reset_mask": mask})'
            )
        ragged = self._awaiting_actions.unpad(self._view.by_name(actions))
        result = batch = self._vec.act(ragged, self._space)
        self._awaiting_actions = None
        ended = self._episodes.step(result, self._vec.autoreset).ended
        if self._mode is AutoresetMode.SAME_STEP:
            if not self._vec.autoreset and ended.any():
                batch = self._restart(ended)
            observations, infos = self._show(batch), self._final_infos(result.final, ended)
        else:
            if waiting.any():
                batch = self._restart(waiting)
            observations, infos = self._show(batch), {}
            if result.final is not None:
                # A value function expects actors, which `final` has and a finished slot lacks.
                for key, rows in self._view.observations(self._view.pad(result.final)).items():
                    observations[key][ended] = rows
        truncated = ended & result.truncated
        return observations, result.reward.astype(np.float64), ended & ~truncated, truncated, infos

    def render(self) -> Any:
        return None if self.render_mode is None else tuple(self._vec.render())

    def close_extras(self, **kwargs: Any) -> None:
        self._vec.close()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "_episodes" not in state:  # An old pickle holds only the tracker's flags.
            self._episodes = EpisodeTracker(self.num_envs, players=1)
            self._episodes.waiting = vars(self).pop("_finished")

    def _restart(self, slots: Bools) -> VecObs:
        batch = self._vec.reset_where(slots)
        self._view.grids.forget_first_batch()
        self._episodes.restart(chosen_slots(slots, self.num_envs))
        return batch

    def _show(self, batch: VecObs) -> _Observations:
        self._awaiting_actions = None  # If padding fails, the last batch must not be answered.
        self._awaiting_actions = self._view.pad(batch)
        return self._view.observations(self._awaiting_actions)

    def _final_infos(self, final: VecObs | None, ended: Bools) -> _Infos:
        if final is None:
            return {}
        last = np.full(self.num_envs, None, object)
        last[ended] = self._view.each_observation(self._view.pad(final))
        return {
            "final_obs": last,
            "_final_obs": ended,
            "final_info": {},
            "_final_info": ended.copy(),
        }
