"""Episode and entity statistics for every batch."""

import numpy as np
from numpy.typing import ArrayLike

from entity_gym.env._spaces import GLOBAL_ENTITY
from entity_gym.env._vec_obs import metric_of_array, resized, whole_games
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
        self._running = np.ones(size, np.bool_)
        # What the batch on its way to `track_metrics` is the result of.
        self._restarted: Ints | None = None
        self._stepped: Ints | None = None
        self.entity_types = list(env.obs_space().entities)
        if self.has_global_entity():
            self.entity_types.append(GLOBAL_ENTITY)

    def after_reset(self, batch: VecObs, slots: Ints) -> VecObs:
        size = len(batch.done)
        if size != len(self.filter):
            self.filter = resized(self.filter, size, True)
            self._running = resized(self._running, size, True)
            self.total_reward = resized(self.total_reward, size, 0)
            self.total_steps = resized(self.total_steps, size, 0)
        self._restarted = slots
        return self.track_metrics(batch)

    def after_step(self, batch: VecObs, slots: Ints) -> VecObs:
        self._stepped = slots
        return self.track_metrics(batch)

    def track_metrics(self, obs: VecObs) -> VecObs:
        """Add the metrics to a batch. Every batch passes through here; override it to add more."""
        restarted, stepped = self._restarted, self._stepped
        self._restarted = self._stepped = None
        if restarted is not None:
            self._track_restart(obs, restarted)
        else:
            self._track_step(obs, np.arange(len(obs.done)) if stepped is None else stepped)
        return obs

    def _track_restart(self, batch: VecObs, slots: Ints) -> None:
        self.total_reward[slots] = self.total_steps[slots] = 0
        self._running[slots] = True
        counted = np.zeros(len(self.filter), np.bool_)
        counted[slots] = self.filter[slots]
        self._add_metrics(batch, np.arange(len(counted)), counted, ended=slots[:0])

    def _track_step(self, batch: VecObs, slots: Ints) -> None:
        running = self._running[slots]
        self.total_reward[slots] += batch.reward
        self.total_steps[slots] += running
        ended = slots[np.logical_and(batch.done, running)]
        self._add_metrics(batch, slots, running & self.filter[slots], ended)
        if len(ended):
            self.total_reward[ended] = self.total_steps[ended] = 0
            self._running[ended] = False
            if self.autoreset:
                self._running[slots[whole_games(np.asarray(batch.done), self.num_players)]] = True

    def _add_metrics(self, batch: VecObs, slots: Ints, counted: Bools, ended: Ints) -> None:
        rows = slice(None) if counted.all() else counted
        metrics, entities = batch.metrics, np.zeros(len(slots), np.int64)
        metrics["step"] = metric_of_array(self.total_steps[slots][rows])
        for name, features in batch.features.items():
            lengths = lengths_of(features)
            metrics[f"entity_count/{name}"] = metric_of_array(lengths[rows])
            entities += lengths
        metrics["entity_count"] = metric_of_array(entities[rows])
        ended = ended[self.filter[ended]]
        metrics["episodic_reward"] = metric_of_array(self.total_reward[ended])
        metrics["episode_length"] = metric_of_array(self.total_steps[ended])
        metrics["reward"] = metric_of_array(np.asarray(batch.reward, np.float64)[rows])
