"""What the rest of Entity Gym may use of `learn`, beside its public names."""

from entity_gym.learn._agent import act_for_trace
from entity_gym.learn._checkpoint import CHECKPOINT, Checkpoint, usable_device
from entity_gym.learn._config import changed

__all__ = ["CHECKPOINT", "Checkpoint", "act_for_trace", "changed", "usable_device"]
