"""Follow the episode in each slot from one batch to the next."""

from typing import NamedTuple

import numpy as np

from entity_gym.env._vec_obs.batch import VecObs
from entity_gym.env._vec_obs.slots import resized, whole_games
from entity_gym.ragged._internal import Array, Bools, Ints


class Progress(NamedTuple):
    """What one step did to each slot of its batch."""

    #: The slot took part, rather than waiting for its game to restart.
    played: Bools
    #: The step ended the slot's episode.
    ended: Bools
    #: The totals of the episode, with this step; 0 for a slot that waited.
    returns: Array
    lengths: Ints


class EpisodeTracker:
    """Tells which episodes a step has ended. `done` alone does not, because a slot stays done while
    it waits for the other players of its game, or for `reset_where`."""

    def __init__(self, slots: int, players: int) -> None:
        self._players = players
        #: The totals so far of the episode in each slot.
        self.returns, self.lengths = np.zeros(slots, np.float64), np.zeros(slots, np.int64)
        #: The slot's episode is over, and its next one has not started.
        self.waiting = np.zeros(slots, np.bool_)

    @property
    def starting(self) -> Bools:
        """The slots that show the first observation of an episode."""
        flags: Bools = (self.lengths == 0) & ~self.waiting
        return flags

    def restart(self, slots: Array | slice = slice(None)) -> None:
        """Call it after `reset` or `reset_where`."""
        self.returns[slots] = self.lengths[slots] = self.waiting[slots] = 0

    def resize(self, slots: int) -> None:
        self.returns, self.lengths = resized(self.returns, slots), resized(self.lengths, slots)
        self.waiting = resized(self.waiting, slots)

    def step(self, batch: VecObs, autoreset: bool, slots: Ints | slice = slice(None)) -> Progress:
        """Call it with the result of each step, which holds these `slots`."""
        done = np.asarray(batch.done, np.bool_)
        played = ~(self.waiting[slots] & done)
        returns = np.where(played, self.returns[slots] + batch.reward, 0)
        lengths = self.lengths[slots] + played
        self.returns[slots], self.lengths[slots] = np.where(done, 0, returns), lengths * ~done
        self.waiting[slots] = done & ~whole_games(done, self._players) if autoreset else done
        return Progress(played, done & played, returns, lengths)
