"""What every replay of a recorded episode needs: checks, observations and one view for them all."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from entity_gym.env import Observation, ObsSpace
from entity_gym.env._internal import GLOBAL_ENTITY
from entity_gym.errors import InvalidArgument, TraceFormatError
from entity_gym.ragged._internal import lengths_of, values_of
from entity_gym.rendering._places import Rows, outline_points, shown_types
from entity_gym.rendering._view import Bounds, fitted_bounds
from entity_gym.serialization import Episode, Trace


def require_spaces(trace: Trace, name: str) -> None:
    if trace.obs_space is None or trace.action_space is None:
        raise InvalidArgument(f"{name} was recorded without its spaces, so it cannot be shown")


def require_declared_widths(episode: Episode, space: ObsSpace) -> None:
    for entities, _ in _parts(episode):
        for name, entity in shown_types(space).items():
            declared = entity.features
            if (
                name in entities
                and entities[name].items()
                and entities[name].size2() != len(declared)
            ):
                raise TraceFormatError(f'the rows of "{name}" do not have the features {declared}')


def bounds_of_episode(
    episode: Episode, space: ObsSpace, with_hidden: bool = False
) -> Bounds | None:
    """Bounds for all steps, so that the board stands still. None if the space has its own."""
    if space.bounds:
        return None
    points = []
    for entities, visible in _parts(episode):
        rows = {}
        for name, buffer in entities.items():
            if buffer.items():
                has_flags = name in visible and not with_hidden
                flags = values_of(visible[name]).ravel() if has_flags else np.True_
                rows[name] = Rows(values_of(buffer), lengths_of(buffer), flags)
        points.append(outline_points(space, rows))
    return fitted_bounds(space, np.concatenate(points))


def observations_of_episode(episode: Episode) -> Iterator[Observation]:
    for frame in range(episode.steps):
        yield observation_to_draw(episode.entities, episode.visible, episode.grids, frame)
    if (final := episode.final) is not None:
        yield observation_to_draw(final.features, final.visible, final.grids, 0)


def observation_to_draw(
    entities: Mapping[str, Any], visible: Mapping[str, Any], grids: Mapping[str, Any], frame: int
) -> Observation:
    """One frame of an episode, or one slot of a batch. It has no masks and no result."""
    features = {name: buffer[frame].as_array() for name, buffer in entities.items()}
    return Observation(
        done=False,
        reward=0.0,
        global_features=features.pop(GLOBAL_ENTITY, np.empty(0)).ravel(),
        features=features,
        visible={name: flags[frame].as_array().ravel() for name, flags in visible.items()},
        grids={name: cells[frame] for name, cells in grids.items()},
    )


def _parts(episode: Episode) -> Iterator[tuple[Mapping[str, Any], Mapping[str, Any]]]:
    """The entities and their `visible` flags: of all frames, then of the final observation."""
    yield episode.entities, episode.visible
    if episode.final is not None:
        yield episode.final.features, episode.final.visible
