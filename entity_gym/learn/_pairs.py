"""Embed an entity as a viewer sees it, and choose the entities that a viewer sees."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Generator, Tensor, nn
from torch.nn.functional import embedding_bag

from entity_gym.learn._layers import equal, limit_for
from entity_gym.learn._rows import Rows
from entity_gym.learn._rows_traced import TracedRows
from entity_gym.learn._things import Describer, Kind, Things

# Offsets fall into a table of cells, which reaches this many from the viewer. Near cells are one
# unit wide, and the outer ones hold all that is far away.
_REACH = 5
_SIDE = 2 * _REACH + 1
# A cell is met far less often than the linear map, so its row starts larger and learns faster.
_TABLE_GAIN = 4
# Bounds the memory that the search for the nearest entities takes.
_DISTANCES_AT_A_TIME = {"cpu": 1 << 17, "gpu": 1 << 25}


class PairEmbedding(nn.Module):
    """A learned row for the cell of the offset, plus a linear map of all else about the pair.

    :param kinds: The types that may be seen.
    :param inputs: The height of the inputs that describe a seen entity.
    :param world_gain: The setting of that name.
    :param position_rows: Those of the inputs that hold its position.
    """

    compared: Tensor
    gains: Tensor

    def __init__(
        self,
        describer: Describer,
        kinds: Sequence[Kind],
        inputs: int,
        width: int,
        generator: Generator,
        world_gain: float,
        position_rows: Sequence[int] = (),
    ) -> None:
        super().__init__()
        self._placed = any(kind.position for kind in kinds)
        self._turned = self._placed and describer.has_headings
        self._facing = any(kind.heading for kind in kinds)
        self._sized = any(kind.extent for kind in kinds)
        self._ordered = not all(kind.position for kind in kinds)
        names = [name for name in describer.compared if any(name in k.compared for k in kinds)]
        rows = torch.tensor(list(map(describer.compared.index, names)), dtype=torch.int64)
        self.register_buffer("compared", rows, persistent=False)

        inputs += 2 * self._facing
        in_world = [*position_rows, *[inputs, inputs + 1] * self._turned]
        inputs += 5 * self._placed + 2 * self._turned
        inputs += len(names) * (1 + self._ordered)
        cells = (_SIDE**2 if self._placed else 1) * (2 if names else 1)
        self.table = nn.Parameter(torch.randn(cells, width, generator=generator) * 0.1)
        weight = torch.randn(inputs, width, generator=generator)
        self.weight = nn.Parameter(weight / max(inputs, 6) ** 0.5)
        self.register_buffer("gains", torch.ones(inputs, 1), persistent=False)
        self.gains[in_world] = world_gain

    def relate(
        self, things: Things, unit: Tensor, viewers: Tensor, seen: Tensor, inputs: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The cell and a column of inputs for each pair. The last three arguments are by pair."""
        columns, cell = [inputs], inputs.new_zeros(seen.shape)
        if self._turned or self._facing:
            heading = things.heading.index_select(1, viewers)
        if self._facing:
            columns.append(_turned(things.heading.index_select(1, seen), heading))
        if self._placed:
            offset = things.position.index_select(1, seen)
            offset -= things.position.index_select(1, viewers)
            if self._sized:
                offset = _to_nearest_point(offset, things.extent.index_select(1, seen))
            offset /= unit
            distance = torch.hypot(offset[0], offset[1]).add_(1e-6)
            if self._turned:  # Actions may be meant in the world's directions, too.
                columns.append(offset / distance)
                offset = _turned(offset, heading)
            squashed = (offset * offset).add_((_REACH + 0.5) ** 2).rsqrt_().mul_(offset)
            columns += [squashed, offset / distance, distance.mul(0.4).add_(1).reciprocal_()[None]]
            x, y = (squashed * (_REACH + 0.49)).round_().add_(_REACH)
            cell = y.add(x, alpha=_SIDE).nan_to_num_()
        if len(self.compared):
            compared = things.compared.index_select(0, self.compared)
            theirs, own = compared.index_select(1, seen), compared.index_select(1, viewers)
            columns.append(same := equal(theirs, own))
            if self._ordered:
                columns.append((theirs > own).to(cell.dtype))
            cell = same[0].add(cell, alpha=2)
        return cell.int(), torch.cat(columns)

    def forward(self, cells: Tensor, inputs: Tensor) -> Tensor:
        """A row for each pair, before any activation."""
        rows = _Lookup.apply(self.table, cells)  # type: ignore[no-untyped-call]
        return torch.addmm(rows, inputs.T, self.weight * self.gains, beta=_TABLE_GAIN)


def nearest(
    entities: Rows, position: Tensor, extent: Tensor, viewers: Rows, viewpoint: Tensor, most: int
) -> Rows:
    """For each viewer, the numbers of the `most` entities of its frame that are nearest to it."""
    if isinstance(entities, TracedRows):
        x, y = _to_nearest_point(position[:, None] - viewpoint[..., None], extent[:, None]).square()
        seen = torch.sym_min(entities.size, most)  # type: ignore[no-untyped-call]
        # In ONNX, ties go to the first entity.
        return TracedRows.of((x + y).topk(seen, largest=False).indices)
    pairs = entities.numbers(viewers.slots, most)
    at_a_time = limit_for(position, _DISTANCES_AT_A_TIME)
    for crowded, width in entities.groups(viewers.slots, longer_than=most):
        for some in torch.split(crowded, max(at_a_time // width, 1)):
            numbers, filled = entities.table(viewers.slots[some], width)
            points, halves = (
                each.index_select(1, numbers.view(-1)).view(2, -1, width)
                for each in (position, extent)
            )
            x, y = _to_nearest_point(points - viewpoint[:, some, None], halves).square_()
            distance = (x + y).float().masked_fill_(~filled, torch.inf)
            # The bits of a float that is not negative sort as it does. Ties go to the first entity.
            keys = (distance.view(torch.int32).long() << 32) + numbers
            chosen = keys.topk(most, largest=False, sorted=False).indices.sort().values
            places = pairs.starts[some, None] + torch.arange(most, device=some.device)
            pairs.values[places] = numbers.gather(1, chosen)
            if pairs.filled is not None:
                pairs.filled[places] = filled.gather(1, chosen)
    return pairs


def _turned(vector: Tensor, heading: Tensor) -> Tensor:
    """How far ahead and how far to the left."""
    (x, y), (cos, sin) = vector, heading
    return torch.stack([torch.addcmul(x * cos, y, sin), torch.addcmul(y * cos, x, sin, value=-1)])


def _to_nearest_point(offset: Tensor, extent: Tensor) -> Tensor:
    return offset - offset.clamp(-extent, extent)


class _Lookup(torch.autograd.Function):
    """`index_select` from a small table. On the CPU, sorting makes its gradient 3 times as fast."""

    @staticmethod
    def forward(context: Any, table: Tensor, cells: Tensor) -> Tensor:
        context.cells, context.shape = cells, table.shape
        return table.index_select(0, cells)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        cells, shape = context.cells, context.shape
        if cells.device.type != "cpu":
            return gradient.new_zeros(shape).index_add_(0, cells, gradient), None
        order = torch.from_numpy(cells.numpy().astype(np.uint8).argsort(kind="stable"))
        counts = torch.bincount(cells, minlength=shape[0])
        return embedding_bag(order, gradient, counts.cumsum(0) - counts, mode="sum"), None
