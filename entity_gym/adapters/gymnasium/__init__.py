"""To and from Gymnasium. Needs the extra ``gymnasium``."""

from entity_gym._util import needs_extra

with needs_extra("gymnasium", __name__):
    from entity_gym.adapters.gymnasium._from_env import from_gymnasium
    from entity_gym.adapters.gymnasium._to_env import to_gymnasium
    from entity_gym.adapters.gymnasium._to_vector import to_gymnasium_vector

__all__ = ["from_gymnasium", "to_gymnasium", "to_gymnasium_vector"]
