"""What the rest of Entity Gym may use of `learn`, beside its public names."""

from entity_gym.learn._agent import PolicyPlayer
from entity_gym.learn._checkpoint import CHECKPOINT, Checkpoint, usable_device
from entity_gym.learn._config import changed
