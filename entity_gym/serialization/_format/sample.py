"""A batch, the actions taken on it and their result; and the flat form of all that."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from entity_gym._util import EqualByValue
from entity_gym.env import VecObs
from entity_gym.env._internal import (
    GRID_DTYPES,
    PER_SLOT,
    Flat,
    flatten_batch,
    flatten_buffers,
    unflatten_batch,
    unflatten_buffers,
)
from entity_gym.errors import InvalidArgument, TraceFormatError
from entity_gym.ragged import RaggedBufferF32
from entity_gym.ragged._internal import Array, Bools, Floats, Ints
from entity_gym.serialization._format import version1, version2
from entity_gym.serialization._format.checks import RESULT_KEYS, check_sample
from entity_gym.serialization._format.keys import HAS_LOGITS, RESULT, RESULT_FINAL, VALUES, is_grid
from entity_gym.serialization._format.limits import DTYPES, MAX_DIMENSIONS

_STORABLE = frozenset(DTYPES.values())
_NOT_IN_VERSION_1 = (RESULT, VALUES, "final.", "select.mask", "continuous.", "grids/")


@dataclass(eq=False)
class StepResult(EqualByValue):
    """The result of one step for each episode in it, even if subsampling dropped the frame.

    :param episode: The number of each episode.
    :param reward: The reward for the episode's actions.
    :param done: The step ended the episode.
    :param truncated: A limit cut the episode off.
    :param final: The last observations of the episodes that ended, in order, or ``None``.
    :param abandoned: The episodes that a reset stopped since the step before.
    """

    episode: Ints
    reward: Floats
    done: Bools
    truncated: Bools
    final: VecObs | None = None
    abandoned: Ints = field(default_factory=lambda: np.empty(0, np.int64))


@dataclass
class Sample:
    """A batch and the actions taken on it. Each of its slots is a frame.

    :param obs: The batch. Its ``reward`` and ``done`` come from the step before.
    :param step: For each frame, its position in its episode.
    :param episode: For each frame, the number of its episode.
    :param actions: The values that were passed to ``act``.
    :param probs: Their log-probabilities, if the agent gave any.
    :param logits: The logits of all choices, if the agent gave any.
    :param result: What the actions gave. Version 1 does not store it.
    :param values: For each frame, the return that the agent predicted, or NaN. ``None`` if it gave
        none. Version 1 does not store them, and ``==`` ignores them.
    """

    obs: VecObs
    step: list[int]
    episode: list[int]
    actions: Mapping[str, Any]
    probs: dict[str, RaggedBufferF32]
    logits: dict[str, RaggedBufferF32] | None
    result: StepResult | None = None
    values: Floats | None = field(default=None, compare=False)

    def serialize(self) -> bytes:
        """The sample as bytes, in the format of 0.1.10 if that loses nothing, else in version 2."""
        flat = flatten_sample(self)
        done = flat["done"]
        env_ids = np.arange(len(done), dtype=np.int64)
        defaults = {"truncated": np.zeros(len(done), np.bool_), "env_ids": env_ids}
        if not any(key.startswith(_NOT_IN_VERSION_1) for key in flat) and all(
            flat[key].dtype == default.dtype and np.array_equal(flat[key], default)
            for key, default in defaults.items()
        ):
            return version1.encode_sample(flat)
        version2.checked_size(flat)
        body = version2.encode_samples([flat])
        return version2.MAGIC + version2.encode_record(version2.SAMPLES, body, samples=1)

    @classmethod
    def deserialize(cls, data: bytes) -> "Sample":
        """The inverse of :meth:`serialize`."""
        data = bytes(data)
        try:
            if not data.startswith(version2.MAGIC):
                return checked_sample(version1.decode_sample(data))
            record, split = data.removeprefix(version2.MAGIC), version2.PREFIX_BYTES
            body = version2.decompress(version2.decode_prefix(record[:split]), record[split:])
            return checked_sample(version2.decode_samples(body, 1)[0])
        except TraceFormatError as error:
            raise TraceFormatError(f"the data is not a sample: {error}") from None


def snapshot_batch(batch: VecObs, prefix: str = "") -> Flat:
    """The flat form, safe from whatever the caller does to the batch afterwards."""
    flat = flatten_batch(batch, prefix)
    for start in (prefix, f"{prefix}final.") if batch.final is not None else (prefix,):
        for name in PER_SLOT:
            flat[start + name] = snapshot(flat[start + name], name)
    if batch.grids:
        for key in filter(is_grid, flat):
            flat[key] = np.array(flat[key])
            if flat[key].ndim != 4 or flat[key].dtype not in GRID_DTYPES:
                raise InvalidArgument(
                    f"{key} must be (slots, height, width, channels) of float32, uint8 or bool, "
                    f"got {flat[key].dtype} of shape {flat[key].shape}"
                )
    return flat


def snapshot(values: Any, name: str) -> Array:
    array = np.array(values)
    if array.dtype not in _STORABLE:
        array = array.astype(array.dtype.newbyteorder("="))
    if array.dtype not in _STORABLE or not 1 <= array.ndim <= MAX_DIMENSIONS:
        raise InvalidArgument(
            f"{name} must be an array of numbers, got {array.dtype} of shape {array.shape}"
        )
    return array


def snapshot_choices(actions: Any, probs: Any, logits: Any, values: Any) -> Flat:
    flat: Flat = {}
    for name, buffers in (("actions", actions), ("probs", probs), ("logits", logits)):
        try:
            flatten_buffers(name, {} if buffers is None else buffers, flat)
        except AttributeError:
            raise InvalidArgument(f"{name} must map action names to ragged buffers") from None
    if logits is not None:
        flat[HAS_LOGITS] = np.empty(0, np.bool_)
    if values is not None:
        given = snapshot(values, VALUES)
        if given.ndim != 1:
            raise InvalidArgument(f"values must list one number per slot, got shape {given.shape}")
        with np.errstate(over="ignore"):
            flat[VALUES] = given.astype(np.float32)
    return flat


def _integers(values: Any, name: str) -> Ints:
    array = np.array(values)
    if array.ndim != 1 or (len(array) and array.dtype.kind not in "iu"):
        raise InvalidArgument(f"{name} must list integers, got {array.dtype} {array.shape}")
    return array.astype(np.int64)


def flatten_sample(sample: Sample) -> Flat:
    """The flat form of a sample. Later changes to the sample do not affect the result."""
    try:
        flat = snapshot_batch(sample.obs)
    except (AttributeError, StopIteration):
        raise InvalidArgument("a sample's obs must be a VecObs of ragged buffers") from None
    flat |= snapshot_choices(sample.actions, sample.probs, sample.logits, sample.values)
    flat["step"] = _integers(sample.step, "step")
    flat["episode"] = _integers(sample.episode, "episode")
    if (result := sample.result) is not None:
        for key in RESULT_KEYS:
            convert = _integers if key.endswith(("episode", "abandoned")) else snapshot
            flat[key] = convert(getattr(result, key.removeprefix(RESULT)), key)
        if result.final is not None:
            flat |= snapshot_batch(result.final, RESULT_FINAL)
    return flat


def checked_sample(flat: Flat) -> Sample:
    check_sample(flat)
    # Buffers never write to their rows, but callers do write to the other arrays.
    own = {k: a if "/" in k and not is_grid(k) else a.copy() for k, a in flat.items()}
    return unflatten_sample(own)


def unflatten_sample(flat: Flat) -> Sample:
    """Build a `Sample` from its flat form, without checks. It may share the arrays of `flat`."""
    result = None
    if RESULT + "episode" in flat:
        episode, reward, done, truncated, abandoned = (flat[key] for key in RESULT_KEYS)
        final = unflatten_batch(flat, RESULT_FINAL) if RESULT_FINAL + "done" in flat else None
        result = StepResult(episode, reward, done, truncated, final, abandoned)
    return Sample(
        unflatten_batch(flat),
        flat["step"].tolist(),
        flat["episode"].tolist(),
        unflatten_buffers("actions", flat),
        unflatten_buffers("probs", flat),
        unflatten_buffers("logits", flat) if HAS_LOGITS in flat else None,
        result,
        flat.get(VALUES),
    )
