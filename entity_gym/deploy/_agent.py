"""An exported policy as the agent of one game."""

import os
from copy import copy
from pathlib import Path
from typing import Any

import numpy as np

from entity_gym._play import Agent, require_same_spaces
from entity_gym.deploy._actions import actions_from
from entity_gym.deploy._file import ExportedPolicy
from entity_gym.deploy._inputs import inputs_for
from entity_gym.env import Action, ActionName, Observation
from entity_gym.ragged._internal import Array


class OnnxAgent(Agent):
    """Runs a file from ``entity-gym export`` with onnxruntime, on one core.

    ``act`` returns the actions with their probabilities, and the predicted return.

    A policy with memory remembers each observation until :meth:`start_episode`, so it needs an
    agent for each player.

    :param greedy: Take the likeliest action instead of drawing one.
    :param env: An environment or a vectorizer. Its spaces must be the same as the policy's.
    """

    _memory: Array

    def __init__(
        self,
        path: str | os.PathLike[str],
        seed: int | None = None,
        greedy: bool = False,
        env: Any = None,
    ) -> None:
        self._policy = policy = ExportedPolicy.load(Path(path))
        #: The spaces that the policy was made for.
        self.obs_space, self.action_space = policy.obs_space, policy.action_space
        #: The game that it was trained on, or None, and the game's arguments.
        self.env_name, self.env_kwargs = policy.env_name, policy.env_kwargs
        if env is not None:
            require_same_spaces(self, env.obs_space(), env.action_space())
        self._rng = None if greedy else np.random.default_rng(seed)
        self.start_episode()

    def act(self, obs: Observation) -> tuple[dict[ActionName, Action], float]:
        spaces = self.obs_space, self.action_space
        inputs = inputs_for(obs, *spaces)
        if len(self._memory):
            inputs["memory"] = self._memory
        outputs = self._policy.run(inputs)
        self._memory = outputs.get("next_memory", self._memory)
        return actions_from(outputs, obs, *spaces, self._rng), outputs["value"].item()

    def start_episode(self) -> None:
        """Clear the memory."""
        self._memory = np.zeros(self._policy.memory_size, np.float32)

    def _for_another_player(self) -> "OnnxAgent":
        other = copy(self)  # It runs the same session, and draws from the same generator.
        other.start_episode()
        return other

    def _seated(self, env: Any, seed: int | None) -> "OnnxAgent":
        """A copy for a seat of `env`. With a seed, it has a generator of its own."""
        require_same_spaces(self, env.obs_space(), env.action_space())
        other = self._for_another_player()
        if seed is not None:
            other._rng = self._rng and np.random.default_rng(seed)
        return other
