"""Environments spread over the machines of a Ray cluster. Needs the extra ``ray``."""

from entity_gym.distributed._ray_env_list import RayEnvList

__all__ = ["RayEnvList"]
