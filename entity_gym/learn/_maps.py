"""Read a grid: the whole map through a convolution, and the cells around each viewer."""

from __future__ import annotations

import torch
from torch import Generator, Tensor, nn
from torch.nn import functional

from entity_gym.env import Grid
from entity_gym.learn._layers import Linear, Normalizer, equal

_FILTERS = 16
# A larger map is read in square patches, so that an image costs little more than a board.
_MOST_PATCHES_ALONG_A_SIDE = 16
# The statistics of a channel need no more cells than this at a time.
_CELLS_TO_SCALE_BY = 1 << 16
# A viewer's window reaches this many cells from it.
_REACH = 3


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

    def forward(self, maps: Tensor) -> Tensor:
        rest_y, rest_x = (-side % self._patch for side in maps.shape[1:3])
        planes = self._planes(maps)
        if rest_x or rest_y:
            planes = functional.pad(planes, (0, 0, 0, rest_x, 0, rest_y))
        seen = functional.conv2d(planes.permute(0, 3, 1, 2), self.kernel, self.bias, self._patch, 1)
        embedded: Tensor = self.mix(seen.relu_().permute(0, 2, 3, 1).flatten(1))
        return embedded

    def window(self, maps: Tensor, frames: Tensor, position: Tensor, heading: Tensor) -> Tensor:
        """For each viewer, the cells around it, turned by its heading. A flag marks the outside."""
        _, height, width, channels = maps.shape
        ahead = torch.arange(-_REACH, _REACH + 1, device=maps.device)
        left, (cos, sin) = ahead[:, None], heading[..., None, None]
        # Halves round up. Rounding them to even would repeat some cells and skip the others.
        x = (position[0, :, None, None] + 0.5 + ahead * cos - left * sin).floor_().flatten(1)
        y = (position[1, :, None, None] + 0.5 + ahead * sin + left * cos).floor_().flatten(1)
        inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
        cells = (frames[:, None] * height + y.long()) * width + x.long()
        found = maps.reshape(-1, channels).index_select(0, (cells * inside).view(-1))
        planes = torch.unflatten(self._planes(found), 0, inside.shape) * inside[..., None]
        return torch.cat([planes.flatten(1), ~inside], dim=1)

    def update_normalization(self, maps: Tensor) -> None:
        spread = maps[:: 1 + maps[..., 0].numel() // _CELLS_TO_SCALE_BY]
        self.normalizer.update(spread.reshape(-1, maps.shape[-1]))

    def _planes(self, cells: Tensor) -> Tensor:
        cells = cells.to(self.kernel.dtype)  # Bytes widen only on the device.
        planes = [self.normalizer(cells)]
        for channel, labels in self._categories:
            indices = torch.arange(labels, dtype=cells.dtype, device=cells.device)
            planes.append(equal(cells[..., channel, None], indices))
        return torch.cat(planes, -1) if self._categories else planes[0]


def window_inputs(grid: Grid) -> int:
    return (2 * _REACH + 1) ** 2 * (_sizes(grid)[1] + 1)


def map_weights(grid: Grid, width: int) -> int:
    patch, inputs, outputs = _sizes(grid)
    return _FILTERS * inputs * (patch + 2) ** 2 + outputs * width


def _sizes(grid: Grid) -> tuple[int, int, int]:
    """The side of a patch, the inputs of a cell, and the outputs of the convolution."""
    patch = -(-max(grid.width, grid.height) // _MOST_PATCHES_ALONG_A_SIDE)
    inputs = len(grid.channels) + sum(map(len, (grid.categories or {}).values()))
    return patch, inputs, _FILTERS * -(-grid.width // patch) * -(-grid.height // patch)
