"""What the rest of Entity Gym may use of `adapters.padding`, beside its public names."""

from entity_gym.adapters.padding._actions import places_of_rows
from entity_gym.adapters.padding._placing import spread_rows
