"""C games on a GPU, with observations that never leave it. Needs the extra ``cuda``."""

from entity_gym._util import needs_extra

with needs_extra("cuda", __name__):
    from entity_gym.device._env import DeviceEnv, build_kernel

__all__ = ["DeviceEnv", "build_kernel"]
