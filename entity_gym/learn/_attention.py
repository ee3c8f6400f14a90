"""The other encoder: embed each type, and attend within each frame.

A token is an entity, or the summary of a frame. Tokens are packed type by type, and the summaries
come last. Only attention needs them side by side.
"""

from __future__ import annotations

from typing import NamedTuple, cast

import torch
from torch import Generator, Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from entity_gym.env import ObsSpace
from entity_gym.env._internal import GLOBAL_ENTITY, entity_types
from entity_gym.errors import InvalidArgument
from entity_gym.learn._config import Config
from entity_gym.learn._frames import Frames
from entity_gym.learn._heads import Encoded, SelectEntityHead
from entity_gym.learn._layers import Linear, Normalizer
from entity_gym.learn._maps import MapEmbedding
from entity_gym.learn._rows import Rows
from entity_gym.learn._rows_traced import TracedRows

#: The rows of some types. A type comes twice if its hidden entities are among them.
_Tokens = list[tuple[str, Rows]]


class Embedding(nn.Module):
    """Embeds the entities of one type. `nn.Linear` would warn about a type with no features."""

    def __init__(self, features: int, width: int, generator: Generator) -> None:
        super().__init__()
        self.normalizer = Normalizer(features)
        weight = torch.randn(features, width, generator=generator)
        self.weight = nn.Parameter(weight / max(features, 1) ** 0.5)
        self.bias = nn.Parameter(torch.randn(width, generator=generator) * 0.5)

    def forward(self, rows: Tensor) -> Tensor:
        return torch.addmm(self.bias, self.normalizer(rows), self.weight)


class Group(NamedTuple):
    """Some frames of about one size, side by side."""

    keys: Tensor
    is_key: Tensor
    #: Rows of the queries. Padding has the row after the last one.
    queries: Tensor


class Block(nn.Module):
    """A pre-norm transformer block on packed tokens.

    The normalized tokens themselves are the keys and the values of all heads. Projecting them
    would add nothing that `query` and `mix` cannot learn, and with two heads this has as many
    weights. A token outside `wanted` then costs almost nothing.
    """

    def __init__(self, width: int, heads: int, generator: Generator) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(width)
        self.query = Linear(width, heads * width, generator)
        self.mix = Linear(heads * width, width, generator)
        self.mlp_norm = nn.LayerNorm(width)
        self.expand = Linear(width, 4 * width, generator)
        self.contract = Linear(4 * width, width, generator)

    def forward(self, x: Tensor, groups: list[Group], wanted: Tensor | None) -> Tensor:
        """The new values of the `wanted` tokens. None wants all."""
        asking = normed = self.attention_norm(x)
        if wanted is not None:
            x, asking = x.index_select(0, wanted), normed.index_select(0, wanted)
        query = self.query(asking)
        attended = query.new_zeros(query.shape[0] + 1, query.shape[1])
        for keys, is_key, queries in groups:
            context = normed.index_select(0, keys.view(-1)).view(len(keys), 1, -1, x.shape[1])
            rows = queries.view(-1)
            by_head = query.index_select(0, rows.clamp(max=query.shape[0] - 1))
            by_head = by_head.view(len(keys), 1, -1, x.shape[1])
            found = scaled_dot_product_attention(by_head, context, context, is_key[:, None, None])
            attended.index_copy_(0, rows, found.reshape(-1, query.shape[1]))
        x = self.mix(attended[:-1]) + x
        result: Tensor = self.contract(self.expand(self.mlp_norm(x)).relu_()) + x
        return result


