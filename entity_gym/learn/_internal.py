"""What the rest of Entity Gym may use of `learn`, beside its public names."""

from entity_gym.learn._agent import PolicyPlayer
from entity_gym.learn._checkpoint import CHECKPOINT, Checkpoint, usable_device
from entity_gym.learn._cloning import cloning_config
from entity_gym.learn._config import changed, require_same_network
from entity_gym.learn._config_file import configured
from entity_gym.learn._gpu_settings import gpu_settings
