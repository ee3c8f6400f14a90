"""`act`, `send` and `recv` for a vectorizer whose games all step in the caller's own call."""

from abc import abstractmethod

from numpy.typing import ArrayLike

from entity_gym.env._spaces import ObsSpace
from entity_gym.env._vec_obs import Request, VecActions, VecObs, requests_of
from entity_gym.env._vectorizer.vectorizer import SENT, Vectorizer
from entity_gym.ragged._internal import Array


class LockStepVectorizer(Vectorizer):
    """Checks the actions against the last batch, and hands their values to `_step_all`."""

    _requests: dict[str, Request]
    _sent: dict[str, Array]

    def act(self, actions: VecActions, obs_space: ObsSpace | None = None) -> VecObs:
        self._require_ready("act")
        values = self._action_checker.check(actions, self._requests, self._env_ids)
        if obs_space is not None:
            self._use_filter(obs_space, resetting=False)
        return self._run(self._step_all, values)

    def send(self, actions: VecActions, env_ids: ArrayLike | None = None) -> None:
        self._require_ready("send")
        self._require_all_envs(env_ids)
        self._sent = self._action_checker.check(actions, self._requests, self._env_ids)
        self._blocked = SENT

    def recv(self) -> VecObs:
        self._require_open("recv")
        if self._blocked != SENT:
            raise self._cannot("recv", "nothing was sent; call send first")
        return self._run(self._step_all, self._sent)

    def _note(self, batch: VecObs) -> None:
        self._requests = requests_of(batch.action_masks, self._strict)

    @abstractmethod
    def _step_all(self, values: dict[str, Array]) -> VecObs:
        """Step every game, with the values that `ActionChecker.check` gave."""
