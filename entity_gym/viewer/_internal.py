"""What the rest of Entity Gym may use of `viewer`, beside its public names."""

from entity_gym.viewer._live import FASTEST_RATE, Match, Session, server_on
from entity_gym.viewer._replay import MEGABYTES
