"""To and from PettingZoo. Needs the extra ``pettingzoo``."""

from entity_gym._util import needs_extra

with needs_extra("pettingzoo", __name__):
    from entity_gym.adapters.pettingzoo._from_env import from_pettingzoo
    from entity_gym.adapters.pettingzoo._parallel_env import to_pettingzoo

__all__ = ["from_pettingzoo", "to_pettingzoo"]
