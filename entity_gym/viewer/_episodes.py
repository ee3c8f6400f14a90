"""A recorded episode as JSON, with its steps compressed."""

import json
import zlib
from base64 import b64encode
from collections.abc import Iterator
from functools import partial
from math import nan
from typing import Any

import numpy as np

from entity_gym.env import VecContinuousActionMask, VecObs, VecSelectEntityActionMask
from entity_gym.errors import InvalidArgument, TraceFormatError
from entity_gym.ragged._internal import Array
from entity_gym.rendering._internal import bounds_of_episode, require_declared_widths
from entity_gym.serialization import Episode, Trace
from entity_gym.viewer._describing import describe_step
from entity_gym.viewer._json import Json, json_number, json_numbers

# The browser unpacks an episode into one string, which cannot be much longer.
_MOST_UNPACKED_BYTES = 400_000_000


class NoRoom(InvalidArgument):
    """An episode does not fit in what is left of the page."""


def describe_episode(trace: Trace, episode: Episode, room: float) -> Json:
    """`room` is the most bytes that it may take."""
    assert episode.rewards is not None
    require_declared_widths(episode, trace.obs_space)
    described = {
        "number": episode.number,
        "player": episode.number % trace.num_players,
        "total": json_number(episode.total_reward),
        "ending": "truncated"
        if episode.truncated
        else "over"
        if episode.complete
        else "incomplete",
        "stepNumbers": episode.step_numbers,
        "rewards": json_numbers(episode.rewards.tolist()),
        "values": None if episode.values is None else json_numbers(episode.values.tolist()),
        "packedSteps": _packed_steps(trace, episode, room),
    }
    if size_in_page(described) > room:
        raise NoRoom(f"episode {episode.number} does not fit")
    return described


def size_in_page(described: Json) -> int:
    return len(json.dumps([described])) + len(", ")


def _packed_steps(trace: Trace, episode: Episode, room: float) -> str:
    """A line of JSON for each step, compressed and in base64. It stops once `room` is spent."""
    compressor, packed, unpacked_bytes = zlib.compressobj(), bytearray(), 0
    for count, step in enumerate(_steps(trace, episode)):
        line = json.dumps(step, allow_nan=False, separators=(",", ":")) + "\n"
        packed += compressor.compress(line.encode())
        unpacked_bytes += len(line)
        if len(packed) * 4 / 3 > room:
            raise NoRoom(
                f"only {count:,} of the {episode.steps:,} steps of episode {episode.number} fit"
            )
        if unpacked_bytes > _MOST_UNPACKED_BYTES:
            raise InvalidArgument(
                f"episode {episode.number} is too long for a browser: {count:,} steps already "
                f"unpack to {_MOST_UNPACKED_BYTES:,} bytes; record it with subsampling"
            )
    return b64encode(packed + compressor.flush()).decode()


def _steps(trace: Trace, episode: Episode) -> Iterator[Json]:
    bounds = bounds_of_episode(episode, trace.obs_space, with_hidden=True)
    describe = partial(describe_step, trace.obs_space, trace.action_space, bounds=bounds)
    unused = np.zeros(episode.steps, np.float32), np.zeros(episode.steps, np.bool_)
    frames = VecObs(
        episode.entities, episode.visible, episode.masks, *unused, {}, grids=episode.grids
    )
    try:
        for frame in range(episode.steps):
            choices = {name: rows[frame].as_array() for name, rows in episode.actions.items()}
            known = {name: _probabilities(episode, name, frame, trace) for name in choices}
            yield describe(
                frames,
                frame,
                choices=choices,
                probabilities={name: rows for name, rows in known.items() if rows is not None},
                value=nan if episode.values is None else episode.values[frame],
            )
        if episode.final is not None:
            # Nobody acts on the final observation, whatever its masks ask for.
            yield describe(episode.final) | {"actions": []}
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise TraceFormatError(
            f"episode {episode.number} does not fit the trace's spaces or its own masks: {error}"
        ) from None


def _probabilities(episode: Episode, name: str, frame: int, trace: Trace) -> Array | None:
    """From the logits. Without them, only the probability of the choice that was made is known."""
    mask: Any = episode.masks[name][frame]
    if isinstance(mask, VecContinuousActionMask) or not (actors := mask.actors.items()):
        return None
    space: Any = trace.action_space[name]
    selects = isinstance(mask, VecSelectEntityActionMask)
    width = mask.actees.items() if selects else len(space)
    if name in episode.logits and episode.logits[name].size1(frame):
        logits = episode.logits[name][frame].as_array().astype(np.float64)
        # Those of a select-entity action may be padded.
        logits = logits[:, :width] if selects else logits
        if mask.mask is not None:
            logits[~mask.mask.as_array().reshape(actors, width)] = -np.inf
        with np.errstate(invalid="ignore"):
            weights: Array = np.exp(logits - logits.max(axis=1, keepdims=True, initial=-np.inf))
        weights /= weights.sum(axis=1, keepdims=True)
        return weights
    if name in episode.logprobs and episode.logprobs[name].size1(frame):
        rows = np.full((actors, width), np.nan)
        chosen = episode.actions[name][frame].as_array().ravel()
        with np.errstate(over="ignore"):
            rows[np.arange(actors), chosen] = np.exp(
                episode.logprobs[name][frame].as_array().ravel()
            )
        return rows
    return None
