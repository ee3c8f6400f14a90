"""A features extractor for Stable-Baselines3 that treats the entities of a type as a set."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import Tensor, nn

from entity_gym._util import at_least
from entity_gym.adapters.sb3._maps import FILTERS, MapEncoder
from entity_gym.adapters.sb3._spaces import EntitySpace
from entity_gym.errors import InvalidArgument


class EntityExtractor(BaseFeaturesExtractor):
    """Features that depend neither on the order of the entities nor on what empty places hold.

    Each type has a network of its own, which embeds an entity's features, the actions that it is
    asked for and the size of its type. The result joins the global features with the mean and the
    maximum of each type's embeddings.

    Each grid passes through a convolution, with its categories one-hot, and adds one embedding to
    the result. An entity with a ``position`` and no ``anchor`` also sees the cells around it.

    :param observation_space: The observation space of the result of :func:`to_sb3`.
    :param width: The size of the embedding of an entity or a grid.
    """

    # Old pickles lack these.
    _grid_keys: Sequence[str] = ()
    _position_columns: Mapping[str, list[int]] = {}

    def __init__(self, observation_space: spaces.Space[object], width: int = 64) -> None:
        if not isinstance(observation_space, EntitySpace):
            raise InvalidArgument(
                f"EntityExtractor needs the observation space of to_sb3, got {observation_space}"
            )
        space, width = observation_space, at_least(1, "width", width)
        asked = [f"actors/{name}" for name, places in space.row_slots.items() if places is None]
        global_keys = [key for key in ("global_features", *asked) if key in space.spaces]
        global_width = sum(_width(space, key) for key in global_keys)
        super().__init__(
            space, (2 * len(space.sizes) + len(space.grid_labels)) * width + global_width
        )
        self.width = width
        self._sizes, self._global_keys = space.sizes, global_keys
        self._row_slots = {n: places for n, places in space.row_slots.items() if places is not None}
        self._grid_keys, self._position_columns = list(space.grid_labels), space.position_columns
        self._maps = nn.ModuleList(
            MapEncoder(space[key].shape or (), labels, width)
            for key, labels in space.grid_labels.items()
        )
        inputs = {
            name: _width(space, f"features/{name}") + 2 + len(self._row_slots)
            for name in space.sizes
        }
        for name in inputs.keys() & self._position_columns.keys():
            inputs[name] += FILTERS * len(self._maps)
        self._embeddings = nn.ModuleList(
            nn.Sequential(
                nn.Linear(inputs[name], width),
                nn.ReLU(),
                nn.Linear(width, width),
                nn.ReLU(),
            )
            for name in space.sizes
        )

    def forward(self, observations: Mapping[str, Tensor]) -> Tensor:
        return self._encode(observations)[0]

    def _encode(self, observations: Mapping[str, Tensor]) -> tuple[Tensor, list[Tensor]]:
        """The features, and the embeddings of each type's places."""
        pooled, embeddings = [observations[key] for key in self._global_keys], []
        maps: list[tuple[Any, Tensor]] = []
        for number, key in enumerate(self._grid_keys):
            summary, patches = self._maps[number](observations[key])
            pooled.append(summary)
            maps.append((self._maps[number], patches))
        for name, network, acts in zip(
            self._sizes, self._embeddings, self._acting_flags(observations), strict=True
        ):
            present = observations[f"present/{name}"].unsqueeze(2)
            count = present.sum(dim=1)
            # The mean and the maximum alone say nothing of the number of entities.
            inputs = [present, count.log1p().unsqueeze(1) * present, acts]
            if f"features/{name}" in observations:
                inputs.append(observations[f"features/{name}"] * present)
            if name in self._position_columns:
                positions = observations[f"features/{name}"][..., self._position_columns[name]]
                inputs += [each.around(patches, positions) * present for each, patches in maps]
            embeddings.append(network(torch.cat(inputs, dim=2)))
            # Embeddings are not negative, so the zeros of empty places never win the maximum.
            shown = embeddings[-1] * present
            pooled += [shown.sum(dim=1) / count.clamp(min=1), shown.amax(dim=1)]
        return torch.cat(pooled, dim=1), embeddings

    def _acting_flags(self, observations: Mapping[str, Tensor]) -> list[Tensor]:
        """For each type, flags of slots x places x actions: the entity takes that action."""
        sizes, any_input = list(self._sizes.values()), next(iter(observations.values()))
        flags = any_input.new_zeros(len(any_input), sum(sizes), len(self._row_slots))
        for column, (name, places) in enumerate(self._row_slots.items()):
            flags[:, places, column] = observations[f"actors/{name}"]
        return list(torch.split(flags, sizes, dim=1)) if sizes else []


def _width(space: spaces.Dict, key: str) -> int:
    return (space[key].shape or (0,))[-1] if key in space.spaces else 0
