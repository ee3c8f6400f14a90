"""A policy as the agent of one game, and as the player of a batch."""

from __future__ import annotations

from copy import copy
from math import nan
from typing import Any

import numpy as np
import torch
from torch.distributions import Categorical

from entity_gym._play import Agent, BatchPlayer, Decision, part_of, require_same_spaces
from entity_gym.adapters.torch import ragged_actions
from entity_gym.env import (
    Action,
    ActionName,
    Observation,
    VecObs,
    action_index_to_actions,
    batch_obs,
)
from entity_gym.learn._heads import FORBIDDEN, draw
from entity_gym.learn._memory import Memory
from entity_gym.learn._policy import Policy
from entity_gym.ragged._internal import Bools, Ints, lengths_of, wrap_f32


class PolicyAgent(Agent):
    """Wraps a policy as an ``Agent``, so that ``CliRunner`` can let it play or advise.

    ``act`` returns the actions with their probabilities, and the predicted return.

    A policy with memory remembers each observation until :meth:`start_episode`, so it needs an
    agent for each player.

    :param greedy: Take the likeliest action instead of drawing one.
    """

    #: None at the start of an episode.
    _memory: Memory | None = None

    def __init__(self, policy: Policy, seed: int | None = None, greedy: bool = False) -> None:
        self._policy = policy
        self._spaces = policy.obs_space, policy.action_space
        self._rng = None if greedy else np.random.default_rng(seed)

    def act(self, obs: Observation) -> tuple[dict[ActionName, Action], float]:
        batch = batch_obs([obs], *self._spaces)
        self._memory = self._memory or self._policy.new_memory(1)
        with torch.no_grad():
            distributions, value = self._policy(batch, memory=self._memory)
        actions = ragged_actions(batch, {n: draw(d, self._rng) for n, d in distributions.items()})
        probs = {
            name: each.probs.cpu().numpy()
            for name, each in distributions.items()
            if isinstance(each, Categorical)
        }
        predicted = float(value) if has_value(self._policy) else nan
        return action_index_to_actions(*self._spaces, actions, obs, probs=probs), predicted

    def start_episode(self) -> None:
        """Clear the memory."""
        self._memory = None

    def _for_another_player(self) -> PolicyAgent:
        other = copy(self)  # It draws from the same generator.
        other.start_episode()
        return other

    def _seated(self, env: Any, seed: int | None) -> PolicyAgent:
        """A copy for a seat of `env`. With a seed, it has a generator of its own."""
        require_same_spaces(self._policy, env.obs_space(), env.action_space())
        other = self._for_another_player()
        if seed is not None:
            other._rng = self._rng and np.random.default_rng(seed)
        return other


class PolicyPlayer(BatchPlayer):
    """Draws each action with `rng`, or with None takes the likeliest."""

    def __init__(self, policy: Policy, rng: np.random.Generator | None) -> None:
        self.policy, self._rng = policy, rng
        self._memory: Memory | None = None

    @torch.no_grad()
    def decide(self, batch: VecObs, starting: Bools, slots: Ints) -> Decision:
        self._memory = of_all = self._memory or self.policy.new_memory(len(batch))
        of_all.clear(starting)
        rows, batch = torch.tensor(slots, device=of_all.state.device), part_of(batch, slots)
        memory, with_value = Memory(of_all.state[rows]), self.for_trace and has_value(self.policy)
        distributions, values = self.policy(batch, with_value, memory)
        of_all.state[rows] = memory.state
        chosen = {name: draw(each, self._rng) for name, each in distributions.items()}
        if not self.for_trace:
            return Decision(ragged_actions(batch, chosen))
        log_probs, logits = {}, {}
        for name, each in distributions.items():
            actors = lengths_of(batch.action_masks[name].actors)
            log_probs[name] = wrap_f32(each.log_prob(chosen[name])[:, None].cpu().numpy(), actors)
            if isinstance(each, Categorical):
                legal = each.logits.masked_fill(each.logits < FORBIDDEN / 2, -torch.inf)
                logits[name] = wrap_f32(legal.cpu().numpy(), actors)
        return Decision(ragged_actions(batch, chosen), log_probs, logits, values.cpu().numpy())


def has_value(policy: Policy) -> bool:
    """Cloning trains no value function."""
    return bool(policy._returns.count)
