"""To and from Gymnasium. Needs the extra ``gymnasium``."""

from entity_gym._extras import needs_extra

with needs_extra("gymnasium", __name__):
    from entity_gym.adapters._from_gymnasium import from_gymnasium
    from entity_gym.adapters._to_gymnasium import to_gymnasium
    from entity_gym.adapters._to_gymnasium_vector import to_gymnasium_vector

__all__ = ["from_gymnasium", "to_gymnasium", "to_gymnasium_vector"]
