"""Pictures of observations, made from their features alone."""

from entity_gym.rendering._image import RenderedEnv, render_observation
from entity_gym.rendering._sprites import Bounds

__all__ = ["Bounds", "RenderedEnv", "render_observation"]
