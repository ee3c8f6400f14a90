"""What the rest of Entity Gym may use of `deploy`, beside its public names."""

from entity_gym.deploy._file import metadata_for, with_checksum
