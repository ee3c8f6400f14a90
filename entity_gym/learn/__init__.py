"""One policy for any spaces, PPO and behaviour cloning. Needs the extra ``learn``."""

from entity_gym._util import needs_extra

with needs_extra("learn", __name__):
    from entity_gym.learn._agent import PolicyAgent
    from entity_gym.learn._checkpoint import load_policy
    from entity_gym.learn._cloning import clone
    from entity_gym.learn._config import Config
    from entity_gym.learn._evaluation import Evaluation, evaluate
    from entity_gym.learn._export import export
    from entity_gym.learn._memory import Memory
    from entity_gym.learn._policy import Policy
    from entity_gym.learn._ppo import train

__all__ = [
    "Config",
    "Evaluation",
    "Memory",
    "Policy",
    "PolicyAgent",
    "clone",
    "evaluate",
    "export",
    "load_policy",
    "train",
]
