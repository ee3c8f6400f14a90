"""``entity-gym replay``"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from math import isnan
from typing import Any

import click
import numpy as np

from entity_gym._play import Quit, quit_if_asked, read_answer
from entity_gym._util import needs_extra
from entity_gym.cli._trace_files import (
    TraceCommand,
    load_trace,
    recover_option,
    trace_to_read,
    trace_to_write,
    wants_progress_bar,
)
from entity_gym.env import Observation, ObsSpace, VecSelectEntityActionMask
from entity_gym.env._internal import GLOBAL_ENTITY
from entity_gym.errors import InvalidArgument, TraceFormatError
from entity_gym.rendering import Bounds, render_observation
from entity_gym.rendering._internal import (
    bounds_around,
    describe_entities,
    describe_styles,
    features_by_type,
    named_numbers,
    number,
    visible_sprites,
)
from entity_gym.serialization import Episode, Trace
from entity_gym.serialization._internal import set_aside


@click.command(cls=TraceCommand)
@click.argument("file", type=trace_to_read)
@click.option(
    "--episode", "wanted", type=int, default=0, show_default=True, help="The episode's number."
)
@click.option("--gif", type=trace_to_write, help="Write an animation to this file instead.")
@click.option(
    "--size",
    type=click.IntRange(16, 2048),
    default=256,
    show_default=True,
    help="The GIF's side, in pixels.",
)
@click.option(
    "--fps",
    type=click.FloatRange(0.01, 50),
    default=4.0,
    show_default=True,
    help="The GIF's steps per second.",
)
@recover_option
def replay(file: str, wanted: int, gif: str | None, size: int, fps: float, recover: bool) -> None:
    """Step through an episode of the trace FILE. Enter goes on; q quits."""
    if isnan(fps):
        raise InvalidArgument("--fps must be a number, got nan")
    trace = load_trace(file, recover)
    if trace.obs_space is None or trace.action_space is None:
        raise InvalidArgument(f"{file} was recorded without its spaces, so it cannot be shown")
    episode = _find(trace, wanted)
    observations = list(_observations(episode, trace.obs_space))
    if not observations:
        raise InvalidArgument(f"subsampling kept no frame of episode {wanted}")
    # One view for the whole episode, or the board would jump from step to step.
    bounds = bounds_around(
        [s for obs in observations for s in visible_sprites(obs, trace.obs_space)]
    )
    if gif is None:
        with suppress(Quit, KeyboardInterrupt):
            _step_through(trace, episode, observations, bounds)
        return
    with needs_extra("gif", "Writing a GIF"):
        from PIL import Image
    images = (
        Image.fromarray(render_observation(obs, trace.obs_space, bounds, size))
        for obs in observations
    )
    set_aside(gif)
    try:
        next(images).save(
            gif, "GIF", save_all=True, append_images=images, duration=1000 / fps, loop=0
        )
    except OSError as error:
        # A failed write, unlike a failed open, does not name its file.
        raise OSError(error.errno, error.strerror or str(error), gif) from error
    click.echo("\n  ".join([f"Wrote episode {wanted} to {gif}", *describe_styles(trace.obs_space)]))


def _find(trace: Trace, wanted: int) -> Episode:
    numbers: list[int] = []
    for episode in trace.iter_episodes(include_incomplete=True, progress_bar=wants_progress_bar()):
        if episode.number == wanted:
            return episode
        numbers = [min([*numbers, episode.number]), max([*numbers, episode.number])]
    held = "its numbers go from {} to {}".format(*numbers) if numbers else "it has none"
    raise InvalidArgument(f"the trace has no episode {wanted}; {held}")


def _observations(episode: Episode, space: ObsSpace) -> Iterator[Observation]:
    for frame in range(episode.steps):
        yield _observation(episode.entities, episode.visible, frame, space)
    if episode.final is not None:
        yield _observation(episode.final.features, episode.final.visible, 0, space)


def _observation(
    entities: Mapping[str, Any], visible: Mapping[str, Any], frame: int, space: ObsSpace
) -> Observation:
    features = {name: buffer[frame].as_array() for name, buffer in entities.items()}
    for name, declared in features_by_type(space).items():
        if len(features.get(name, ())) and features[name].shape[1] != len(declared):
            raise TraceFormatError(f'the rows of "{name}" do not have the features {declared}')
    return Observation(
        done=False,
        reward=0.0,
        global_features=features.pop(GLOBAL_ENTITY, np.empty(0)).ravel(),
        features=features,
        visible={name: flags[frame].as_array().ravel() for name, flags in visible.items()},
    )


def _step_through(
    trace: Trace, episode: Episode, observations: list[Observation], bounds: Bounds
) -> None:
    assert episode.step_numbers is not None
    assert episode.rewards is not None
    actor_types: set[str] = set()
    for frame, obs in enumerate(observations):
        if frame:
            quit_if_asked(read_answer("Press Enter to go on, or q to quit.\n> "))
        last = frame == episode.steps
        click.secho(
            "Final observation" if last else f"Step {episode.step_numbers[frame]}", bold=True
        )
        actions = [] if last else list(_describe_actions(trace, episode, frame))
        actor_types |= {actor_type for actor_type, _ in actions}
        lines = [*describe_entities(obs, trace.obs_space, bounds, actor_types), ""]
        if not last:
            reward = episode.rewards[frame]
            lines += [line for _, line in actions]
            lines += [f"Reward: {'not recorded' if isnan(reward) else number(reward)}", ""]
        click.echo("\n".join(lines))
    ending = "cut off by a limit" if episode.truncated else "over"
    ending = ending if episode.complete else "incomplete"
    click.secho(f"The episode is {ending}. Total reward: {number(episode.total_reward)}", bold=True)


def _describe_actions(trace: Trace, episode: Episode, frame: int) -> Iterator[tuple[str, str]]:
    """For each actor in a frame, its type and a line of text that shows its choice."""
    entities = [
        (entity, row)
        for entity, buffer in episode.entities.items()
        for row in range(buffer.size1(frame))
    ]
    names = ["" if entity == GLOBAL_ENTITY else f"{entity} {row}" for entity, row in entities]
    for name, buffer in episode.actions.items():
        try:
            space: Any = trace.action_space[name]
            mask = episode.masks[name][frame]
            actors = mask.actors.as_array().ravel().tolist()
            for actor, row in zip(actors, buffer[frame].as_array().tolist(), strict=True):
                if isinstance(mask, VecSelectEntityActionMask):
                    choice = names[mask.actees.as_array().item(row[0])]
                elif hasattr(space, "labels"):
                    choice = named_numbers(dict(zip(space.labels, row, strict=True)))
                else:
                    choice = space.index_to_label[row[0]]
                subject = f"{name} for {names[actor]}" if names[actor] else name
                yield entities[actor][0], f"{subject}: {choice}"
        except (AttributeError, LookupError, TypeError, ValueError):
            raise TraceFormatError(f'the action "{name}" does not fit its space or mask') from None
