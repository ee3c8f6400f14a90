"""Reinforcement-learning environments whose state is a variable-length list of entities."""

from entity_gym import _moved
from entity_gym.env._internal import random_actions
from entity_gym.registry import make, make_vec, register

__all__ = ["make", "make_vec", "random_actions", "register"]
__version__ = "0.1.11"

_moved.register_old_modules()
