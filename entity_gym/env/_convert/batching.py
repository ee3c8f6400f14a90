"""Turn a list of observations into a batch, one field at a time.

The column-wise code only notices that something is off. It then has the observations checked one
by one, which names the fault or shows that they are merely in a rare form.

It makes no list or tuple for each environment. Hundreds of those at once would wake Python's cycle
collector on every step, which then scans all the observations and doubles the time.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import repeat
from math import isnan
from operator import attrgetter, is_, itemgetter
from struct import error as struct_error
from typing import Any, TypeVar

import numpy as np

from entity_gym._util import plain_name
from entity_gym.env._convert.columns import (
    Irregular,
    bool_array,
    float_array,
    int_array,
    join_blocks,
    join_vectors,
    no_rows,
    repeated,
    stack_rows,
)
from entity_gym.env._convert.entity_columns import EntityColumns
from entity_gym.env._convert.mask_batching import ActionIds, mask_batcher
from entity_gym.env._implied_ids import without_implied_ids
from entity_gym.env._observation import (
    TWO_EMPTY_TUPLES,
    Observation,
    ObservationChecker,
    ObsFilter,
    as_cells,
    check_cells,
    replaced,
    single_row,
    single_value,
)
from entity_gym.env._spaces import (
    GLOBAL_ENTITY,
    ActionSpace,
    ObsSpace,
    entity_types,
    has_global_entity,
)
from entity_gym.env._vec_obs import (
    Metric,
    Observed,
    Outcome,
    VecObs,
    VisibleFlags,
    assemble,
    metric_of,
)
from entity_gym.errors import InvalidObservation
from entity_gym.ragged._internal import Array, Bools, Floats, Ints, has_nan, wrap_bool, wrap_f32

T = TypeVar("T")
_FEATURES, _IDS, _ACTIONS = attrgetter("features"), attrgetter("ids"), attrgetter("actions")
_GLOBAL_FEATURES, _VISIBLE = attrgetter("global_features"), attrgetter("visible")
_REWARD, _DONE = attrgetter("reward"), attrgetter("done")
_TRUNCATED, _METRICS = attrgetter("truncated"), attrgetter("metrics")
_GRIDS = attrgetter("grids")
_union = set().union
_BOOL = np.dtype(np.bool_)

_SURPRISES = (
    Irregular,
    AttributeError,
    InvalidObservation,
    LookupError,
    OverflowError,
    TypeError,
    ValueError,
    struct_error,
)


def in_env(env_id: int, error: Exception) -> InvalidObservation:
    return InvalidObservation(f"env {env_id}: {error}")


class Batcher:
    """Batches the observations of one pair of spaces.

    :param obs_filter: Narrows each observation from `obs_space` on the way.
    :param thorough: Also refuse what `ValidatingEnv` refuses.
    """

    _filter: ObsFilter | None = None  # Old pickles lack it.

    def __init__(
        self,
        obs_space: ObsSpace,
        action_space: Mapping[str, ActionSpace],
        obs_filter: ObsFilter | None = None,
        thorough: bool = False,
    ) -> None:
        self._retarget = obs_filter.keep_types if obs_filter and obs_filter.changes_types else None
        self._filter, self._columns = obs_filter, obs_filter.columns if obs_filter else {}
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
            blank.grids = {n: np.zeros(g.shape, _BOOL) for n, g in self._checker.grids.items()}
            return self.batch([blank])[:0]
        slots = range(len(observations))
        outcome = self.outcome(observations, slots)
        observed, _ = self.observed(observations, slots)
        return assemble(observed, outcome, None)

    def outcome(
        self, observations: Sequence[Observation], slots: Sequence[int], first: int = 0
    ) -> Outcome:
        try:
            rewards = [*map(_REWARD, observations)]
            reward, truncated = float_array(rewards), np.zeros(len(rewards), _BOOL)
            if self._thorough and any(map(isnan, rewards)):
                raise Irregular
            if eventful := [
                obs for obs in observations if obs.done or obs.metrics or obs.truncated
            ]:
                return _eventful_outcome(reward, truncated, observations, eventful)
            return Outcome(reward, np.zeros(len(rewards), _BOOL), {}, truncated)
        except _SURPRISES:
            _for_each(self._checker.check_outcome, observations, slots, first)
            raise

    def observed(
        self,
        observations: Sequence[Observation],
        slots: Sequence[int],
        first: int = 0,
        final: bool = False,
    ) -> tuple[Observed, dict[str, ActionIds]]:
        """Errors name an environment by its slot plus `first`.

        With `final`, the observations end their episodes and nobody will act on them.
        """
        if self._retarget is not None:
            observations = _for_each(self._retarget, observations, slots, first)
        try:
            return self._observed(observations)
        except _SURPRISES:
            pass
        regular = self._regular_final if final and not self._thorough else self._regular
        return self._observed(_for_each(regular, observations, slots, first))

    def with_global_features(self, obs: Observation) -> Observation:
        """Fill in zeros where a game ended without global features. Nothing bootstraps from it."""
        if obs.truncated or np.size(obs.global_features):
            return obs
        return replaced(obs, global_features=[0.0] * self._global_width)

    def _observed(
        self, observations: Sequence[Observation]
    ) -> tuple[Observed, dict[str, ActionIds]]:
        by_type, ids = [*map(_FEATURES, observations)], [*map(_IDS, observations)]
        actions, global_rows = [*map(_ACTIONS, observations)], map(_GLOBAL_FEATURES, observations)
        present, named, asked = _union(*by_type), _union(*ids), _union(*actions)
        if not (present <= self._types >= named and asked <= self._actions):
            raise Irregular
        size, thorough, columns = len(by_type), self._thorough, self._columns
        features, counts, lengths = {}, {}, {}
        for name, width in self._widths.items():
            if name in present:
                blocks = [each.get(name, ()) for each in by_type]
                rows = list(map(len, blocks))
                if not width and 0 in rows and any(map(is_, blocks, repeat(TWO_EMPTY_TUPLES))):
                    raise Irregular
                values = join_blocks(blocks, rows, width)
                if thorough and width and has_nan(values):
                    raise Irregular
                if thorough and name in self._checker.categories:
                    self._checker.check_categories(name, values)
                sizes = int_array(rows)
            else:
                (rows, sizes), values = repeated(0, size), no_rows(width)
            if name in columns:
                values = values.take(columns[name], axis=1)
            counts[name], lengths[name] = rows, sizes
            features[name] = wrap_f32(values, sizes)
        if self._global_width or self._has_global:
            values = self._global_features([*global_rows])
            if self._has_global:
                lengths[GLOBAL_ENTITY] = repeated(1, size)[1]
                features[GLOBAL_ENTITY] = wrap_f32(values, lengths[GLOBAL_ENTITY])
        elif any(map(len, global_rows)):
            raise Irregular

        visible = VisibleFlags()
        visible.features = features
        if any(map(_VISIBLE, observations)):
            self._fill_visible(visible, [*map(_VISIBLE, observations)], counts, lengths)

        entities = EntityColumns(counts, lengths, ids, named)
        if thorough and named:
            entities.require_sound_ids()
        masks, action_ids = {}, {}
        for name, batcher in self._mask_batchers:
            if name in asked:
                column = [each.get(name) for each in actions]
                masks[name], action_ids[name] = batcher.batch(column, entities)
            else:
                masks[name], action_ids[name] = batcher.nobody(size)
        # Looking at the first finds a game that never declared its maps, at no cost to the others.
        has_grids = self._checker.grids or "grids" in getattr(observations[0], "__dict__", ())
        grids = self._grids(observations) if has_grids else {}
        return Observed(features, visible, masks, grids), action_ids

    def _grids(self, observations: Sequence[Observation]) -> dict[str, Array]:
        by_name, declared = [*map(_GRIDS, observations)], self._checker.grids
        if sum(map(len, by_name)) != len(declared) * len(by_name):
            raise Irregular
        grids = {}
        for name, grid in declared.items():
            cells = grids[name] = as_cells([*map(itemgetter(name), by_name)], name)
            if cells.shape[1:] != grid.shape:
                raise Irregular
            if self._thorough:
                check_cells(cells, name, grid)
        return self._filter.keep_channels(grids) if self._filter else grids

    def _global_features(self, rows: Sequence[Any]) -> Floats:
        values = stack_rows(rows, self._global_width)
        if self._thorough and has_nan(values):
            raise Irregular
        columns = self._columns.get(GLOBAL_ENTITY)
        return values if columns is None else values.take(columns, axis=1)

    def _fill_visible(
        self,
        visible: VisibleFlags,
        by_type: Sequence[Mapping[str, Any]],
        counts: dict[str, list[int]],
        lengths: dict[str, Ints],
    ) -> None:
        flagged = _union(*by_type)
        if not flagged <= self._types:
            raise Irregular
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


def _eventful_outcome(
    reward: Floats,
    truncated: Bools,
    observations: Sequence[Observation],
    eventful: list[Observation],
) -> Outcome:
    done = bool_array([*map(_DONE, observations)])
    if any(map(_TRUNCATED, eventful)):
        if not all(map(_DONE, filter(_TRUNCATED, eventful))):
            raise Irregular
        truncated = bool_array([*map(_TRUNCATED, observations)])
    metrics: dict[str, Metric] = {}
    if reports := [*filter(None, map(_METRICS, eventful))]:
        values = defaultdict(list)
        for report in reports:
            for name, value in report.items():
                values[name].append(value)
        for name, column in values.items():
            float_array(column)  # Refuses what `float` would let through, such as "1".
            metrics[plain_name(name)] = metric_of(list(map(float, column)))
    return Outcome(reward, done, metrics, truncated)


def _for_each(
    function: Callable[[Observation], T],
    observations: Sequence[Observation],
    slots: Sequence[int],
    first: int,
) -> list[T]:
    results = []
    for slot, obs in zip(slots, observations, strict=True):
        try:
            results.append(function(obs))
        except InvalidObservation as error:
            raise in_env(first + slot, error) from None
    return results


def _given(values: Mapping[str, Any]) -> list[tuple[str, Any]]:
    return [(name, value) for name, value in values.items() if value is not None]


def _floats(values: Any) -> Floats:
    return np.array(values if isinstance(values, np.ndarray) else list(values), np.float32)


def _regular_mask(mask: Any) -> Any:
    mask = without_implied_ids(mask)
    for name, value in _given(vars(mask)):
        if name.endswith(("_ids", "_types")):
            setattr(mask, name, list(value))
    if getattr(mask, "mask", None) is not None:
        mask.mask = [list(row) if hasattr(row, "__len__") else row for row in mask.mask]
    return mask
