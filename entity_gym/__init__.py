"""Reinforcement-learning environments whose state is a variable-length list of entities."""

from entity_gym.env._random_actions import random_actions
from entity_gym.registry import make, make_vec, register

__all__ = ["make", "make_vec", "random_actions", "register"]
__version__ = "0.1.11"
