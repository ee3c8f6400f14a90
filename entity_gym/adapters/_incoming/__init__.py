"""Gymnasium's spaces as ours, for environments that come from Gymnasium or PettingZoo."""

from entity_gym.adapters._incoming.actions import MASK_KEY, ActionTranslator, shows_mask
from entity_gym.adapters._incoming.guest import Guest, build, import_named
from entity_gym.adapters._incoming.meanings import Meanings, meanings_of
from entity_gym.adapters._incoming.observations import ObservationTranslator

__all__ = [
    "MASK_KEY",
    "ActionTranslator",
    "Guest",
    "Meanings",
    "ObservationTranslator",
    "build",
    "import_named",
    "meanings_of",
    "shows_mask",
]
