"""What the rest of Entity Gym may use of `env.env_list`, beside its public names."""

from entity_gym.env.env_list._lean import fastest_env_list

__all__ = ["fastest_env_list"]
