"""Make a batch of the buffers that a library has filled."""

from collections.abc import Mapping
from itertools import count
from operator import itemgetter

import numpy as np

from entity_gym.env import (
    ActionSpace,
    Metric,
    ObsSpace,
    SelectEntityActionSpace,
    VecActionMask,
    VecCategoricalActionMask,
    VecContinuousActionMask,
    VecObs,
    VecSelectEntityActionMask,
)
from entity_gym.env._internal import (
    CONTINUOUS_SPACES,
    GLOBAL_ENTITY,
    ObsFilter,
    VisibleFlags,
    entity_types,
    has_global_entity,
)
from entity_gym.errors import NativeError
from entity_gym.native._buffers import PER_ACTION, PER_SLOT, PER_TYPE, Buffers
from entity_gym.ragged._internal import Array, wrap_bool, wrap_f32, wrap_i64

_CATEGORICAL, _SELECT, _CONTINUOUS = range(3)


class Reader:
    """Reads batches under one filter. The library counts entity indices in `order`."""

    def __init__(
        self,
        obs_space: ObsSpace,
        action_space: Mapping[str, ActionSpace],
        metrics: list[str],
        wanted: ObsSpace,
    ) -> None:
        self.now = _Scene(obs_space, action_space, wanted, 0)
        self.order = [list(obs_space.entities).index(name) for name in entity_types(wanted)]
        self._final = _Scene(obs_space, action_space, wanted, self.now.end)
        self._metrics = metrics

    def batch(self, buffers: Buffers, slots: int) -> VecObs:
        views, sizes = buffers.shown.views, buffers.sizes
        batch = self.now.read(views, sizes, slots)
        if ended := sizes[self.now.end]:
            batch.final = self._final.read(views, sizes, ended)
        if self._metrics:
            for scene, totals in zip((batch, batch.final), buffers.metrics.tolist(), strict=True):
                for name, (values, total, low, high) in zip(self._metrics, totals, strict=True):
                    if values and scene is not None:
                        scene.metrics[name] = Metric(int(values), total, low, high)
        return batch


class _Scene:
    """Reads the buffers from number `first` up to `end`."""

    def __init__(
        self,
        obs_space: ObsSpace,
        action_space: Mapping[str, ActionSpace],
        wanted: ObsSpace,
        first: int,
    ) -> None:
        columns = ObsFilter(obs_space, action_space, wanted).columns
        self._first, self._global = first, first + PER_SLOT
        places = dict(zip(obs_space.entities, count(self._global + PER_TYPE, PER_TYPE)))
        self._types = [(name, places[name], columns.get(name)) for name in entity_types(wanted)]
        first_action = self._global + PER_TYPE * (len(places) + 1)
        self._actions = [
            (name, at, _kind_of(space))
            for (name, space), at in zip(action_space.items(), count(first_action, PER_ACTION))
        ]
        self.end = first_action + PER_ACTION * len(action_space)
        self._per_slot = [*range(first, self._global), *(at + 1 for _, at, _ in self._types)]
        self._per_slot += [at + 1 for _, at, _ in self._actions]
        self._per_slot_sizes = itemgetter(*self._per_slot)
        self._has_global = has_global_entity(wanted, action_space)
        self._global_width = len(wanted.global_features)
        self._global_columns = columns.get(GLOBAL_ENTITY)
        self._ones = np.ones(0, np.int64)

    def read(self, views: list[Array], sizes: list[int], slots: int) -> VecObs:
        if self._per_slot_sizes(sizes).count(slots) != len(self._per_slot):
            at = next(at for at in self._per_slot if sizes[at] != slots)
            raise NativeError(f"the library gave {sizes[at]} rows in buffer {at}; expected {slots}")
        each_slot = slice(slots)
        visible = VisibleFlags()
        visible.features = features = {}
        for name, at, columns in self._types:
            values, lengths = views[at][: sizes[at]], views[at + 1][each_slot]
            features[name] = wrap_f32(
                values if columns is None else values.take(columns, 1), lengths
            )
            if sizes[at + 2] >= 0:
                visible[name] = wrap_bool(views[at + 2][: sizes[at + 2]], lengths)
        if self._has_global:
            if len(self._ones) < slots:
                self._ones = np.ones(slots, np.int64)
            features[GLOBAL_ENTITY] = wrap_f32(self._globals(views, slots), self._ones[each_slot])
        reward, done, truncated, env_ids = views[self._first : self._global]
        return VecObs(
            features,
            visible,
            self.masks(views, sizes),
            reward[each_slot],
            done[each_slot],
            {},
            truncated[each_slot],
            None,
            env_ids[each_slot],
        )

    def masks(self, views: list[Array], sizes: list[int]) -> dict[str, VecActionMask]:
        each_slot = slice(sizes[self._first])
        masks: dict[str, VecActionMask] = {}
        for name, at, kind in self._actions:
            lengths, rows = views[at + 1][each_slot], sizes[at + 2]
            actors = wrap_i64(views[at][: sizes[at]], lengths)
            if kind == _CATEGORICAL:
                allowed = None if rows < 0 else wrap_bool(views[at + 2][:rows], lengths)
                masks[name] = VecCategoricalActionMask(actors, allowed)
            elif kind == _SELECT:
                options = views[at + 4][each_slot]
                actees = wrap_i64(views[at + 3][: sizes[at + 3]], options)
                allowed = None if rows < 0 else wrap_bool(views[at + 2][:rows], lengths * options)
                masks[name] = VecSelectEntityActionMask(actors, actees, allowed)
            else:
                masks[name] = VecContinuousActionMask(actors)
        return masks

    def _globals(self, views: list[Array], slots: int) -> Array:
        if not self._global_width:
            return np.empty((slots, 0), np.float32)
        values = views[self._global][:slots]
        return values if self._global_columns is None else values.take(self._global_columns, 1)


def _kind_of(space: ActionSpace) -> int:
    if isinstance(space, SelectEntityActionSpace):
        return _SELECT
    return _CONTINUOUS if isinstance(space, CONTINUOUS_SPACES) else _CATEGORICAL
