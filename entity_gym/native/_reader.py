"""Make a batch of the buffers that a library has filled."""

from operator import itemgetter

import numpy as np

from entity_gym.env import (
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
    CATEGORICAL_SPACES,
    GLOBAL_ENTITY,
    ObsFilter,
    VisibleFlags,
    entity_types,
    has_global_entity,
)
from entity_gym.errors import NativeError
from entity_gym.native._buffers import Buffers
from entity_gym.native._description import Description
from entity_gym.native._positions import Positions
from entity_gym.ragged._internal import Array, wrap_bool, wrap_f32, wrap_i64


class Reader:
    """Reads batches under one filter. The library counts entity indices in `order`."""

    def __init__(self, game: Description, wanted: ObsSpace) -> None:
        self.now = _BatchReader(game, wanted, 0)
        self.order = [list(game.obs_space.entities).index(name) for name in entity_types(wanted)]
        self._final = _BatchReader(game, wanted, self.now.positions.end)
        self._metrics = game.metrics

    def batch(self, buffers: Buffers, slots: int) -> VecObs:
        views, sizes = buffers.shown.views, buffers.sizes
        batch = self.now.read(views, sizes, slots)
        if ended := sizes[self._final.positions.outcome.reward]:
            batch.final = self._final.read(views, sizes, ended)
        if self._metrics:
            for owner, totals in zip((batch, batch.final), buffers.metrics.tolist(), strict=True):
                for name, (values, total, low, high) in zip(self._metrics, totals, strict=True):
                    if values and owner is not None:
                        owner.metrics[name] = Metric(int(values), total, low, high)
        return batch


class _BatchReader:
    """Reads a batch, or its `final`, from the buffers from number `first` on.

    `views` has each buffer at its full capacity, and `sizes` its rows, or -1 if it was not given.
    """

    def __init__(self, game: Description, wanted: ObsSpace, first: int) -> None:
        action_space = game.action_space
        self.positions = positions = Positions(game, first)
        chosen = ObsFilter(game.obs_space, action_space, wanted)
        self._columns, self._keep_channels = chosen.columns, chosen.keep_channels
        self._grids = {name: positions.grids[name] for name in wanted.grids}
        self._types = {name: positions.types[name] for name in entity_types(wanted)}
        self._action_space = action_space
        self._per_slot = [*positions.outcome, *(at.lengths for at in self._types.values())]
        self._per_slot += [at.actor_lengths for at in positions.actions.values()]
        self._per_slot += self._grids.values()
        self._per_slot_sizes = itemgetter(*self._per_slot)
        self._has_global = has_global_entity(wanted, action_space)
        self._global_width = len(wanted.global_features)
        self._ones = np.ones(0, np.int64)

    def read(self, views: list[Array], sizes: list[int], slots: int) -> VecObs:
        if self._per_slot_sizes(sizes).count(slots) != len(self._per_slot):
            bad = next(number for number in self._per_slot if sizes[number] != slots)
            raise NativeError(
                f"the library gave {sizes[bad]} rows in buffer {bad}; expected {slots}"
            )
        visible = VisibleFlags()
        visible.features = features = {}
        for name, at in self._types.items():
            values, lengths = views[at.features][: sizes[at.features]], views[at.lengths][:slots]
            if name in self._columns:
                values = values.take(self._columns[name], 1)
            features[name] = wrap_f32(values, lengths)
            if sizes[at.visible] >= 0:
                visible[name] = wrap_bool(views[at.visible][: sizes[at.visible]], lengths)
        if self._has_global:
            if len(self._ones) < slots:
                self._ones = np.ones(slots, np.int64)
            features[GLOBAL_ENTITY] = wrap_f32(self._globals(views, slots), self._ones[:slots])
        reward, done, truncated, env_ids = self.positions.outcome
        return VecObs(
            features,
            visible,
            self.masks(views, sizes, slots),
            views[reward][:slots],
            views[done][:slots],
            {},
            views[truncated][:slots],
            None,
            views[env_ids][:slots],
            self._kept_grids(views, slots) if self._grids else None,
        )

    def masks(self, views: list[Array], sizes: list[int], slots: int) -> dict[str, VecActionMask]:
        masks: dict[str, VecActionMask] = {}
        for name, at in self.positions.actions.items():
            space, lengths = self._action_space[name], views[at.actor_lengths][:slots]
            actors = wrap_i64(views[at.actors][: sizes[at.actors]], lengths)
            flags = None if sizes[at.mask] < 0 else views[at.mask][: sizes[at.mask]]
            if isinstance(space, CATEGORICAL_SPACES):
                allowed = None if flags is None else wrap_bool(flags, lengths)
                masks[name] = VecCategoricalActionMask(actors, allowed)
            elif isinstance(space, SelectEntityActionSpace):
                options = views[at.actee_lengths][:slots]
                actees = wrap_i64(views[at.actees][: sizes[at.actees]], options)
                allowed = None if flags is None else wrap_bool(flags, lengths * options)
                masks[name] = VecSelectEntityActionMask(actors, actees, allowed)
            else:
                masks[name] = VecContinuousActionMask(actors)
        return masks

    def _kept_grids(self, views: list[Array], slots: int) -> dict[str, Array]:
        return self._keep_channels({name: views[at][:slots] for name, at in self._grids.items()})

    def _globals(self, views: list[Array], slots: int) -> Array:
        if not self._global_width:
            return np.empty((slots, 0), np.float32)
        values = views[self.positions.types[GLOBAL_ENTITY].features][:slots]
        columns = self._columns.get(GLOBAL_ENTITY)
        return values if columns is None else values.take(columns, 1)
