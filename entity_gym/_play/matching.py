"""Check that a trained player was made for the spaces of a game."""

from collections.abc import Mapping
from typing import Any, Protocol

from entity_gym.env import ActionSpace, ObsSpace
from entity_gym.env._internal import entity_types, plain_action_space, plain_obs_space
from entity_gym.errors import InvalidArgument
from entity_gym.serialization._internal import action_space_as_map


class Trained(Protocol):
    """A policy, in torch or exported."""

    obs_space: ObsSpace
    action_space: dict[str, ActionSpace]


def require_same_spaces(
    policy: Trained, obs_space: ObsSpace, action_space: Mapping[str, ActionSpace]
) -> None:
    old, new = _parts(policy.obs_space, policy.action_space), _parts(obs_space, action_space)
    differences = [
        f"{part}: {old.get(part, 'absent')} in the policy, {new.get(part, 'absent')} here"
        for part in old | new
        if old.get(part) != new.get(part)
    ]
    if not differences and list(old) != list(new):
        differences = [f"the order: {', '.join(old)} in the policy; {', '.join(new)} here"]
    if differences:
        raise InvalidArgument("\n  ".join(["the policy was made for other spaces:", *differences]))


def _parts(obs_space: ObsSpace, action_space: Mapping[str, ActionSpace]) -> dict[str, Any]:
    obs_space, action_space = plain_obs_space(obs_space), plain_action_space(action_space)
    parts: dict[str, Any] = {"global features": list(obs_space.global_features)}
    parts |= {f'type "{n}"': list(entity.features) for n, entity in entity_types(obs_space).items()}
    for name, grid in sorted(obs_space.grids.items()):
        parts[f'grid "{name}"'] = f"{grid.width} x {grid.height} cells of {grid.channels}"
    for name, space in sorted(action_space.items()):  # Only the order of the types matters.
        parts[f'action "{name}"'] = entry = action_space_as_map(name, space)
        del entry["name"]
    return parts
