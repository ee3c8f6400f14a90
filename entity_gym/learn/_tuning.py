"""Start PPO from a trained policy, without losing what it can do."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy

from entity_gym._play import require_same_spaces
from entity_gym.env import ActionSpace, ObsSpace
from entity_gym.learn._checkpoint import Checkpoint
from entity_gym.learn._config import Config, require_same_network, with_network_of
from entity_gym.learn._policy import Policy

# The layers that the choice of actions does not depend on.
_VALUE_LAYERS = ("_value.", "_encoder.secrets.", "_encoder.insight.")
_FIRST_LIMIT = 1e-4
_GROWTH = 1.2


def started_from(
    init: str | os.PathLike[str] | Policy,
    obs_space: ObsSpace,
    action_space: Mapping[str, ActionSpace],
    config: Config | None,
    env_name: str | None,
) -> Checkpoint:
    """A new run with the weights of `init`, and a fresh optimizer."""
    earlier = Checkpoint(deepcopy(init), "") if isinstance(init, Policy) else Checkpoint.load(init)
    policy = earlier.policy
    require_same_spaces(policy, obs_space, action_space)
    usual = Config.for_env(env_name or earlier.env_name or "")
    config = with_network_of(policy.config, config or usual, unless_changed_from=[Config(), usual])
    require_same_network(policy.config, config)
    policy.config = config
    return Checkpoint(policy, "ppo", is_tuning=True)


@contextmanager
def only_value_learning(policy: Policy) -> Iterator[None]:
    """The first errors of a value function are large, and would wreck the layers that it shares."""
    frozen = [
        parameter
        for name, parameter in policy.named_parameters()
        if parameter.requires_grad and not name.startswith(_VALUE_LAYERS)
    ]
    try:
        for parameter in frozen:
            parameter.requires_grad_(False)
        yield
    finally:
        for parameter in frozen:
            parameter.requires_grad_(True)


class SpeedLimit:
    """The highest learning rate at which an update moves the policy by about `tuning_kl`.

    A rate that suits random weights throws a trained policy far off, so the limit starts low.
    """

    def __init__(self, config: Config) -> None:
        self._target = config.tuning_kl
        self.rate = _FIRST_LIMIT

    def adapt(self, rate: float, kl: float) -> None:
        """An update with the learning rate `rate` has moved the policy by `kl`."""
        # For small steps, the divergence grows with the square of their size.
        self.rate = rate * min(_GROWTH, (self._target / max(kl, 1e-12)) ** 0.5)
