"""Step a vectorizer and follow its episodes, whatever its players and its reset rule."""

from contextlib import suppress

import numpy as np

from entity_gym.env import VecActions, VecEnv, VecEnvWrapper, VecObs
from entity_gym.env._internal import EpisodeTracker, Progress, whole_games
from entity_gym.errors import InvalidObservation
from entity_gym.ragged._internal import Bools


class RunningGames:
    """Resets `vec`, and from then on restarts each game as soon as it is over."""

    def __init__(self, vec: VecEnv, seed: int | None) -> None:
        self._vec = vec = VecEnvWrapper(vec)  # Passes the filter that 0.1.10 vectorizers need.
        if seed is not None:
            with suppress(NotImplementedError):
                vec.reseed(seed)
        #: The batch that the next actions must answer.
        self.batch = vec.reset()
        self.episodes = EpisodeTracker(len(vec), vec.num_players)
        #: The return of each slot as of the last step. A player who is out keeps its own.
        self.returns = np.zeros(len(vec))
        #: Clear the flags of a game's slots to let it rest once it is over, if `vec` allows that.
        self.goes_on = np.ones(len(vec), np.bool_)

    @property
    def starting(self) -> Bools:
        return self.episodes.starting

    def step(self, actions: VecActions) -> tuple[VecObs, Progress]:
        """Step all games. Returns the batch from `act`, and the progress of each slot's episode."""
        self.batch = result = self._vec.act(actions)
        if not np.isfinite(result.reward).all():
            slot = np.isfinite(result.reward).argmin()
            raise InvalidObservation(
                f"env {result.env_ids[slot]}: the reward is {result.reward[slot]}; "
                "it must be finite"
            )
        progress = self.episodes.step(result, self._vec.autoreset)
        np.copyto(self.returns, progress.returns, where=progress.played)
        if (over := whole_games(self.episodes.waiting, self._vec.num_players) & self.goes_on).any():
            self.restart(over)
        return result, progress

    def restart(self, slots: Bools) -> None:
        last, self.batch = self.batch, self._vec.reset_where(slots)
        # As under `autoreset`, since a player may go by them.
        self.batch.reward, self.batch.done = last.reward, last.done | slots
        self.episodes.restart(slots)
