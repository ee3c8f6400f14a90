"""A vectorizer as a `VecEnv` of Stable-Baselines3."""

from collections.abc import Mapping, Sequence
from time import perf_counter
from typing import Any

import numpy as np
from stable_baselines3.common import vec_env
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from entity_gym.adapters._gym_spaces import FixedView
from entity_gym.adapters._rendering import checked_render_mode
from entity_gym.adapters.padding import MaxEntities, PaddedBatch
from entity_gym.adapters.sb3._spaces import FlatActions, entity_space
from entity_gym.env import EnvWrapper, VecEnv, VecEnvWrapper, VecObs
from entity_gym.env._internal import EpisodeTracker, Progress
from entity_gym.errors import InvalidArgument, InvalidState
from entity_gym.ragged._internal import Array, Bools


def to_sb3(
    vec: VecEnv, max_entities: MaxEntities, *, render_mode: str | None = None, **padding: Any
) -> vec_env.VecEnv:
    """Wrap a vectorizer as a ``VecEnv`` of Stable-Baselines3. Closing the wrapper closes ``vec``.

    It reports episode statistics as ``Monitor`` does, and has ``action_masks`` for sb3-contrib.

    :param render_mode: ``"rgb_array"`` or ``None``.
    :param padding: The keywords of :class:`~entity_gym.adapters.padding.Padding`.
    """
    if not isinstance(vec, VecEnv):
        raise InvalidArgument(
            f"to_sb3 takes a VecEnv, such as one from make_vec, got {type(vec).__name__}"
        )
    if not vec.autoreset:
        raise InvalidArgument("Stable-Baselines3 needs a vectorizer with autoreset=True")
    return _Sb3VecEnv(vec, max_entities, checked_render_mode(render_mode), padding)


class _Sb3VecEnv(vec_env.VecEnv):
    def __init__(
        self,
        vec: VecEnv,
        max_entities: MaxEntities,
        render_mode: str | None,
        padding: Mapping[str, Any],
    ) -> None:
        self._vec, self._space, actions = vec, vec.obs_space(), vec.action_space()
        self._view = FixedView(vec, max_entities, padding, with_masks=False)
        self._flat = FlatActions(self._view.actions)
        self._awaiting_actions: PaddedBatch | None = None
        self._episodes = EpisodeTracker(len(vec), vec.num_players)
        self._start_time = perf_counter()
        self.render_mode = render_mode
        actor_types = padding.get("actor_types") or {}
        observation_space = entity_space(self._view, self._space, actions, actor_types)
        super().__init__(len(vec), observation_space, self._flat.space)

    def reset(self) -> dict[str, Array]:
        if self._seeds[0] is not None:
            self._vec.reseed(self._seeds[0])
            self._view.grids.forget_first_batch()
        self._reset_seeds()
        self._reset_options()
        self._episodes.restart()
        return self._show(self._view.grids.reset(self._vec, self._space))

    def step_async(self, actions: Array) -> None:
        self._vec.send(self._current("step").unpad(self._flat.split(actions, self.num_envs)))

    def step_wait(self) -> VecEnvStepReturn:
        batch = self._vec.recv()
        observations = self._show(batch)
        progress = self._episodes.step(batch, autoreset=True)
        infos: list[dict[str, Any]] = [{"TimeLimit.truncated": False} for _ in range(self.num_envs)]
        if progress.ended.any():
            self._report_endings(batch, progress, infos)
        return observations, batch.reward, batch.done, infos

    def action_masks(self) -> Bools:
        """The masks of all actions, joined in the order of the action space."""
        masks = self._current("give action masks").masks
        rows = [masks[name].reshape(self.num_envs, -1) for name in self._view.actions]
        return np.concatenate(rows, axis=1)

    def close(self) -> None:
        self._vec.close()

    def get_images(self) -> Sequence[Array]:
        return list(self._vec.render())

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        slots = self._get_indices(indices)
        if attr_name == "render_mode":
            return [self.render_mode for _ in slots]
        if attr_name == "action_masks" and self._has_masks():
            return [lambda slot=slot: self.action_masks()[slot] for slot in slots]
        return [getattr(self._owner(attr_name, slot), attr_name) for slot in slots]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        for owner in [self._owner(attr_name, slot) for slot in self._get_indices(indices)]:
            setattr(owner, attr_name, value)
        self._view.grids.forget_first_batch()

    def env_method(
        self,
        method_name: str,
        *method_args: Any,
        indices: VecEnvIndices = None,
        **method_kwargs: Any,
    ) -> list[Any]:
        if method_name == "action_masks" and self._has_masks():
            return list(self.action_masks()[list(self._get_indices(indices))])
        # The players of a game share one object, which must get the call only once.
        slots = list(self._get_indices(indices))
        games = [slot % self.num_envs // self._vec.num_players for slot in slots]
        methods = dict(zip(games, self.get_attr(method_name, slots), strict=True))
        self._view.grids.forget_first_batch()
        results = {game: method(*method_args, **method_kwargs) for game, method in methods.items()}
        return [results[game] for game in games]

    def env_is_wrapped(self, wrapper_class: Any, indices: VecEnvIndices = None) -> list[bool]:
        # This is how `evaluate_policy` asks whether the infos hold episode statistics.
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "_episodes" not in state:  # An old pickle holds the tracker's arrays directly.
            self._episodes = EpisodeTracker(0, self._vec.num_players)
            for name in ("returns", "lengths", "waiting"):
                setattr(self._episodes, name, vars(self).pop(f"_{name}"))

    def _has_masks(self) -> bool:
        return self._view.actions.keys() <= self._view.blank.masks.keys()

    def _current(self, wish: str) -> PaddedBatch:
        if self._awaiting_actions is None:
            raise InvalidState(f"cannot {wish}: call reset first")
        return self._awaiting_actions

    def _show(self, batch: VecObs) -> dict[str, Array]:
        self._awaiting_actions = None  # If padding fails, the last batch must not be answered.
        self._awaiting_actions = self._view.pad(batch)
        return self._view.observations(self._awaiting_actions)

    def _report_endings(
        self, batch: VecObs, progress: Progress, infos: list[dict[str, Any]]
    ) -> None:
        ended = progress.ended.nonzero()[0]
        elapsed = round(perf_counter() - self._start_time, 6)
        totals = progress.returns[ended].tolist(), progress.lengths[ended].tolist()
        for slot, total, length in zip(ended.tolist(), *totals, strict=True):
            infos[slot]["episode"] = {"r": total, "l": length, "t": elapsed}
        if batch.final is not None:
            last = self._view.each_observation(self._view.pad(batch.final))
            results = ended.tolist(), last, batch.truncated[ended].tolist()
            for slot, observation, truncated in zip(*results, strict=True):
                infos[slot]["terminal_observation"] = observation
                infos[slot]["TimeLimit.truncated"] = truncated

    def _owner(self, attribute: str, slot: int) -> Any:
        """The environment in a slot, or the outermost of its wrappers that has the attribute."""
        vec = self._vec
        while isinstance(vec, VecEnvWrapper):
            vec = vec.env
        if not hasattr(vec, "envs"):
            raise AttributeError(
                f'cannot reach "{attribute}": {type(vec).__name__} holds no environment objects in '
                "this process"
            )
        env = vec.envs[slot // self._vec.num_players]
        while not hasattr(env, attribute) and isinstance(env, EnvWrapper):
            env = env.env
        if not hasattr(env, attribute):
            raise AttributeError(f'{type(env).__name__} has no attribute "{attribute}"')
        return env
