"""What the rest of Entity Gym may use of `learn`, beside its public names."""

from entity_gym.learn._checkpoint import Checkpoint, usable_device
from entity_gym.learn._cloning import cloning_config
from entity_gym.learn._config import changed, require_same_network, with_network_of
from entity_gym.learn._config_file import configured
from entity_gym.learn._gpu_settings import gpu_settings
from entity_gym.learn._players import trained_player
