"""Games on the host, as PPO sees them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from entity_gym._play import RunningGames
from entity_gym.adapters.torch import ragged_actions
from entity_gym.env import Metric, ObsSpace, VecEnv, VecObs
from entity_gym.env._internal import entity_types, final_rows, key_of, merge_metrics, metric_of
from entity_gym.errors import InvalidObservation
from entity_gym.learn._frames import Frames, to_device
from entity_gym.learn._reading import RaggedReader
from entity_gym.learn._sparring import Rival, Sparring
from entity_gym.ragged._internal import Bools


class Step(NamedTuple):
    """What one step did to each slot."""

    reward: Tensor
    #: False for a player who is out, and waits for its game to restart.
    played: Tensor
    ended: Tensor
    #: It ended only because of a limit.
    cut_off: Tensor
    #: The last frames of some slots, among them all that were cut off; None for no slot.
    final: Frames | None
    final_slots: Tensor


class HostGames:
    """All that a step yields goes to the device in one copy.

    :param obs_space: The policy's. That of `vec` may list the grids in another order.
    :param rivals: With any, there is a slot for each game, and otherwise for each player.
    """

    def __init__(
        self, vec: VecEnv, obs_space: ObsSpace, device: torch.device, rivals: Sequence[Rival] = ()
    ) -> None:
        self._vec, self._device, self._rivals = vec, device, rivals
        self._reader = RaggedReader(obs_space, vec.action_space())
        # A last observation often names no actors, and the value function has only learned to see
        # through the eyes of those that act. So the types that have acted stand in.
        self._has_acted = np.zeros(len(entity_types(obs_space)) + 1, np.bool_)

    def reset(self, seed: int | None) -> None:
        vec, rivals = self._vec, self._rivals
        self._games = Sparring(vec, seed, rivals) if rivals else RunningGames(vec, seed)
        self._shown: tuple[Frames, Tensor] = to_device(self._read(), self._device)
        self._metrics: dict[str, Metric] = {}
        self._returns: list[float] = []
        self._lengths: list[int] = []

    def observe(self) -> tuple[Frames, Tensor]:
        """The frames that the next actions must answer, and which of them start an episode."""
        return self._shown

    def step(self, actions: dict[str, Tensor]) -> Step:
        result, progress = self._games.step(ragged_actions(self._games.batch, actions))
        self._returns += progress.returns[progress.ended].tolist()
        self._lengths += progress.lengths[progress.ended].tolist()
        merge_metrics(self._metrics, result.metrics)
        cut_off, final = progress.ended & result.truncated, None
        if cut_off.any():
            final = self._reader.read(_finals(result, cut_off), True, self._has_acted)
        reward = np.array(result.reward, np.float32)
        step = reward, progress.played, progress.ended, cut_off, final, np.flatnonzero(cut_off)
        self._shown, sent = to_device((self._read(), step), self._device)
        return Step(*sent)

    def report(self) -> dict[str, float]:
        """The statistics of the steps since the last report."""
        metrics = {key_of("env", name): metric for name, metric in self._metrics.items()}
        episodes = len(self._returns)
        metrics |= {
            "mean_return": metric_of(self._returns),
            "mean_length": metric_of(self._lengths),
        }
        self._metrics, self._returns, self._lengths = {}, [], []
        means = {name: each.mean for name, each in metrics.items() if each.count}
        wins = self._games.report() if isinstance(self._games, Sparring) else {}
        return {"episodes": episodes} | means | wins

    def _read(self) -> tuple[Frames, Bools]:
        frames = self._reader.read(self._games.batch, with_hidden=True)
        self._has_acted[frames.viewers.values[:, 0]] = True
        self._has_acted[-1] = False  # That is the summary.
        return frames, self._games.starting


def _finals(result: VecObs, slots: Bools) -> VecObs:
    """The last observations of some slots that just ended."""
    rows = final_rows(result)[slots]
    if result.final is None or (rows < 0).any():
        raise InvalidObservation(
            "an episode was truncated, but the batch's `final` lacks its last observation; "
            "a wrapper that builds its own batches must pass `final` on"
        )
    return result.final[rows]
