"""Make a batch of the buffers that a library has filled."""

from collections.abc import Mapping
from itertools import count
from operator import itemgetter

import numpy as np

from entity_gym.env._filter import ObsFilter
from entity_gym.env._metric import Metric
from entity_gym.env._spaces import (
    CONTINUOUS_SPACES,
    GLOBAL_ENTITY,
    ActionSpace,
    ObsSpace,
    SelectEntityActionSpace,
    entity_types,
    has_global_entity,
)
from entity_gym.env._vec_masks import (
    VecActionMask,
    VecCategoricalActionMask,
    VecContinuousActionMask,
    VecSelectEntityActionMask,
)
from entity_gym.env._vec_obs import VecObs, VisibleFlags
from entity_gym.errors import NativeError
from entity_gym.native._buffers import PER_ACTION, PER_SLOT, PER_TYPE, Buffers
from entity_gym.ragged._arrays import Array, Ints
from entity_gym.ragged._backend import wrap_bool, wrap_f32, wrap_i64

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
        columns = ObsFilter(obs_space, action_space, wanted).columns
        declared, kept = list(obs_space.entities), list(entity_types(wanted))
        self.order = [declared.index(name) for name in kept]
        self._types = [
            (name, PER_SLOT + PER_TYPE * (number + 1), columns.get(name))
            for name, number in zip(kept, self.order, strict=True)
        ]
        first_action = PER_SLOT + PER_TYPE * (len(declared) + 1)
        self._actions = [
            (name, at, _kind_of(space))
            for (name, space), at in zip(action_space.items(), count(first_action, PER_ACTION))
        ]
        self._final = first_action + PER_ACTION * len(action_space)
        self._per_slot = [0, 1, 2, *(at + 1 for _, at, _ in self._types + self._actions)]
        self._per_slot_sizes = itemgetter(*self._per_slot)
        self._has_global = has_global_entity(wanted, action_space)
        self._global_width = len(wanted.global_features)
        self._global_columns = columns.get(GLOBAL_ENTITY)
        self._metrics = metrics
        self._ones = np.ones(0, np.int64)

    def batch(self, buffers: Buffers, env_ids: Ints) -> VecObs:
        views, sizes, at = buffers.shown.views, buffers.sizes, self._final
        if self._per_slot_sizes(sizes).count(len(env_ids)) != len(self._per_slot):
            self._refuse_sizes(sizes, len(env_ids))
        batch = self._scene(views, sizes, env_ids)
        if ended := sizes[at]:
            batch.final = self._scene(views[at:], sizes[at:], views[at + 3][:ended])
        if self._metrics:
            for scene, totals in zip((batch, batch.final), buffers.metrics.tolist(), strict=True):
                for name, (values, total, low, high) in zip(self._metrics, totals, strict=True):
                    if values and scene is not None:
                        scene.metrics[name] = Metric(int(values), total, low, high)
        return batch

    def masks(self, views: list[Array], sizes: list[int]) -> dict[str, VecActionMask]:
        slots = sizes[0]
        masks: dict[str, VecActionMask] = {}
        for name, at, kind in self._actions:
            lengths, rows = views[at + 1][:slots], sizes[at + 2]
            actors = wrap_i64(views[at][: sizes[at]], lengths)
            if kind == _CATEGORICAL:
                allowed = None if rows < 0 else wrap_bool(views[at + 2][:rows], lengths)
                masks[name] = VecCategoricalActionMask(actors, allowed)
            elif kind == _SELECT:
                options = views[at + 4][:slots]
                actees = wrap_i64(views[at + 3][: sizes[at + 3]], options)
                allowed = None if rows < 0 else wrap_bool(views[at + 2][:rows], lengths * options)
                masks[name] = VecSelectEntityActionMask(actors, actees, allowed)
            else:
                masks[name] = VecContinuousActionMask(actors)
        return masks

    def _refuse_sizes(self, sizes: list[int], slots: int) -> None:
        buffer = next(at for at in self._per_slot if sizes[at] != slots)
        raise NativeError(
            f"the library gave {sizes[buffer]} rows in buffer {buffer}; expected {slots}"
        )

    def _scene(self, views: list[Array], sizes: list[int], env_ids: Ints) -> VecObs:
        slots = sizes[0]
        visible = VisibleFlags()
        visible.features = features = {}
        for name, at, columns in self._types:
            values, lengths = views[at][: sizes[at]], views[at + 1][:slots]
            features[name] = wrap_f32(
                values if columns is None else values.take(columns, 1), lengths
            )
            if sizes[at + 2] >= 0:
                visible[name] = wrap_bool(views[at + 2][: sizes[at + 2]], lengths)
        if self._has_global:
            if not self._global_width:
                values = np.empty((slots, 0), np.float32)
            elif self._global_columns is None:
                values = views[PER_SLOT][:slots]
            else:
                values = views[PER_SLOT][:slots].take(self._global_columns, 1)
            if len(self._ones) < slots:
                self._ones = np.ones(slots, np.int64)
            features[GLOBAL_ENTITY] = wrap_f32(values, self._ones[:slots])
        # Copies, since trainers keep these and would otherwise keep the whole arena with them.
        return VecObs(
            features,
            visible,
            self.masks(views, sizes),
            views[0][:slots].copy(),
            views[1][:slots].copy(),
            {},
            views[2][:slots].copy(),
            None,
            env_ids.copy(),
        )


def _kind_of(space: ActionSpace) -> int:
    if isinstance(space, SelectEntityActionSpace):
        return _SELECT
    return _CONTINUOUS if isinstance(space, CONTINUOUS_SPACES) else _CATEGORICAL
