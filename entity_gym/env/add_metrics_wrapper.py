"""Episode and entity statistics for every batch."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from entity_gym.env._spaces import GLOBAL_ENTITY
from entity_gym.env._vec_obs import EpisodeTracker, Progress, key_of, metric_of_array, resized
from entity_gym.env.vec_env import VecEnv, VecObs
from entity_gym.env.wrappers import VecEnvWrapper
from entity_gym.errors import InvalidArgument
from entity_gym.ragged._internal import Bools, Ints, lengths_of

__all__ = ["AddMetricsWrapper"]


class AddMetricsWrapper(VecEnvWrapper):
    """Adds metrics to every batch.

    ``step`` (steps so far in the episode), ``reward``, ``entity_count`` and ``entity_count/TYPE``
    cover every running slot. ``episodic_reward`` and ``episode_length`` cover those that just
    ended.

    :param filter: A bool per environment; false leaves it out of all these metrics. Environments
        that ``resize`` adds are counted.
    """

    def __init__(self, env: VecEnv, filter: ArrayLike | None = None) -> None:
        super().__init__(env)
        size = len(env)
        self.filter: Bools = np.ones(size, np.bool_) if filter is None else np.array(filter, bool)
        if self.filter.shape != (size,):
            raise InvalidArgument(f"filter needs shape ({size},), got {self.filter.shape}")
        self.total_reward = np.zeros(size, np.float64)
        self.total_steps = np.zeros(size, np.int64)
        self._entity_gym_episodes = EpisodeTracker(size, self.num_players)
        # What the batch on its way to `track_metrics` is the result of.
        self._restarted: Ints | None = None
        self._stepped: Ints | None = None
        self.entity_types = list(env.obs_space().entities)
        if self.has_global_entity():
            self.entity_types.append(GLOBAL_ENTITY)

    def after_reset(self, batch: VecObs, slots: Ints) -> VecObs:
        size = len(batch.done)
        if size != len(self.filter):
            self._entity_gym_episodes.resize(size)
            self.total_reward = resized(self.total_reward, size)
            self.total_steps = resized(self.total_steps, size)
            # Last, so that the next reset does all this again if it is interrupted.
            self.filter = resized(self.filter, size, True)
        self._restarted = slots
        return self.track_metrics(batch)

    def after_step(self, batch: VecObs, slots: Ints) -> VecObs:
        self._stepped = slots
        return self.track_metrics(batch)

    def track_metrics(self, obs: VecObs) -> VecObs:
        """Add the metrics to a batch. Every batch passes through here; override it to add more."""
        restarted, stepped = self._restarted, self._stepped
        self._restarted = self._stepped = None
        # The tracker updates the public arrays, which the caller may have replaced.
        episodes = self._entity_gym_episodes
        episodes.returns, episodes.lengths = self.total_reward, self.total_steps
        if restarted is None:
            slots = slice(None) if stepped is None else stepped
            _add_metrics(obs, episodes.step(obs, self.autoreset, slots), self.filter[slots])
        else:
            episodes.restart(restarted)
            fresh, nobody = np.zeros((2, len(self.filter)), np.bool_)
            fresh[restarted] = True
            progress = Progress(fresh, nobody, self.total_reward, self.total_steps)
            _add_metrics(obs, progress, self.filter)
        return obs

    @cached_property
    def _entity_gym_episodes(self) -> EpisodeTracker:
        """Only an old pickle gets here. It has flags instead of a tracker."""
        episodes = EpisodeTracker(len(self.filter), self.num_players)
        episodes.waiting = ~vars(self).pop("_running")
        return episodes


def _add_metrics(batch: VecObs, progress: Progress, wanted: Bools) -> None:
    counted, ended = progress.played & wanted, progress.ended & wanted
    rows = slice(None) if counted.all() else counted
    metrics, entities = batch.metrics, np.zeros(len(counted), np.int64)
    metrics["step"] = metric_of_array(progress.lengths[rows])
    for name, features in batch.features.items():
        lengths = lengths_of(features)
        metrics[key_of("entity_count", name)] = metric_of_array(lengths[rows])
        entities += lengths
    metrics["entity_count"] = metric_of_array(entities[rows])
    metrics["episodic_reward"] = metric_of_array(progress.returns[ended])
    metrics["episode_length"] = metric_of_array(progress.lengths[ended])
    metrics["reward"] = metric_of_array(np.asarray(batch.reward, np.float64)[rows])
