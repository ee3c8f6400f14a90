"""Games in a browser, drawn from their spaces and hints."""

from entity_gym.viewer._replay import Replay

__all__ = ["Replay"]
