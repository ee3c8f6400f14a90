"""The default encoder. Each actor sums what it sees of each type, and a small network follows."""

from __future__ import annotations

from typing import cast

import torch
from torch import Generator, Tensor, nn

from entity_gym.env import ObsSpace
from entity_gym.learn._config import Config
from entity_gym.learn._frames import Frames, Sight
from entity_gym.learn._heads import Encoded, Selection, near_zero
from entity_gym.learn._layers import Linear, Normalizer, equal
from entity_gym.learn._maps import MapEmbedding, window_inputs
from entity_gym.learn._pairs import PairEmbedding, nearest
from entity_gym.learn._things import Describer, Kind, Things


class ViewEncoder(nn.Module):
    edges: Tensor

    def __init__(self, obs_space: ObsSpace, config: Config, generator: Generator) -> None:
        super().__init__()
        self.describer = describer = Describer(obs_space, config)
        kinds, grids = list(describer.kinds.values()), obs_space.grids.values()
        self.outputs, self._neighbors = config.hidden, min(config.neighbors, 1 << 30)
        self._width = width = config.width
        self._world_gain = gain = config.world_gain
        self._pairs = [
            PairEmbedding(describer, [kind], kind.width, width, generator, gain, kind.position_rows)
            for kind in kinds
        ]
        self._maps = [MapEmbedding(grid, config.hidden, generator) for grid in grids]
        self.pairs, self.maps = nn.ModuleList(self._pairs), nn.ModuleList(self._maps)
        self.crowds = nn.ModuleList(Linear(kind.width + 1, width, generator) for kind in kinds)
        self.counts = Normalizer(len(kinds))

        bounds = obs_space.bounds if describer.has_positions else None
        edges = torch.tensor(bounds or []).view(-1, 2).sort(dim=0).values
        self.register_buffer("edges", edges[..., None], persistent=False)
        inputs = width * len(kinds) + _identity_width(describer) + len(kinds)
        inputs += describer.globals.width + 2 * edges.numel()
        if describer.has_positions:
            inputs += sum(map(window_inputs, grids))
        self.layers = nn.ModuleList(
            Linear(config.hidden if number else inputs, config.hidden, generator)
            for number in range(config.layers)
        )
        # Only the value function uses these.
        self.secrets = nn.ModuleList(Linear(kind.width + 1, width, generator) for kind in kinds)
        self.insight = Linear(config.hidden + width * len(kinds), config.hidden, generator)

    def select_head(self, generator: Generator) -> nn.Module:
        return PairHead(self.describer, self.outputs, self._width, generator, self._world_gain)

    def look(self, frames: Frames) -> Sight:
        describer, things = self.describer, self.describer(frames)
        viewers, numbers = frames.viewers, frames.numbers_of(frames.viewers)
        position = things.position.index_select(1, numbers)

        about_frame = [describer.globals.inputs(frames.global_features.T)]
        about_frame.append(self.counts.of_columns(_counts(frames)))
        own = [_identity(describer, things, numbers, viewers.values[:, 0])]
        own.append(torch.cat(about_frame).index_select(1, viewers.slots))
        if describer.has_positions:
            own.append(self._near_edges(position))
            for embedding, cells in zip(self._maps, frames.maps.values(), strict=True):
                heading = things.heading.index_select(1, numbers)
                own.append(embedding.window(cells, viewers.slots, position, heading).T)

        sight, start = Sight(torch.cat(own), {}, {}, set()), 0
        for pair, (name, rows) in zip(self._pairs, frames.entities.items(), strict=True):
            part = slice(start, start + rows.size)
            where = things.position[:, part], things.extent[:, part]
            sight.cells[name] = pairs = nearest(rows, *where, viewers, position, self._neighbors)
            seen, who, start = pairs.values + start, numbers.index_select(0, pairs.slots), part.stop
            inputs = things.inputs[: describer.kinds[name].width].index_select(1, seen)
            pairs.values, sight.pairs[name] = pair.relate(things, describer.unit, who, seen, inputs)
            if rows.may_exceed(self._neighbors):
                sight.crowded.add(name)
        return sight

    def forward(self, frames: Frames) -> Encoded:
        sight, viewers = frames.sight or self.look(frames), frames.viewers
        first, *later = cast(list[Linear], list(self.layers))
        of_own, of_sums = first.weight.T.tensor_split([len(sight.own)])
        x = torch.addmm(first.bias, sight.own.T, of_own)
        x = x.addmm(self._sums(frames, sight), of_sums, alpha=0.5)
        for embedding, maps in zip(self._maps, frames.maps.values(), strict=True):
            x = x + embedding(maps).index_select(0, viewers.slots)
        x = x.relu_()
        for layer in later:
            x = layer(x).relu_()
        # A summary is left out beside other viewers, since a hidden actor may be why it is there.
        is_entity = (viewers.values[:, 0] < len(sight.cells))[:, None].to(x.dtype)
        entities = viewers.sum(is_entity).index_select(0, viewers.slots)
        weights = torch.where(entities > 0, is_entity / entities.clamp(min=1), 1)
        return Encoded(x, viewers.sum(x * weights), frames)

    def with_hidden(self, frames: Frames, summaries: Tensor) -> Tensor:
        """The summaries as the value function sees them."""
        if not frames.hidden:
            return summaries
        pools, total = [], torch.zeros_like(frames.viewers.lengths)
        for number, (name, kind) in enumerate(self.describer.kinds.items()):
            if (rows := frames.hidden.get(name)) is None:
                pools.append(summaries.new_zeros(len(frames), self._width))
                continue
            embedded = self.secrets[number](_alone(kind, rows.values[:, :-1])).relu_()
            pools.append(rows.sum(embedded) / rows.counts[:, None].clamp(min=1).sqrt())
            total = total + rows.counts
        insight = self.insight(torch.cat([summaries, *pools], dim=1)).relu()
        return torch.where(total[:, None] > 0, summaries + insight, summaries)

    def update_normalization(self, frames: Frames) -> None:
        self.describer.update_normalization(frames)
        self.counts.update(_counts(frames).T)
        for embedding, cells in zip(self._maps, frames.maps.values(), strict=True):
            embedding.update_normalization(cells)

    def scale_unseen_types(self, frames: Frames) -> None:
        for name, rows in frames.hidden.items():
            self.describer.kinds[name].normalizer.start_with(rows.values[:, :-1], rows.filled)

    def work(self, frames: Frames) -> Tensor:
        """The rows that each frame takes in the widest layers."""
        lengths = _counts(frames)
        seen = lengths.clamp(max=self._neighbors).sum(0) + max(self.outputs // self._width, 1)
        return lengths.sum(0) + frames.viewers.lengths * seen

    def _sums(self, frames: Frames, sight: Sight) -> Tensor:
        """For each viewer, the sums of what it sees of each type, side by side."""
        sums = [sight.own[:0].T]
        for number, (name, cells) in enumerate(sight.cells.items()):
            total = cells.sum(self.pairs[number](cells.values, sight.pairs[name]).relu_())
            if name in sight.crowded:
                crowd = self._crowd(number, name, frames)
                total = total + crowd.index_select(0, frames.viewers.slots)
            sums.append(total)
        return torch.cat(sums, dim=1)

    def _crowd(self, number: int, name: str, frames: Frames) -> Tensor:
        """The mean of a frame's entities, weighed by the share of them that a viewer misses."""
        kind, rows = self.describer.kinds[name], frames.entities[name]
        counts = rows.counts[:, None].clamp(min=1)
        sums = rows.sum(self.crowds[number](_alone(kind, rows.values)).relu_())
        return sums * ((counts - self._neighbors).clamp(min=0) / counts.square())

    def _near_edges(self, position: Tensor) -> Tensor:
        """For each edge, whether it is one step away, and a measure that fades more slowly."""
        if not len(self.edges):
            return position[:0]
        low, high = self.edges
        distance = torch.cat([position - low, high - position]).div_(self.describer.unit)
        return torch.cat([(1.5 - distance).clamp_(0, 1), 3 / (3 + distance.clamp(min=0))])


class PairHead(nn.Module):
    """Scores each actee as its actor sees it."""

    def __init__(
        self, describer: Describer, hidden: int, width: int, generator: Generator, world_gain: float
    ) -> None:
        super().__init__()
        # In a tuple, so that its buffers do not count as this module's too.
        self._describer = (describer,)
        kinds, inputs = list(describer.kinds.values()), _identity_width(describer)
        self.pair = PairEmbedding(describer, kinds, inputs, width, generator, world_gain)
        self.bias = Linear(hidden, width, generator)
        self.query = near_zero(hidden, width, generator)

    def forward(self, actors: Tensor, selection: Selection) -> Tensor:
        (describer,), frames = self._describer, selection.context
        things, viewers = describer(frames), frames.numbers_of(frames.viewers)
        actor, actee = selection.pairs.slots, selection.pairs.values
        inputs = _identity(describer, things, selection.numbers, selection.types)
        who, seen = viewers[selection.viewers][actor], selection.numbers[actee]
        pairs = self.pair.relate(things, describer.unit, who, seen, inputs.index_select(1, actee))
        embedded = (self.pair(*pairs) + self.bias(actors).index_select(0, actor)).relu_()
        scores: Tensor = (embedded * self.query(actors).index_select(0, actor)).sum(1)
        return scores


def _alone(kind: Kind, rows: Tensor) -> Tensor:
    """The inputs of entities that are seen from nowhere, and a 1, since a type may have none."""
    return torch.cat([kind.inputs(rows.T.contiguous()), rows.new_ones(1, rows.shape[0])]).T


def _identity(describer: Describer, things: Things, numbers: Tensor, types: Tensor) -> Tensor:
    """What some entities are: a flag for each type, and their inputs in rows of that type's own."""
    inputs = things.inputs.index_select(1, numbers)
    every = torch.arange(len(describer.kinds) + 1, dtype=inputs.dtype, device=inputs.device)
    flags = equal(types.to(inputs.dtype), every[:, None])
    kinds = enumerate(describer.kinds.values())
    return torch.cat([flags, *(inputs[: kind.width] * flags[number] for number, kind in kinds)])


def _identity_width(describer: Describer) -> int:
    return 1 + sum(1 + kind.width for kind in describer.kinds.values())


def _counts(frames: Frames) -> Tensor:
    """Types x frames."""
    counts = [rows.counts[None] for rows in frames.entities.values()]
    return torch.cat([frames.global_features.T[:0], *counts])
