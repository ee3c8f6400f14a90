"""Train with Stable-Baselines3 and sb3-contrib. Needs the extra ``sb3``."""

from entity_gym._extras import needs_extra

with needs_extra("sb3", __name__):
    from entity_gym.adapters._sb3_extractor import EntityExtractor
    from entity_gym.adapters._sb3_policy import EntityPolicy
    from entity_gym.adapters._to_sb3 import to_sb3

__all__ = ["EntityExtractor", "EntityPolicy", "to_sb3"]
