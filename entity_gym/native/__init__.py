"""Environments written in C: the header ``entity_gym.h``, and the binding that runs them."""

from entity_gym.native._compiler import compile_library, get_include
from entity_gym.native._env import NativeEnv

__all__ = ["NativeEnv", "compile_library", "get_include"]
