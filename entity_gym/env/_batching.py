"""Turn a list of observations into a batch, one field at a time.

The column-wise code only notices that something is off. It then has the observations checked one
by one, which names the fault or shows that they are merely in a rare form.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from struct import error as struct_error
from typing import Any, NamedTuple, TypeVar

import numpy as np

from entity_gym.env._checks import ObservationChecker, single_row, single_value
from entity_gym.env._columns import (
    Irregular,
    bool_array,
    float_array,
    int_array,
    join_blocks,
    join_vectors,
    stack_rows,
)
from entity_gym.env._filter import ObsFilter
from entity_gym.env._indexing import EntityColumns
from entity_gym.env._mask_batching import Roles, mask_batcher
from entity_gym.env._metric import Metric, metric_of
from entity_gym.env._observation import TWO_EMPTY_TUPLES, Observation, replaced
from entity_gym.env._spaces import (
    GLOBAL_ENTITY,
    ActionSpace,
    ObsSpace,
    entity_types,
    has_global_entity,
)
from entity_gym.env._vec_masks import VecActionMask
from entity_gym.env._vec_obs import VecObs, VisibleFlags, visible_flags
from entity_gym.errors import InvalidObservation
from entity_gym.ragged import RaggedBufferF32
from entity_gym.ragged._arrays import Bools, Floats, Ints, has_nan
from entity_gym.ragged._backend import wrap_bool, wrap_f32

T = TypeVar("T")
_BOOL = np.dtype(np.bool_)

_SURPRISES = (
    Irregular,
    AttributeError,
    LookupError,
    OverflowError,
    TypeError,
    ValueError,
    struct_error,
)


class Outcome(NamedTuple):
    """The results of a step, in the order of `VecObs`'s fields."""

    reward: Floats
    done: Bools
    metrics: dict[str, Metric]
    truncated: Bools


class Scene(NamedTuple):
    """The entities and actors of a batch, in the order of `VecObs`'s fields."""

    features: dict[str, RaggedBufferF32]
    visible: VisibleFlags
    action_masks: dict[str, VecActionMask]

    def with_outcome(
        self, outcome: Outcome, final: VecObs | None = None, env_ids: Ints | None = None
    ) -> VecObs:
        reward, done, metrics, truncated = outcome
        return VecObs(*self, reward, done, metrics, truncated, final, env_ids)


def in_env(env_id: int, error: Exception) -> InvalidObservation:
    return InvalidObservation(f"env {env_id}: {error}")


