"""Ragged batches to dense ones, and back."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from entity_gym.adapters.padding import MaxEntities, Padding
from entity_gym.adapters.padding._internal import spread_rows
from entity_gym.adapters.torch._internal import Device, mapped, tensor
from entity_gym.env import ActionName, ActionSpace, EntityName, ObsSpace, VecObs
from entity_gym.env._internal import final_rows
from entity_gym.ragged._internal import Array, Bools, lengths_of, values_of
from entity_gym.tensors._batch import DenseBatch, raise_pending_errors
from entity_gym.tensors._unpadding import Unpadder


class DenseLayout(Padding):
    """Converts between :class:`~entity_gym.env.VecObs` and :class:`DenseBatch`.

    It is the :class:`~entity_gym.adapters.padding.Padding` that loses nothing: hidden entities keep
    their places, and too many entities are an error. So ``pad(batch).unpad(actions)`` turns dense
    actions into ragged ones, and ``pad(batch).pad_actions(actions)`` does the opposite.
    """

    def __init__(
        self,
        obs_space: ObsSpace,
        action_space: Mapping[ActionName, ActionSpace],
        max_entities: MaxEntities | None = None,
        *,
        actor_types: Mapping[ActionName, Sequence[EntityName]] | None = None,
    ) -> None:
        options: dict[str, Any] = {"actor_types": actor_types, "show_hidden": True, "strict": True}
        super().__init__(obs_space, action_space, max_entities, **options)

    def to_dense(self, batch: VecObs, device: Device = None) -> DenseBatch:
        """The whole batch, with its ``final`` and its metrics. The caller owns the tensors."""
        ended = final_rows(batch) >= 0
        last = batch[[]] if batch.final is None else batch.final
        now = self._arrays(batch)._replace(ended=ended, metrics=_metrics(batch))
        final = mapped(self._arrays(last), lambda rows: _scattered(rows, ended))._replace(
            reward=now.reward,
            done=now.done,
            truncated=now.truncated,
            ended=ended,
            env_ids=now.env_ids,
            metrics=_metrics(last),
        )
        return DenseBatch(*mapped(now._replace(final=final), lambda array: tensor(array, device)))

    def to_vec_obs(self, batch: DenseBatch) -> VecObs:
        """The opposite of :meth:`to_dense`, for tensors on any device. It leaves out the metrics
        that have no values. The caller owns the result."""
        raise_pending_errors(batch)
        return self._unpadder(self._obs_space).unpad(batch)[0]

    def _unpadder(self, wanted: ObsSpace) -> Unpadder:
        return Unpadder(self._obs_space, self._action_space, self._actor_types, wanted)

    def _arrays(self, batch: VecObs) -> Any:
        """A `DenseBatch` of NumPy arrays, without the fields that tell of `final` and metrics."""
        padded, size = self.pad(batch), len(batch)
        visible = dict(padded.present)
        for name in visible.keys() & batch.visible.keys():
            visible[name] = spread_rows(values_of(batch.visible[name]), visible[name])[..., 0]
        actions = padded._actions
        actor_order = {name: action.actor_order() for name, action in actions.items()}
        orders = {name: action.actee_order() for name, action in actions.items()}
        actee_order = {name: order for name, order in orders.items() if order is not None}
        actors = {name: _flags_of(order) for name, order in actor_order.items()}
        for name in actee_order:
            # Padding shows an actor with no legal actee as an empty row, which would lose it.
            padded.masks[name][actors[name] & ~padded.actors[name]] = False
        gave_masks = {
            n: getattr(m, "mask", None) is not None for n, m in batch.action_masks.items()
        }
        fields: dict[str, Any] = {
            "features": padded.features,
            "counts": {name: lengths_of(batch.features[name]).astype(np.int32) for name in visible},
            "visible": visible,
            "global_features": padded.global_features,
            "actors": actors,
            "actees": {name: _flags_of(order) for name, order in actee_order.items()},
            "masks": padded.masks,
            "reward": np.array(batch.reward),
            "done": np.array(batch.done),
            "truncated": np.array(batch.truncated),
            "env_ids": np.array(batch.env_ids),
            "actor_order": actor_order,
            "actee_order": actee_order,
            "gave_visible": {name: np.full(size, name in batch.visible) for name in visible},
            "gave_masks": {name: np.full(size, gave_masks[name]) for name in padded.masks},
            "grids": padded.grids,
        }
        return DenseBatch(*map(fields.get, DenseBatch._fields))  # type: ignore[arg-type]


def _flags_of(order: Array) -> Bools:
    flags = np.zeros(order.shape, np.bool_)
    flags[(order >= 0).nonzero()[0], order[order >= 0]] = True
    return flags


def _scattered(rows: Array, flags: Bools) -> Array:
    scattered = np.zeros((len(flags), *rows.shape[1:]), rows.dtype)
    scattered[flags] = rows
    return scattered


def _metrics(batch: VecObs) -> dict[str, Array]:
    return {
        name: np.array([metric.count, metric.sum, metric.min, metric.max], np.float64)
        for name, metric in batch.metrics.items()
    }
