"""Conformance checks for your own test suite. A failure is an ``AssertionError``."""

from entity_gym.testing._env_checks import check_env
from entity_gym.testing._vec_checks import check_vec_env

__all__ = ["check_env", "check_vec_env"]
