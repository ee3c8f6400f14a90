"""What the rest of Entity Gym may use of `env.batch_env`, beside its public names."""

from entity_gym.env.batch_env._observations import ObservationReader
