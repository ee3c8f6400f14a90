"""One policy and value function for any spaces."""

from __future__ import annotations

from collections.abc import Mapping
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Distribution

from entity_gym.adapters.torch import ragged_actions
from entity_gym.adapters.torch._internal import tensor
from entity_gym.env import (
    ActionSpace,
    ObsSpace,
    SelectEntityActionSpace,
    VecActions,
    VecObs,
    VecSelectEntityActionMask,
)
from entity_gym.env._internal import derive_seed, entity_types, plain_action_space, plain_obs_space
from entity_gym.errors import InvalidArgument
from entity_gym.learn._config import Config
from entity_gym.learn._heads import draw, head_for
from entity_gym.learn._layers import Linear, Normalizer
from entity_gym.learn._maps import MapEmbedding, map_weights
from entity_gym.learn._network import Encoder
from entity_gym.learn._tokens import Tokenizer
from entity_gym.ragged._internal import Ints

# With Adam's state, this many fit a checkpoint.
_MOST_WEIGHTS = 500_000_000


class Policy(nn.Module):
    """A transformer over each slot's entities, with a head for each action and one for the value.

    Hidden entities are removed before anything is computed for the actions. A hidden actor or
    actee is represented by its slot's summary of the visible entities and the maps.

    :param config: Gives the size of the network, and the seed of its weights.
    """

    def __init__(
        self,
        obs_space: ObsSpace,
        action_space: Mapping[str, ActionSpace],
        config: Config | None = None,
    ) -> None:
        super().__init__()
        obs_space, action_space = plain_obs_space(obs_space), plain_action_space(action_space)
        self.obs_space, self.action_space = obs_space, action_space
        self.config = config = config or Config()
        self._tokenize = Tokenizer(obs_space, config)
        if (weights := least_weights(obs_space, action_space, config)) > _MOST_WEIGHTS:
            raise InvalidArgument(
                f"with width={config.width} and layers={config.layers}, the network has at least "
                f"{weights:,} weights; the limit is {_MOST_WEIGHTS:,}"
            )
        generator = torch.Generator().manual_seed(derive_seed(config.seed, "weights"))
        self._encoder = Encoder(self._tokenize.widths, obs_space.grids.values(), config, generator)
        heads = [head_for(*action, config.width, generator) for action in action_space.items()]
        self._heads = nn.ModuleList(heads)
        self._value = Linear(config.width, 1, generator)
        nn.init.zeros_(self._value.weight)
        nn.init.zeros_(self._value.bias)
        # The value head works in units of the returns' spread, so any scale of reward will do.
        self._returns = Normalizer(1)

    def forward(
        self, batch: VecObs, with_value: bool = True
    ) -> tuple[dict[str, Distribution], Tensor]:
        """A distribution for each action that has actors, and the value of each slot.

        A distribution has a row for each actor of the batch. Without ``with_value``, the values
        are NaN.
        """
        if not len(batch):
            return {}, self._returns.mean.new_empty(0)
        tokens = self._tokenize(batch, with_hidden=False)

        # Only the actors and the summaries go through the last block.
        masks = {name: mask for name, mask in batch.action_masks.items() if mask.actors.items()}
        actors = {name: tokens.of(name, mask.actors) for name, mask in masks.items()}
        wanted = np.zeros(len(tokens.slot_of_token), np.bool_)
        wanted[np.concatenate([tokens.summaries, *actors.values()])] = True
        encoded, all_tokens = self._encoder(tokens, np.flatnonzero(wanted))
        row_of_token = wanted.cumsum() - 1

        distributions = {}
        for name, head in zip(self.action_space, self._heads, strict=True):
            if (mask := masks.get(name)) is not None:
                inputs = [_rows(encoded, row_of_token[actors[name]])]
                if isinstance(mask, VecSelectEntityActionMask):
                    inputs.append(_rows(all_tokens, tokens.of(name, mask.actees)))
                distributions[name] = head(mask, *inputs)

        if not with_value:
            return distributions, encoded.new_full((len(batch),), torch.nan)
        if tokens.left_some_out:
            return distributions, self.value(batch)
        return distributions, self._value_of(encoded[-len(batch) :])

    def value(self, batch: VecObs) -> Tensor:
        """The expected discounted return of each slot. The value function sees hidden entities."""
        tokens = self._tokenize(batch, with_hidden=True)
        return self._value_of(self._encoder(tokens, tokens.summaries)[0])

    def act(self, batch: VecObs, rng: np.random.Generator | None = None) -> VecActions:
        """Actions for ``VecEnv.act``: sampled with ``rng``, or the likeliest if it is ``None``."""
        with torch.no_grad():
            distributions, _ = self(batch, with_value=False)
            return ragged_actions(batch, {n: draw(d, rng) for n, d in distributions.items()})

    def update_normalization(self, batch: VecObs) -> None:
        """Add what is visible in a batch to the statistics that scale the features."""
        tokens = self._tokenize(batch, with_hidden=False)
        for name, rows in tokens.features.items():
            self._encoder.embedding_of[name].normalizer.update(rows)
        for number, maps in enumerate(tokens.maps):
            cast(MapEmbedding, self._encoder.maps[number]).update_normalization(maps)

    def _scale_unseen_types(self, batch: VecObs) -> None:
        """Scale the types that were never visible by their hidden rows, for the value function."""
        normalizers = {name: self._encoder.embedding_of[name].normalizer for name in batch.visible}
        if unseen := {name: each for name, each in normalizers.items() if not each.count}:
            features = self._tokenize(batch, with_hidden=True).features
            for name, normalizer in unseen.items():
                normalizer.update(features[name])

    def _value_of(self, summaries: Tensor) -> Tensor:
        scaled: Tensor = self._value(summaries).squeeze(1)
        return self._returns.mean + self._returns.deviation * scaled


def least_weights(
    obs_space: ObsSpace, action_space: Mapping[str, ActionSpace], config: Config
) -> int:
    """The weights in the matrices of a policy, counted without building it."""
    width = config.width
    features = [
        obs_space.global_features,
        *(each.features for each in entity_types(obs_space).values()),
    ]
    outputs = [
        width if isinstance(a, SelectEntityActionSpace) else len(a) for a in action_space.values()
    ]
    blocks = config.layers * (2 * config.heads + 8) * width
    maps = sum(map_weights(grid, width) for grid in obs_space.grids.values())
    return width * (sum(map(len, features)) + blocks + sum(outputs)) + maps


def _rows(values: Tensor, rows: Ints) -> Tensor:
    return values.index_select(0, tensor(rows, values.device))
