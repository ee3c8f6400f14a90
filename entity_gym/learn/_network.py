"""The body of the policy: normalize, embed each type, and attend within each slot."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Generator, Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from entity_gym.adapters.torch._internal import tensor
from entity_gym.env import Grid
from entity_gym.learn._config import Config
from entity_gym.learn._layers import Linear, Normalizer
from entity_gym.learn._maps import MapEmbedding
from entity_gym.learn._tokens import SideBySide, Tokens
from entity_gym.ragged._internal import Ints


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


class Layout(NamedTuple):
    """A `SideBySide` on the network's device."""

    rows: Tensor
    cells: Tensor
    filled: Tensor

    @classmethod
    def of(cls, slot_of_row: Ints, slots: int, device: torch.device) -> Layout:
        table = SideBySide(slot_of_row, slots)
        return cls(*(tensor(each, device) for each in (table.rows, table.cells, table.filled)))

    def pad(self, packed: Tensor) -> Tensor:
        return packed.index_select(0, self.rows.view(-1)).view(*self.rows.shape, -1)

    def unpad(self, padded: Tensor) -> Tensor:
        return padded.flatten(0, 1).index_select(0, self.cells)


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

    def forward(self, x: Tensor, keys: Layout, queries: Layout, wanted: Tensor | None) -> Tensor:
        """The new values of the `wanted` tokens, which `queries` lays out. None wants all."""
        asking = normed = self.attention_norm(x)
        if wanted is not None:
            x, asking = x.index_select(0, wanted), normed.index_select(0, wanted)
        context = keys.pad(normed)[:, None]
        query = queries.pad(self.query(asking))
        by_head = query.view(len(query), 1, -1, x.shape[1])
        attended = scaled_dot_product_attention(
            by_head, context, context, keys.filled[:, None, None]
        )
        x = self.mix(queries.unpad(attended.reshape(query.shape))).add_(x)
        result: Tensor = self.contract(self.expand(self.mlp_norm(x)).relu_()).add_(x)
        return result


class Encoder(nn.Module):
    def __init__(
        self, widths: dict[str, int], grids: Iterable[Grid], config: Config, generator: Generator
    ) -> None:
        super().__init__()
        # A list, since torch restricts the keys of a ModuleDict and a type may have any name.
        embeddings = [Embedding(features, config.width, generator) for features in widths.values()]
        self.embeddings = nn.ModuleList(embeddings)
        self.embedding_of = dict(zip(widths, embeddings, strict=True))
        self.blocks = nn.ModuleList(
            Block(config.width, config.heads, generator) for _ in range(config.layers)
        )
        self.norm = nn.LayerNorm(config.width)
        self.maps = nn.ModuleList(MapEmbedding(grid, config.width, generator) for grid in grids)

    def forward(self, tokens: Tokens, wanted: Ints) -> tuple[Tensor, Tensor]:
        """The outputs of the `wanted` tokens, and the last block's inputs for all tokens."""
        device, slots = self.norm.weight.device, len(tokens.summaries)
        embedded = [
            self.embedding_of[name](tensor(rows, device)) for name, rows in tokens.features.items()
        ]
        # The maps join the summaries, which come last.
        for number, maps in enumerate(tokens.maps):
            embedded[-1] = embedded[-1] + self.maps[number](maps)
        x = torch.cat(embedded).relu_()
        everyone = Layout.of(tokens.slot_of_token, slots, device)
        *earlier, last = self.blocks
        for block in earlier:
            x = block(x, everyone, everyone, None)
        chosen = Layout.of(tokens.slot_of_token[wanted], slots, device)
        return self.norm(last(x, everyone, chosen, tensor(wanted, device))), x
