"""Conformance checks for your own test suite. A failure is an ``AssertionError``."""

from entity_gym.testing._compare import assert_same_batch
from entity_gym.testing._env_checks import check_env
from entity_gym.testing._vec_checks import check_vec_env

__all__ = ["assert_same_batch", "check_env", "check_vec_env"]
