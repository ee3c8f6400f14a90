"""Conformance checks for a vectorizer."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from typing import Any

import numpy as np

from entity_gym._util import plain_name
from entity_gym.env import (
    ActionSpace,
    ObsSpace,
    SelectEntityActionSpace,
    VecCategoricalActionMask,
    VecContinuousActionMask,
    VecEnv,
    VecObs,
    VecSelectEntityActionMask,
)
from entity_gym.env._internal import (
    CONTINUOUS_SPACES,
    GLOBAL_ENTITY,
    GLOBAL_SPACES,
    GRID_DTYPES,
    category_fault,
    check_cells,
    entity_types,
    shortened,
)
from entity_gym.errors import InvalidObservation
from entity_gym.ragged import RaggedBufferBool, RaggedBufferF32, RaggedBufferI64
from entity_gym.ragged._internal import Ints, has_nan
from entity_gym.testing._check import CannotCheck
from entity_gym.testing._compare import first_difference
from entity_gym.testing._rollouts import DEFAULT_MAX_STEPS, first_divergence, play_randomly


def check_vec_env(
    vec: VecEnv, *, seed: int = 0, max_steps: int = DEFAULT_MAX_STEPS, determinism: bool = True
) -> None:
    """Reset and step ``vec`` at random, and raise ``InvalidObservation`` for the first fault.

    It checks the layout and indices of every batch, that a batch stays as it was returned and, if
    ``vec`` has ``reseed``, that one seed always gives the same batches. ``vec`` stays open.

    :param determinism: Set it to false for environments that cannot be seeded.
    """
    name, seedable = type(vec).__name__, _reseeded(vec, seed)
    copies: list[VecObs] = []
    previous = None
    for step, batch in enumerate(play_randomly(vec, seed, max_steps)):
        try:
            _check_batch(batch, vec, len(vec), "batch")
            if previous is not None and (change := first_difference(copies[-1], previous)):
                raise InvalidObservation(f"the step changed the batch before it, at {change}")
        except InvalidObservation as error:
            raise InvalidObservation(f"{name}: step {step}: {error}") from None
        copies.append(deepcopy(batch))
        previous = batch
    if determinism and seedable:
        _require_again(copies, vec, seed, max_steps)


def check_batches_repeat(vec: VecEnv, seed: int, max_steps: int) -> str:
    if not _reseeded(vec, seed):
        raise CannotCheck("the vectorizer has no reseed")
    _require_again(list(map(deepcopy, play_randomly(vec, seed, max_steps))), vec, seed, max_steps)
    return "one seed gives the same batches"


def _reseeded(vec: VecEnv, seed: int) -> bool:
    try:
        vec.reseed(shortened(seed))
    except NotImplementedError:
        return False
    return True


def _require_again(batches: list[VecObs], vec: VecEnv, seed: int, max_steps: int) -> None:
    _reseeded(vec, seed)
    if divergence := first_divergence(batches, play_randomly(vec, seed, max_steps)):
        raise InvalidObservation(
            f"{type(vec).__name__}: not deterministic: two runs with one seed differ {divergence}"
        )


def _require(path: str, actual: Any, expected: Any) -> None:
    if not np.array_equal(actual, expected):
        raise InvalidObservation(f"{path} should be {expected}, got {actual}")


def _require_names(path: str, actual: Iterable[str], expected: Iterable[str]) -> None:
    _require(path, list(map(plain_name, actual)), list(map(plain_name, expected)))


def _require_type(path: str, value: Any, expected: type) -> None:
    if not isinstance(value, expected):
        raise InvalidObservation(f"{path} should be a {expected}, got {type(value)}")


def _check_buffer(path: str, buffer: Any, cls: type, sequences: int, width: int) -> Ints:
    _require_type(path, buffer, cls)
    _require(f"{path}.size0()", buffer.size0(), sequences)
    _require(f"{path}.size2()", buffer.size2(), width)
    return buffer.size1()  # type: ignore[no-any-return]


def _check_batch(batch: VecObs, vec: VecEnv, size: int, path: str) -> None:
    _require_type(path, batch, VecObs)
    dtypes = {"reward": "float32", "done": "bool", "truncated": "bool", "env_ids": "int64"}
    for field, dtype in dtypes.items():
        values = getattr(batch, field)
        _require_type(f"{path}.{field}", values, np.ndarray)
        _require(f"{path}.{field}.dtype", values.dtype.name, dtype)
        _require(f"{path}.{field}.shape", values.shape, (size,))
    if has_nan(batch.reward):
        raise InvalidObservation(f"{path}.reward holds NaN")
    _require(f"{path}.done where truncated", batch.done[batch.truncated].all(), True)
    entities = _check_entities(batch, vec, size, path)
    _check_masks(batch, vec.action_space(), entities, path)
    _check_grids(batch, vec.obs_space(), size, path)
    if batch.final is not None:
        ended = batch.env_ids[batch.done]
        if vec.num_players > 1:  # Players who went out earlier are still done.
            ended = np.intersect1d(ended, batch.final.env_ids)
        _check_batch(batch.final, vec, len(ended), f"{path}.final")
        _require(f"{path}.final.env_ids", batch.final.env_ids, ended)


def _check_entities(batch: VecObs, vec: VecEnv, size: int, path: str) -> Ints:
    space = vec.obs_space()
    types = entity_types(space)
    widths = {name: len(entity.features) for name, entity in types.items()}
    if vec.has_global_entity():
        widths[GLOBAL_ENTITY] = len(space.global_features)
    _require_names(f"the types of {path}.features", batch.features, widths)
    counts = {}
    for name, buffer in batch.features.items():
        field = f"{path}.features[{name!r}]"
        counts[name] = _check_buffer(field, buffer, RaggedBufferF32, size, widths[name])
        if has_nan(buffer.as_array()):
            raise InvalidObservation(f"{field} holds NaN")
        if name == GLOBAL_ENTITY:
            _require(f"{field}.size1()", counts[name], np.ones(size, int))
        elif fault := category_fault(
            buffer.as_array(), types[name].features, types[name].categories
        ):
            raise InvalidObservation(f"{field}: feature {fault}")
    for name, flags in batch.visible.items():
        field = f"{path}.visible[{name!r}]"
        lengths = _check_buffer(field, flags, RaggedBufferBool, size, 1)
        _require(f"{field}.size1()", lengths, counts.get(name))
    return sum(counts.values(), np.zeros(size, np.int64))


def _check_grids(batch: VecObs, space: ObsSpace, size: int, path: str) -> None:
    _require_names(f"the keys of {path}.grids", sorted(batch.grids), sorted(space.grids))
    for name, grid in space.grids.items():
        cells, field = batch.grids[name], f"{path}.grids[{name!r}]"
        _require_type(field, cells, np.ndarray)
        _require(f"{field}.shape", cells.shape, (size, *grid.shape))
        if cells.dtype not in GRID_DTYPES:
            raise InvalidObservation(f"{field} should be bool, uint8 or float32, got {cells.dtype}")
        check_cells(cells, name, grid)


def _check_indices(path: str, buffer: Any, entities: Ints) -> Ints:
    lengths = _check_buffer(path, buffer, RaggedBufferI64, len(entities), 1)
    indices, limits = buffer.as_array().ravel(), entities.repeat(lengths)
    for row in np.flatnonzero((indices < 0) | (indices >= limits))[:1]:
        raise InvalidObservation(f"{path} holds index {indices[row]} among {limits[row]} entities")
    return lengths


def _check_masks(
    batch: VecObs, action_space: Mapping[str, ActionSpace], entities: Ints, path: str
) -> None:
    keys = f"the keys of {path}.action_masks"
    _require_names(keys, sorted(batch.action_masks), sorted(action_space))
    for name, space in action_space.items():
        mask: Any = batch.action_masks[name]
        field = f"{path}.action_masks[{name!r}]"
        rows = _check_indices(f"{field}.actors", mask.actors, entities)
        if isinstance(space, GLOBAL_SPACES):
            _require(f"{field}.actors", mask.actors.as_array().ravel(), entities[rows > 0] - 1)
        if isinstance(space, CONTINUOUS_SPACES):
            _require_type(field, mask, VecContinuousActionMask)
            continue
        if isinstance(space, SelectEntityActionSpace):
            _require_type(field, mask, VecSelectEntityActionMask)
            actees = _check_indices(f"{field}.actees", mask.actees, entities)
            _require(f"where {field} has actees", actees > 0, rows > 0)
            rows, width = rows * actees, 1
        else:
            _require_type(field, mask, VecCategoricalActionMask)
            width = len(space)
        if mask.mask is not None:
            lengths = _check_buffer(f"{field}.mask", mask.mask, RaggedBufferBool, len(rows), width)
            _require(f"{field}.mask.size1()", lengths, rows)