class Batcher:
    """Batches the observations of one pair of spaces.

    :param obs_filter: Narrows each observation from `obs_space` on the way.
    :param thorough: Also refuse what `ValidatingEnv` refuses.
    """

    def __init__(
        self,
        obs_space: ObsSpace,
        action_space: Mapping[str, ActionSpace],
        obs_filter: ObsFilter | None = None,
        thorough: bool = False,
    ) -> None:
        self._retarget = obs_filter.keep_types if obs_filter and obs_filter.changes_types else None
        self._columns = obs_filter.columns if obs_filter else {}
        space = obs_filter.kept_types if obs_filter else obs_space
        self._checker = ObservationChecker(space, action_space, thorough)
        self._thorough = thorough
        self._widths = {name: len(entity.features) for name, entity in entity_types(space).items()}
        self._types = frozenset(self._widths)
        self._global_width = len(space.global_features)
        shown_globals = self._columns.get(GLOBAL_ENTITY, space.global_features)
        self._has_global = bool(shown_globals) or has_global_entity(ObsSpace(), action_space)
        self._actions = frozenset(action_space)
        self._mask_batchers = [
            (name, mask_batcher(name, action, self._types, thorough))
            for name, action in action_space.items()
        ]

    def batch(self, observations: Sequence[Observation]) -> VecObs:
        if not observations:
            blank = Observation(done=False, reward=0, global_features=[0] * self._global_width)
            return self.batch([blank])[:0]
        env_ids = range(len(observations))
        outcome = self.outcome(observations, env_ids)
        return self.scene(observations, env_ids)[0].with_outcome(outcome)

    def outcome(self, observations: Sequence[Observation], env_ids: Iterable[int]) -> Outcome:
        try:
            return self._outcome(observations)
        except _SURPRISES:
            _for_each(self._checker.check_outcome, observations, env_ids)
            raise

    def scene(
        self, observations: Sequence[Observation], env_ids: Iterable[int], final: bool = False
    ) -> tuple[Scene, dict[str, Roles]]:
        """With `final`, the observations end their episodes and nobody will act on them."""
        if self._retarget is not None:
            env_ids = list(env_ids)
            observations = _for_each(self._retarget, observations, env_ids)
        try:
            return self._scene(observations)
        except _SURPRISES:
            pass
        regular = self._regular_final if final and not self._thorough else self._regular
        return self._scene(_for_each(regular, observations, env_ids))

    def with_global_features(self, obs: Observation) -> Observation:
        """Fill in zeros where a game ended without global features. Nothing bootstraps from it."""
        if obs.truncated or np.size(obs.global_features):
            return obs
        return replaced(obs, global_features=[0.0] * self._global_width)

    def _outcome(self, observations: Sequence[Observation]) -> Outcome:
        reward = float_array([obs.reward for obs in observations])
        if self._thorough and has_nan(reward):
            raise Irregular
        done, truncated = np.zeros(len(reward), _BOOL), np.zeros(len(reward), _BOOL)
        metrics: dict[str, Metric] = {}
        eventful = [obs for obs in observations if obs.done or obs.metrics or obs.truncated]
        if not eventful:
            return Outcome(reward, done, metrics, truncated)
        done = bool_array([obs.done for obs in observations])
        if cut_off := [obs.done for obs in eventful if obs.truncated]:
            if not all(cut_off):
                raise Irregular
            truncated = bool_array([obs.truncated for obs in observations])
        if reports := [obs.metrics for obs in eventful if obs.metrics]:
            values = defaultdict(list)
            for report in reports:
                for name, value in report.items():
                    values[name].append(value)
            for name, column in values.items():
                float_array(column)  # Refuses what `float` would let through, such as "1".
                metrics[name] = metric_of(list(map(float, column)))
        return Outcome(reward, done, metrics, truncated)

    def _scene(self, observations: Sequence[Observation]) -> tuple[Scene, dict[str, Roles]]:
        by_type = [obs.features for obs in observations]
        ids = [obs.ids for obs in observations]
        present, named = _keys(by_type, self._types), _keys(ids, self._types)
        features, counts, lengths = {}, {}, {}
        finish = self._thorough or self._columns
        for name, width in self._widths.items():
            if name in present:
                blocks = [each.get(name, ()) for each in by_type]
                rows = counts[name] = list(map(len, blocks))
                lengths[name] = int_array(rows)
                if not width and 0 in rows and any(block is TWO_EMPTY_TUPLES for block in blocks):
                    raise Irregular
                values = join_blocks(blocks, rows, width)
            else:
                counts[name] = [0] * len(by_type)
                lengths[name] = int_array(counts[name])
                values = np.empty((0, width), np.float32)
            features[name] = wrap_f32(
                self._finish(name, values) if finish else values, lengths[name]
            )
        global_rows = [obs.global_features for obs in observations]
        if self._global_width or self._has_global:
            values = stack_rows(global_rows, self._global_width)
            values = self._finish(GLOBAL_ENTITY, values) if finish else values
            if self._has_global:
                features[GLOBAL_ENTITY] = wrap_f32(values, int_array([1] * len(by_type)))
        elif any(map(len, global_rows)):
            raise Irregular

        visible = visible_flags(features)
        if [obs for obs in observations if obs.visible]:
            self._fill_visible(visible, [obs.visible for obs in observations], counts, lengths)

        entities = EntityColumns(counts, lengths, ids, named)
        if self._thorough and named:
            entities.require_sound_ids()
        actions = [obs.actions for obs in observations]
        asked = _keys(actions, self._actions)
        masks, roles = {}, {}
        for name, batcher in self._mask_batchers:
            if name in asked:
                column = [each.get(name) for each in actions]
                masks[name], roles[name] = batcher.batch(column, entities)
            else:
                masks[name], roles[name] = batcher.nobody(len(actions))
        return Scene(features, visible, masks), roles

    def _finish(self, name: str, values: Floats) -> Floats:
        if self._thorough and has_nan(values):
            raise Irregular
        return values.take(self._columns[name], axis=1) if name in self._columns else values

    def _fill_visible(
        self,
        visible: VisibleFlags,
        by_type: list[Mapping[str, Any]],
        counts: dict[str, list[int]],
        lengths: dict[str, Ints],
    ) -> None:
        flagged = _keys(by_type, self._types)
        for name, rows in counts.items():
            if name in flagged:
                pairs = zip(by_type, rows)
                flags = [each[name] if name in each else (True,) * size for each, size in pairs]
                if list(map(len, flags)) != rows:
                    raise Irregular
                column = join_vectors(flags, sum(rows))
                visible[name] = wrap_bool(column.astype(np.bool_), lengths[name])

    def _regular(self, obs: Observation) -> Observation:
        """Check an observation, and put it in the form that the column-wise code reads."""
        self._checker.check(obs)
        return replaced(
            obs,
            features={name: _floats(rows) for name, rows in _given(obs.features)},
            ids={name: list(ids) for name, ids in _given(obs.ids)},
            visible={name: _floats([*map(single_value, v)]) for name, v in _given(obs.visible)},
            global_features=_floats(single_row(obs.global_features)),
            actions={name: _regular_mask(mask) for name, mask in _given(obs.actions)},
        )

    def _regular_final(self, obs: Observation) -> Observation:
        # 0.1.10 never batched an episode's last observation, so programs may leave out its global
        # features or keep stale masks and flags in it.
        obs = self.with_global_features(obs)
        if isinstance(obs.visible, Mapping):
            fitting = {n: v for n, v in _given(obs.visible) if len(v) == obs.num_entities(n)}
            obs = replaced(obs, visible=fitting)
        self._checker.check_entities(obs)
        try:
            self._checker.check_actions(obs)
        except InvalidObservation:
            obs = replaced(obs, actions={})
        return self._regular(obs)


def _keys(mappings: list[Mapping[str, Any]], declared: frozenset[str]) -> set[str]:
    keys = set().union(*mappings)
    if not keys <= declared:
        raise Irregular
    return keys


def _for_each(
    function: Callable[[Observation], T],
    observations: Sequence[Observation],
    env_ids: Iterable[int],
) -> list[T]:
    results = []
    for env_id, obs in zip(env_ids, observations, strict=True):
        try:
            results.append(function(obs))
        except InvalidObservation as error:
            raise in_env(env_id, error) from None
    return results


def _given(values: Mapping[str, Any]) -> list[tuple[str, Any]]:
    return [(name, value) for name, value in values.items() if value is not None]


def _floats(values: Any) -> Floats:
    return np.array(values if isinstance(values, np.ndarray) else list(values), np.float32)


def _regular_mask(mask: Any) -> Any:
    mask = copy(mask)
    for name, value in _given(vars(mask)):
        if name.endswith(("_ids", "_types")):
            setattr(mask, name, list(value))
    if getattr(mask, "mask", None) is not None:
        mask.mask = [list(row) if hasattr(row, "__len__") else row for row in mask.mask]
    return mask
