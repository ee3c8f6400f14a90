"""Record every step of a vectorizer."""

import os
from collections.abc import Mapping
from copy import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from entity_gym._util import at_least, plain_name
from entity_gym.env import ObsSpace, VecActions, VecEnv, VecEnvWrapper, VecObs
from entity_gym.env._internal import CONTINUOUS_SPACES, EpisodeTracker, Flat, final_rows, resized
from entity_gym.errors import InvalidAction, InvalidArgument, InvalidState
from entity_gym.ragged import RaggedBufferF32
from entity_gym.ragged._internal import Bools, Ints
from entity_gym.serialization._format import (
    RESULT,
    RESULT_FINAL,
    VALUES,
    cannot_hold,
    lengths_key,
    snapshot_batch,
    snapshot_choices,
)
from entity_gym.serialization._load import take_frames
from entity_gym.serialization._record.recorder import SampleRecorder

_NO_EPISODES = np.empty(0, np.int64)
# Stand-ins for an episode number. An episode gets its real number on its first step.
_AFTER_RESET, _AFTER_END = -1, -2


class SampleRecordingVecEnv(VecEnvWrapper):
    """Records each batch, the actions taken on it and their result.

    A reset starts new episodes; the interrupted episodes stay incomplete. A slot that waits for a
    reset is not recorded. All slots step together, so ``recv`` takes no ``min_workers``. The filter
    cannot change once a step is recorded.

    :param subsample: Keep each frame with a chance of one in this many. All results are kept.
    :param seed: Goes in the header, and seeds the choice of frames. It does not seed ``inner``.

    The other parameters are those of :class:`SampleRecorder`.
    """

    def __init__(
        self,
        inner: VecEnv,
        out_path: str | os.PathLike[str],
        subsample: int = 1,
        version: int = 2,
        append: bool = False,
        *,
        env_name: str | None = None,
        env_kwargs: Mapping[str, Any] | None = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(inner)
        if version == 1 and not self.autoreset:
            raise cannot_hold("the slots that wait when autoreset is off")
        # The extra 1 keeps this random stream apart from that of an agent with the same seed.
        self._rng = np.random.default_rng(None if seed is None else [at_least(0, "seed", seed), 1])
        self.out_path = out_path
        self.subsample = subsample
        #: The recorder; its ``flush`` writes at once.
        self.sample_recorder = SampleRecorder(
            out_path,
            inner.action_space(),
            inner.obs_space(),
            subsample,
            version,
            append,
            env_name=env_name,
            env_kwargs=env_kwargs,
            seed=seed,
            num_players=self.num_players,
            _filter_follows=True,
        )
        #: The batch that the next actions answer.
        self.last_obs: VecObs | None = None
        self._shown: Flat = {}
        self._next_episode = self.sample_recorder._next_episode
        self._tracker = EpisodeTracker(0, self.num_players)
        self._episodes = self._abandoned = _NO_EPISODES
        self._gives_finals = False
        self._no_actions = {
            plain_name(name): np.empty((0, len(space)), np.float32)
            if isinstance(space, CONTINUOUS_SPACES)
            else np.empty((0, 1), np.int64)
            for name, space in inner.action_space().items()
        }

    @property
    def inner(self) -> VecEnv:
        """The wrapped vectorizer."""
        return self.env

    def reset(self, obs_config: ObsSpace | None = None) -> VecObs:
        self.sample_recorder._require_usable()
        self.sample_recorder._use_filter(self.obs_space() if obs_config is None else obs_config)
        return super().reset(obs_config)

    def act(
        self,
        actions: VecActions,
        obs_filter: ObsSpace | None = None,
        probs: Mapping[str, RaggedBufferF32] | None = None,
        logits: Mapping[str, RaggedBufferF32] | None = None,
        values: ArrayLike | None = None,
    ) -> VecObs:
        """Step every environment, and record that.

        :param probs: The log-probability of each action taken, a row per actor.
        :param logits: The logits of all choices, a row per actor.
        :param values: The return that the agent predicts for each slot, or NaN for none.
        """
        recorder = self.sample_recorder
        recorder._require_usable()
        if not self._shown:
            raise InvalidState(f"{type(self).__name__} cannot act: call reset first")
        if obs_filter is not None:
            recorder._use_filter(obs_filter, final=True)
        frames = self._shown | self._choices(actions, probs, logits, values)
        batch = super().act(actions, obs_filter)
        sample = self._sample(frames, batch)
        self.record_obs(batch)
        recorder._add(sample)
        return batch

    def after_reset(self, batch: VecObs, slots: Ints) -> VecObs:
        size, kept = len(batch.done), min(len(batch.done), len(self._episodes))
        stopped = np.concatenate([self._episodes[slots[slots < kept]], self._episodes[kept:]])
        self._abandoned = np.concatenate([self._abandoned, stopped[stopped >= 0]])
        self._episodes = resized(self._episodes, size, _AFTER_RESET)
        self._episodes[slots] = _AFTER_RESET
        self._tracker.resize(size)
        self._tracker.restart(slots)
        return self.record_obs(batch)

    def record_obs(self, obs: VecObs) -> VecObs:
        """Make ``obs``, as it is now, the batch that the next sample holds, and return it."""
        # `obs.final` is already stored, in the result of the step that returned `obs`.
        shown = copy(obs)
        shown.final = None
        self._shown, self.last_obs = snapshot_batch(shown), obs
        return obs

    def close(self) -> None:
        try:
            self.sample_recorder.close()
        finally:
            self.env.close()

    def _choices(self, actions: Any, probs: Any, logits: Any, values: Any) -> Flat:
        try:
            choices = snapshot_choices(actions, probs, logits, values)
        except InvalidArgument as error:
            raise InvalidAction(str(error)) from None
        size = len(self._episodes)
        if VALUES in choices and len(choices[VALUES]) != size:
            raise InvalidAction(
                f"got {len(choices[VALUES])} values for {size} slots; give one each"
            )
        for key in choices:
            if (lengths := lengths_key(key)) and len(choices[lengths]) != size:
                raise InvalidAction(
                    f'"{key}" has {len(choices[lengths])} sequences for {size} environments; '
                    "give one sequence per environment"
                )
        for name, no_rows in self._no_actions.items():
            if f"actions/{name}" not in choices:
                choices[f"actions/{name}"] = no_rows
                choices[f"actions.lengths/{name}"] = np.zeros(size, np.int64)
        return choices

    def _sample(self, frames: Flat, batch: VecObs) -> Flat:
        """The sample of `frames` and their result, `batch`. Also advances each slot's episode."""
        done, final = np.array(batch.done, np.bool_), batch.final
        episodes, steps = self._episodes.copy(), self._tracker.lengths.copy()
        self._find_hidden_players(frames, batch, done)
        played = self._tracker.step(batch, self.autoreset).played
        starting = (episodes < 0) & played
        if started := int(np.count_nonzero(starting)):
            episodes[starting] = np.arange(self._next_episode, self._next_episode + started)
            self._next_episode += started
        self._episodes = np.where(done, _AFTER_END, episodes)
        frames["step"], frames["episode"] = steps, episodes
        result: Flat = {
            RESULT + "episode": episodes,
            RESULT + "reward": np.array(batch.reward),
            RESULT + "done": done,
            RESULT + "truncated": np.array(batch.truncated),
        }
        kept = None
        if not played.all():
            kept = np.flatnonzero(played)
            result = take_frames(result, kept)
        if self.subsample > 1:
            kept = np.arange(len(done)) if kept is None else kept
            kept = kept[self._rng.random(len(kept)) * self.subsample < 1]
        result[RESULT + "abandoned"], self._abandoned = self._abandoned, _NO_EPISODES
        if final is not None and len(final) == np.count_nonzero(result[RESULT + "done"]):
            result |= snapshot_batch(final, RESULT_FINAL)
        return (frames if kept is None else take_frames(frames, kept)) | result

    def _find_hidden_players(self, frames: Flat, batch: VecObs, done: Bools) -> None:
        """Tell the tracker which players are out, if a wrapper for 0.1.10 hides `num_players`.

        Such a player was done already, has no actors, and is not in `final` again.
        """
        self._gives_finals |= batch.final is not None
        looks_single = self.autoreset and self.num_players == 1
        if looks_single and self._gives_finals and np.count_nonzero(done) != len(batch.final or ()):
            waiting = (self._episodes == _AFTER_END) & (final_rows(batch) < 0)
            for key, lengths in frames.items():
                if key.startswith("actions.lengths/"):
                    waiting &= lengths == 0
            self._tracker.waiting = waiting
