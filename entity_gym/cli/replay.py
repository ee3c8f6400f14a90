"""``entity-gym replay``"""

import os
from collections.abc import Iterator
from contextlib import suppress
from math import isnan, isqrt
from typing import Any

import click

from entity_gym._play import Quit, quit_if_asked, read_answer
from entity_gym._util import needs_extra, set_aside
from entity_gym.cli._trace_files import (
    TraceCommand,
    load_trace,
    recover_option,
    trace_to_read,
    trace_to_write,
    wants_progress_bar,
)
from entity_gym.env import Observation, VecSelectEntityActionMask
from entity_gym.env._internal import GLOBAL_ENTITY
from entity_gym.errors import InvalidArgument, TraceFormatError
from entity_gym.rendering import Bounds, render_observation
from entity_gym.rendering._internal import (
    bounds_of_episode,
    describe_entities,
    describe_legend,
    named_numbers,
    number,
    observations_of_episode,
    require_declared_widths,
    require_spaces,
    say,
    scene_of,
)
from entity_gym.serialization import Episode, Trace
from entity_gym.serialization._internal import Chunks, episodes_to_show
from entity_gym.viewer import Replay
from entity_gym.viewer._internal import MEGABYTES

# Pillow holds all pictures of a GIF at once, at a byte for each pixel.
_MOST_PIXELS = 2_000_000_000


@click.command(cls=TraceCommand)
@click.argument("file", type=trace_to_read)
@click.option(
    "--episode",
    "wanted",
    type=int,
    help="The episode's number.  [default: 0; with --html, episodes from best to worst]",
)
@click.option(
    "--html", type=trace_to_write, help="Write a page for a browser to this file instead."
)
@click.option(
    "--megabytes",
    type=click.FloatRange(0, min_open=True),
    default=MEGABYTES,
    show_default=True,
    help="The most that the page may take.",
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
def replay(
    file: str,
    wanted: int | None,
    html: str | None,
    megabytes: float,
    gif: str | None,
    size: int,
    fps: float,
    recover: bool,
) -> None:
    """Step through an episode of the trace FILE. Enter goes on; q quits."""
    if isnan(fps):
        raise InvalidArgument("--fps must be a number, got nan")
    if html is not None and gif is not None:
        raise click.UsageError("Give either --html or --gif.")
    trace = load_trace(file, recover, skim=html is not None)
    require_spaces(trace, file)
    if html is not None:
        _write_page(trace, wanted, html, megabytes)
        return
    wanted = wanted or 0
    chunks = Chunks(trace.samples, wants_progress_bar())
    episode = episodes_to_show(chunks, trace.subsample, [wanted])[wanted]
    require_declared_widths(episode, trace.obs_space)
    if not episode.steps and episode.final is None:
        raise InvalidArgument(f"subsampling kept no frame of episode {wanted}")
    bounds = bounds_of_episode(episode, trace.obs_space)
    observations = observations_of_episode(episode)
    if gif is None:
        with suppress(Quit, KeyboardInterrupt):
            _step_through(trace, episode, observations, bounds)
        return
    if episode.steps * size**2 > _MOST_PIXELS:
        raise InvalidArgument(
            f"{episode.steps:,} steps at --size {size} pass the limit of {_MOST_PIXELS:,} pixels "
            f"for a GIF; give --size {isqrt(_MOST_PIXELS // episode.steps)} or less"
        )
    with needs_extra("gif", "Writing a GIF"):
        from PIL import Image
    assert episode.step_numbers is not None
    # Subsampling may have dropped the last step, and then the final observation's is not known.
    steps = [*episode.step_numbers, episode.steps if trace.subsample == 1 else None]
    images = (
        Image.fromarray(render_observation(obs, trace.obs_space, bounds, size, step=step))
        for obs, step in zip(observations, steps, strict=False)
    )
    set_aside(gif)
    try:
        next(images).save(
            gif, "GIF", save_all=True, append_images=images, duration=1000 / fps, loop=0
        )
    except OSError as error:
        # A failed write, unlike a failed open, does not name its file.
        raise OSError(error.errno, error.strerror or str(error), gif) from error
    legend = describe_legend(
        scene_of(next(observations_of_episode(episode)), trace.obs_space, bounds)
    )
    say(f"Wrote episode {wanted} to {gif}", *(f"  {line}" for line in legend))


def _write_page(trace: Trace, wanted: int | None, html: str, megabytes: float) -> None:
    page = Replay(trace, wanted, megabytes=megabytes, progress_bar=wants_progress_bar())
    page.save(html)
    say(f"Wrote {html}, {os.path.getsize(html) / 1e6:.2f} MB: {page.summary}")


def _step_through(
    trace: Trace, episode: Episode, observations: Iterator[Observation], bounds: Bounds | None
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
        say(*lines)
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
