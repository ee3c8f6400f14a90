"""What a game's own `render` draws, in a form that the page can put on a canvas."""

from base64 import b64encode
from typing import Any

import numpy as np

from entity_gym.env import Environment
from entity_gym.errors import InvalidObservation


def picture_of(env: Environment) -> dict[str, Any]:
    """`pixels` holds RGBA bytes in Base64. Over loopback, compressing them would gain nothing."""
    image = np.atleast_3d(env.render())
    if image.dtype != np.uint8 or image.shape[2:] not in ((1,), (3,), (4,)) or not image.size:
        raise InvalidObservation(
            f"render must return a uint8 image, got {image.dtype} of the shape {image.shape}"
        )
    height, width, _ = image.shape
    pixels = np.full((height, width, 4), 255, np.uint8)
    pixels[..., :3] = image[..., :3]
    return {"width": width, "height": height, "pixels": b64encode(pixels.tobytes()).decode()}