class Encoder(nn.Module):
    def __init__(self, obs_space: ObsSpace, config: Config, generator: Generator) -> None:
        super().__init__()
        types = {name: list(entity.features) for name, entity in entity_types(obs_space).items()}
        columns = types | {GLOBAL_ENTITY: list(obs_space.global_features)}
        self.outputs, self._origin = config.width, config.relative_to
        self._positions = {
            name: [names.index(feature) for feature in config.position_features]
            for name, names in columns.items()
            if self._origin is not None and set(config.position_features) <= set(names)
        }
        if self._origin is not None and self._origin not in self._positions:
            raise InvalidArgument(
                f'relative_to="{self._origin}" must be a type with the position_features '
                f"{list(config.position_features)}; the types are {columns}"
            )
        # A summary also has the number of entities of each type, which attention averages away,
        # and the position that the others are relative to.
        widths = {name: len(names) for name, names in columns.items()}
        widths[GLOBAL_ENTITY] += len(types) + len(config.position_features) * bool(self._origin)
        # A list, since torch restricts the keys of a ModuleDict and a type may have any name.
        embeddings = [Embedding(features, config.width, generator) for features in widths.values()]
        self.embeddings = nn.ModuleList(embeddings)
        self.embedding_of = dict(zip(widths, embeddings, strict=True))
        self.blocks = nn.ModuleList(
            Block(config.width, config.heads, generator) for _ in range(config.layers)
        )
        self.norm = nn.LayerNorm(config.width)
        grids = obs_space.grids.values()
        self.maps = nn.ModuleList(MapEmbedding(grid, config.width, generator) for grid in grids)

    def select_head(self, generator: Generator) -> nn.Module:
        return SelectEntityHead(self.outputs, generator)

    def look(self, frames: Frames) -> None:
        """Attention has little that it could work out ahead."""

    def forward(self, frames: Frames) -> Encoded:
        tokens = self._tokens(frames, with_hidden=False)
        x, everyone = self._before_last_block(frames, tokens)
        # Only the viewers and the summaries go through the last block.
        wanted = torch.cat([frames.numbers_of(frames.viewers), _summaries(frames, x)])
        groups = _groups(everyone, _by_frame([frames.viewers, tokens[-1][1]]))
        encoded = self.norm(self.blocks[-1](x, groups, wanted))
        return Encoded(encoded[: -len(frames)], encoded[-len(frames) :], x)

    def with_hidden(self, frames: Frames, summaries: Tensor) -> Tensor:
        """The summaries as the value function sees them."""
        if not frames.hidden:
            return summaries
        tokens = self._tokens(frames, with_hidden=True)
        x, everyone = self._before_last_block(frames, tokens)
        groups = _groups(everyone, _by_frame([tokens[-1][1]]))
        encoded: Tensor = self.norm(self.blocks[-1](x, groups, _summaries(frames, x)))
        return encoded

    def update_normalization(self, frames: Frames) -> None:
        for name, rows in self._tokens(frames, with_hidden=False):
            self.embedding_of[name].normalizer.update(rows.values, rows.filled)
        for number, cells in enumerate(frames.maps.values()):
            cast(MapEmbedding, self.maps[number]).update_normalization(cells)

    def scale_unseen_types(self, frames: Frames) -> None:
        for name, rows in self._tokens(frames, with_hidden=True)[len(frames.entities) : -1]:
            self.embedding_of[name].normalizer.start_with(rows.values, rows.filled)

    def work(self, frames: Frames) -> Tensor:
        """The rows that each frame takes in the widest layers."""
        tokens = [*frames.entities.values(), *frames.hidden.values(), frames.viewers]
        return 4 * torch.stack([rows.lengths for rows in tokens]).sum(0)

    def _before_last_block(self, frames: Frames, tokens: _Tokens) -> tuple[Tensor, Rows]:
        embedded = [self.embedding_of[name](rows.values) for name, rows in tokens]
        for number, cells in enumerate(frames.maps.values()):
            embedded[-1] = embedded[-1] + self.maps[number](cells)
        x, everyone = torch.cat(embedded).relu_(), _by_frame([rows for _, rows in tokens])
        groups = _groups(everyone, everyone) if len(self.blocks) > 1 else []
        for block in list(self.blocks)[:-1]:
            x = block(x, groups, None)
        return x, everyone

    def _tokens(self, frames: Frames, with_hidden: bool) -> _Tokens:
        hidden = frames.hidden if with_hidden else {}
        tokens = list(frames.entities.items())
        tokens += [(name, rows.holding(rows.values[:, :-1])) for name, rows in hidden.items()]
        counts = {name: rows.counts[:, None] for name, rows in frames.entities.items()}
        counts |= {name: counts[name] + rows.counts[:, None] for name, rows in hidden.items()}
        summary = [frames.global_features, *counts.values()]
        if self._origin is not None:
            summary.append(origins := self._origins(frames, hidden))
        tokens.append((GLOBAL_ENTITY, frames.viewers.one_each(torch.cat(summary, dim=1))))

        for number, (name, rows) in enumerate(tokens):
            if name in self._positions:
                values, shifts = rows.values.clone(), origins.index_select(0, rows.slots)
                for axis, column in enumerate(self._positions[name]):
                    values[:, column] -= shifts[:, axis]
                tokens[number] = name, rows.holding(values)
        return tokens

    def _origins(self, frames: Frames, hidden: dict[str, Rows]) -> Tensor:
        """The position of each frame's first entity of the type `relative_to`, or 0."""
        assert self._origin is not None
        first = frames.global_features.T
        if (rows := frames.entities.get(self._origin)) is not None:
            first = rows.first(rows.values.T, 0.0)
        if rows := hidden.get(self._origin):
            unseen = rows.first(rows.values.T, 1.0)
            first = torch.where(unseen[-1] == 0, unseen[:-1], first)
        return torch.stack([first[column] for column in self._positions[self._origin]], dim=1)


def _summaries(frames: Frames, x: Tensor) -> Tensor:
    """The numbers of the summaries among the tokens `x`."""
    return torch.arange(-len(frames), 0, device=x.device) + x.shape[0]


def _by_frame(parts: list[Rows]) -> Rows:
    """Number the rows of all parts, one part after another, and list those of each frame."""
    numbers = torch.arange(sum(rows.size for rows in parts), device=parts[0].lengths.device)
    if isinstance(parts[0], TracedRows):
        return TracedRows.of(numbers[None])
    lengths = torch.stack([rows.lengths for rows in parts])
    result = Rows(torch.empty_like(numbers), lengths.sum(0))
    firsts = result.starts + lengths.cumsum(0) - lengths
    shifts = [(firsts[n] - rows.starts)[rows.slots] for n, rows in enumerate(parts)]
    places = torch.cat([each + numbers[: len(each)] for each in shifts])
    result.values.index_copy_(0, places, numbers)
    if filled := [rows.filled for rows in parts if rows.filled is not None]:
        result.places = sum(rows.longest for rows in parts)
        result.filled = torch.cat(filled)[result.values]
    return result


def _groups(keys: Rows, queries: Rows) -> list[Group]:
    if isinstance(keys, TracedRows):
        everyone = keys.values[None]
        return [Group(everyone, torch.ones_like(everyone, dtype=torch.bool), queries.values[None])]
    groups = []
    for frames, width in keys.groups(torch.arange(len(keys.lengths), device=keys.lengths.device)):
        key_rows, is_key = keys.table(frames, width)
        most = queries.places or int(queries.lengths[frames].max())
        rows, is_query = queries.table(frames, most)
        asking = queries.values[rows].masked_fill_(~is_query, len(queries))
        groups.append(Group(keys.values[key_rows], is_key, asking))
    return groups
