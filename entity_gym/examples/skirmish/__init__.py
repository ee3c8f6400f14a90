"""A strategy game for two players, and a bot that plays it."""

from entity_gym.examples.skirmish._bot import SkirmishBot
from entity_gym.examples.skirmish._game import Skirmish

__all__ = ["Skirmish", "SkirmishBot"]
