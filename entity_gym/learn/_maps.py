"""Embed a grid: a convolution over its cells, and then one vector for the whole map."""

from __future__ import annotations

import torch
from torch import Generator, Tensor, nn
from torch.nn import functional

from entity_gym.adapters.torch._internal import tensor
from entity_gym.env import Grid
from entity_gym.learn._layers import Linear, Normalizer
from entity_gym.ragged._internal import Array

_FILTERS = 16
# A larger map is read in square patches, so that an image costs little more than a board.
_MOST_PATCHES_ALONG_A_SIDE = 16
# The statistics of a channel need no more cells than this at a time.
_CELLS_TO_SCALE_BY = 1 << 16


class MapEmbedding(nn.Module):
    """It reads each channel as a number, and a channel with categories also as a flag for each."""

    def __init__(self, grid: Grid, width: int, generator: Generator) -> None:
        super().__init__()
        self._categories = [
            (grid.channels.index(name), len(labels))
            for name, labels in (grid.categories or {}).items()
        ]
        self._patch, inputs, outputs = _sizes(grid)
        self.normalizer = Normalizer(len(grid.channels))
        side = self._patch + 2
        kernel = torch.randn(_FILTERS, inputs, side, side, generator=generator)
        self.kernel = nn.Parameter(kernel / kernel[0].numel() ** 0.5)
        self.bias = nn.Parameter(torch.zeros(_FILTERS))
        self.mix = Linear(outputs, width, generator)

    def forward(self, maps: Array) -> Tensor:
        cells = tensor(maps, self.kernel.device).float()  # Bytes widen only on the device.
        planes = [self.normalizer(cells)]
        for channel, labels in self._categories:
            flags = cells[..., channel, None] == torch.arange(labels, device=cells.device)
            planes.append(flags.float())
        rest_y, rest_x = (-side % self._patch for side in cells.shape[1:3])
        padded = functional.pad(torch.cat(planes, -1), (0, 0, 1, 1 + rest_x, 1, 1 + rest_y))
        seen = functional.conv2d(padded.permute(0, 3, 1, 2), self.kernel, self.bias, self._patch)
        embedded: Tensor = self.mix(seen.relu_().permute(0, 2, 3, 1).flatten(1))
        return embedded

    def update_normalization(self, maps: Array) -> None:
        spread = maps[:: 1 + maps[..., 0].size // _CELLS_TO_SCALE_BY]
        self.normalizer.update(spread.reshape(-1, maps.shape[-1]))


def map_weights(grid: Grid, width: int) -> int:
    patch, inputs, outputs = _sizes(grid)
    return _FILTERS * inputs * (patch + 2) ** 2 + outputs * width


def _sizes(grid: Grid) -> tuple[int, int, int]:
    """The side of a patch, the inputs of a cell, and the outputs of the convolution."""
    patch = -(-max(grid.width, grid.height) // _MOST_PATCHES_ALONG_A_SIDE)
    inputs = len(grid.channels) + sum(map(len, (grid.categories or {}).values()))
    return patch, inputs, _FILTERS * -(-grid.width // patch) * -(-grid.height // patch)
