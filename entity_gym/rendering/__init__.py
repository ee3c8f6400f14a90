"""Pictures of observations, made from their features and the hints of their space."""

from entity_gym.rendering._image import RenderedEnv, render_observation
from entity_gym.rendering._view import Bounds

__all__ = ["Bounds", "RenderedEnv", "render_observation"]
