"""Train with Stable-Baselines3 and sb3-contrib. Needs the extra ``sb3``."""

from entity_gym._util import needs_extra

with needs_extra("sb3", __name__):
    from entity_gym.adapters.sb3._extractor import EntityExtractor
    from entity_gym.adapters.sb3._policy import EntityPolicy
    from entity_gym.adapters.sb3._vec_env import to_sb3

__all__ = ["EntityExtractor", "EntityPolicy", "to_sb3"]
