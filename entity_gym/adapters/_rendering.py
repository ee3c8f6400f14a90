"""The `render_mode` of Gymnasium and of the libraries that follow it."""

from typing import Any

from entity_gym.errors import InvalidArgument


def render_metadata() -> dict[str, Any]:
    return {"render_modes": ["rgb_array"], "render_fps": 10}


def checked_render_mode(render_mode: str | None) -> str | None:
    if render_mode not in (None, "rgb_array"):
        raise InvalidArgument(f'render_mode must be "rgb_array" or None, got {render_mode!r}')
    return render_mode
