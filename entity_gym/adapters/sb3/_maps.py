"""The part of `EntityExtractor` that reads one grid."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

FILTERS = 16
_MOST_PATCHES_ALONG_A_SIDE = 16


class MapEncoder(nn.Module):
    """A convolution over square patches and the cells around them. On a small map, a patch is one
    cell.

    :param labels: The number of labels of each channel that has categories.
    """

    def __init__(self, shape: Sequence[int], labels: Mapping[int, int], width: int) -> None:
        super().__init__()
        rows, columns, channels = shape
        self._labels, self._size = dict(labels), (columns, rows)
        self._patch = patch = -(-max(rows, columns) // _MOST_PATCHES_ALONG_A_SIDE)
        self._convolution = nn.Sequential(
            nn.ZeroPad2d((1, 1 + -columns % patch, 1, 1 + -rows % patch)),
            nn.Conv2d(channels + sum(labels.values()), FILTERS, patch + 2, stride=patch),
            nn.ReLU(),
        )
        patches = -(-rows // patch) * -(-columns // patch)
        self._summary = nn.Sequential(nn.Flatten(), nn.Linear(FILTERS * patches, width), nn.ReLU())

    def forward(self, maps: Tensor) -> tuple[Tensor, Tensor]:
        """A vector for each whole map, and its patches as slots x filters x rows x columns."""
        one_hot = [
            maps[..., channel, None] == torch.arange(count, device=maps.device)
            for channel, count in self._labels.items()
        ]
        patches = self._convolution(torch.cat([maps, *one_hot], dim=3).permute(0, 3, 1, 2))
        return self._summary(patches), patches

    def around(self, patches: Tensor, positions: Tensor) -> Tensor:
        """The patch under each of slots x places x 2 positions, or zeros if that is off the map."""
        cells = (positions + 0.5).floor()
        inside = ((cells >= 0) & (cells < cells.new_tensor(self._size))).all(dim=2, keepdim=True)
        x, y = (torch.where(inside, cells, 0).long() // self._patch).unbind(dim=2)
        slots = torch.arange(len(patches), device=patches.device).unsqueeze(1)
        return patches[slots, :, y, x] * inside
