"""Policies and runs among the other players."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from entity_gym._play import Agent, BatchPlayer, Player, load_player, require_same_spaces
from entity_gym.device import DeviceEnv
from entity_gym.env import VecActions, VecEnv, VecObs
from entity_gym.learn._agent import PolicyAgent, PolicyPlayer
from entity_gym.learn._checkpoint import Checkpoint, usable_device
from entity_gym.learn._policy import Policy

PlayerLike: TypeAlias = (
    str | os.PathLike[str] | Policy | Agent | type[Agent] | Callable[[VecObs], VecActions] | Player
)


def as_player(source: PlayerLike, greedy: bool = False, device: str = "cpu") -> Player:
    if isinstance(source, Policy):
        return TrainedPlayer("policy", source, greedy)
    return load_player(source, greedy, device)


def for_players(vec: VecEnv | DeviceEnv) -> VecEnv:
    """Players read ragged batches."""
    return vec.on_host() if isinstance(vec, DeviceEnv) else vec


def trained_player(name: str, folder: Path, greedy: bool, device: str) -> Player:
    run = Checkpoint.load(folder)
    policy = run.policy.to(usable_device(device))
    return TrainedPlayer(name, policy, greedy, env_name=run.env_name, env_kwargs=run.env_kwargs)


@dataclass
class TrainedPlayer(Player):
    policy: Policy
    greedy: bool = False
    is_trained = True

    def agent(self, env: Any, seed: int | None) -> Agent:
        require_same_spaces(self.policy, env.obs_space(), env.action_space())
        return PolicyAgent(self.policy, seed, self.greedy)

    def for_batch(self, vec: VecEnv, seed: int | None) -> BatchPlayer:
        require_same_spaces(self.policy, vec.obs_space(), vec.action_space())
        return PolicyPlayer(self.policy, None if self.greedy else np.random.default_rng(seed))
