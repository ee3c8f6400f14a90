"""Turn a dense batch into frames, without reading any value on the host."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from entity_gym.adapters.padding._internal import places_of_rows
from entity_gym.env._internal import GLOBAL_SPACES, entity_types
from entity_gym.learn._frames import Frames
from entity_gym.learn._rows import Rows
from entity_gym.ragged._internal import position_of_rows, sequence_of_rows
from entity_gym.tensors import DenseBatch

if TYPE_CHECKING:
    from entity_gym.device import DeviceEnv
    from entity_gym.env import ObsSpace


class DenseReader:
    """Places count through all types, and the one after the last is the summary's."""

    def __init__(self, env: DeviceEnv, obs_space: ObsSpace) -> None:
        self._sizes = {name: env.max_entities[name] for name in entity_types(obs_space)}
        self._grids = list(obs_space.grids)
        lengths = np.array([*self._sizes.values(), 1])
        summary = int(lengths.sum()) - 1
        places = {
            name: np.array([summary])
            if isinstance(space, GLOBAL_SPACES)
            else places_of_rows(self._sizes, env.layout._actor_types.get(name))
            for name, space in env.action_space().items()
        }
        viewers = np.unique(np.concatenate([[summary], *places.values()]))
        references = np.stack([sequence_of_rows(lengths), position_of_rows(lengths)], axis=1)
        self._references = torch.tensor(references, device=env.device)
        #: The places that can act, and for each action which of those its rows are.
        self._viewers = torch.tensor(viewers, device=env.device)
        self._rows = {
            name: torch.tensor(viewers.searchsorted(each), device=env.device)
            for name, each in places.items()
        }

    def read(self, batch: DenseBatch, stand_ins: Tensor | None = None) -> Frames:
        """Frames that no later step changes.

        :param stand_ins: A flag for each type, whose entities are the viewers where none acts.
        """
        size, present = len(batch.reward), batch.present
        entities, hidden = {}, {}
        for name, places in self._sizes.items():
            features, seen = batch.features[name], batch.visible[name].clone()
            entities[name] = Rows.dense(features.masked_fill(~seen[..., None], 0), seen)
            unseen = present[name] & ~seen
            indices = torch.arange(places, device=seen.device).expand(size, -1)[..., None]
            secrets = torch.cat([features, indices], dim=2).masked_fill_(~unseen[..., None], 0)
            hidden[name] = Rows.dense(secrets, unseen)
        always = batch.done.new_ones(size, 1)
        visible = torch.cat([*(batch.visible[name] for name in self._sizes), always], dim=1)
        references = torch.where(visible[..., None], self._references, self._references[-1])

        can_view = visible.index_select(1, self._viewers)
        uses = torch.zeros_like(can_view, dtype=torch.int32)
        actors, actees, allowed = {}, {}, {}
        for name, rows in self._rows.items():
            acts = batch.actors[name].clone()
            viewer = torch.where(can_view.index_select(1, rows), rows, len(self._viewers) - 1)
            uses.scatter_add_(1, viewer, acts.int())
            actors[name] = Rows.dense(viewer, acts)
            if name in batch.actees:
                actees[name] = Rows.dense(references[:, :-1], batch.actees[name].clone())
                flags = batch.masks[name].flatten(1).clone()
                allowed[name] = Rows.dense(flags, flags)
            elif name in batch.masks:
                allowed[name] = Rows.dense(batch.masks[name].clone(), acts)

        viewing, views = self._references[self._viewers], uses > 0
        if stand_ins is not None:
            views |= ~views.any(1, keepdim=True) & stand_ins[viewing[:, 0]] & can_view
        views[:, -1] |= ~views.any(1)
        viewers = Rows.dense(viewing.expand(size, -1, -1), views)
        maps = {name: batch.grids[name].clone() for name in self._grids}
        return Frames(
            batch.global_features.clone(), maps, entities, hidden, viewers, actors, actees, allowed
        )
