"""Step a vectorizer and follow its episodes, whatever its players and its reset rule."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from entity_gym.env import VecActions, VecEnv, VecEnvWrapper, VecObs
from entity_gym.env._internal import whole_games
from entity_gym.errors import InvalidObservation
from entity_gym.ragged._internal import Array, Bools, Ints


class Step(NamedTuple):
    """All arrays have one value per slot."""

    #: What `act` returned.
    result: VecObs
    #: The slot took part. That of a player who is out does not, until its game restarts.
    played: Bools
    #: The slot's episode ended on this step.
    ended: Bools
    #: The totals of the slot's episode, with this step.
    returns: Array
    lengths: Ints


class Games:
    def __init__(self, vec: VecEnv, seed: int | None) -> None:
        self._vec = vec = VecEnvWrapper(vec)  # It passes the filter that those for 0.1.10 need.
        if seed is not None:
            with suppress(NotImplementedError):
                vec.reseed(seed)
        #: What the next actions must answer.
        self.batch = vec.reset()
        self._playing = np.ones(len(vec), np.bool_)
        self._returns, self._lengths = np.zeros(len(vec)), np.zeros(len(vec), np.int64)

    def step(self, actions: VecActions) -> Step:
        vec = self._vec
        self.batch = result = vec.act(actions)
        if not np.isfinite(result.reward).all():
            slot = np.isfinite(result.reward).argmin()
            raise InvalidObservation(
                f"env {result.env_ids[slot]}: the reward is {result.reward[slot]}; "
                "it must be finite"
            )
        done, played = np.asarray(result.done, np.bool_), self._playing
        returns = self._returns + result.reward * played
        step = Step(result, played, done & played, returns, self._lengths + played)
        over = whole_games(done, vec.num_players)
        self._playing = ~done | over
        self._returns, self._lengths = step.returns * ~over, step.lengths * ~over
        if not vec.autoreset and over.any():
            self.restart(over)
        return step

    def restart(self, slots: Bools) -> None:
        self.batch = self._vec.reset_where(slots)
        self._playing = self._playing | slots
        self._returns[slots] = self._lengths[slots] = 0
