"""Describe entities by what their hints mean: where each is, how it faces, and what kind it is."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor, nn

from entity_gym.env import Entity, ObsSpace
from entity_gym.env._internal import GLOBAL_ENTITY, entity_types, heading_of, position_of
from entity_gym.errors import InvalidArgument
from entity_gym.learn._config import Config
from entity_gym.learn._frames import Frames
from entity_gym.learn._layers import Normalizer
from entity_gym.learn._rows import Rows

# A category with more labels is read as a number alone, though it is still compared.
_MOST_FLAGS = 64
# Whole-number positions that spread no further than this are the cells of a board.
_WIDEST_BOARD = 40
# Elsewhere, this many units make one standard deviation of the positions.
_UNITS_PER_DEVIATION = 14
# A square of this is still finite.
_FARTHEST = 1e15


class Things(NamedTuple):
    """All visible entities and then the summaries, as `Frames.numbers_of` counts them.

    Each is a column, since arithmetic on a few long rows is much faster than on many short ones.
    """

    #: The scaled features but the position, a flag for each category, and the heading.
    inputs: Tensor
    #: In the game's own units. Whatever has no position is at its frame's viewpoint.
    position: Tensor
    #: The cosine and the sine. Whatever has no heading faces along the x axis.
    heading: Tensor
    extent: Tensor
    #: A row for each of `Describer.compared`; NaN for a type without that feature.
    compared: Tensor


class Kind(nn.Module):
    """One entity type, with the hints that it gives or that the names of its features imply."""

    def __init__(self, entity: Entity, config: Config) -> None:
        super().__init__()
        named = list(config.position_features)
        has_named = len(set(named[:2])) == 2 and set(named) <= set(entity.features)
        position = entity.position or (named[:2] if has_named else position_of(entity))
        self.features, self.anchor = list(entity.features), entity.anchor
        self.position, self.heading, self.extent = position, heading_of(entity), entity.extent
        categories = entity.categories or {}
        self._flags = {n: len(each) for n, each in categories.items() if len(each) <= _MOST_FLAGS}
        self._plain = [name for name in self.features if name not in (position or [])]
        #: Without a position, comparing features is the only way to relate an entity to a viewer.
        self.compared = list(categories) if position else self.features
        self.width = len(self._plain) + sum(self._flags.values()) + 2 * bool(self.heading)
        self.normalizer = Normalizer(len(self.features))

    def columns(self, rows: Tensor, names: list[str]) -> Tensor:
        return torch.stack([rows[:, self.features.index(name)] for name in names])

    def direction(self, rows: Tensor) -> Tensor:
        assert self.heading
        parts = self.columns(rows, self.heading)
        angle = parts[0] if len(parts) == 1 else torch.atan2(parts[1] + 0.0, parts[0] + 0.0)
        return torch.stack([angle.cos(), angle.sin()])

    def inputs(self, rows: Tensor) -> Tensor:
        parts = [rows.new_empty(0, len(rows))]
        if self._plain:
            scaled = self.normalizer(rows)
            parts.append(self.columns(scaled, self._plain) if self.position else scaled.T)
        for name, labels in self._flags.items():
            indices = torch.arange(labels, dtype=rows.dtype, device=rows.device)
            parts.append((self.columns(rows, [name]) == indices[:, None]).to(rows.dtype))
        return torch.cat([*parts, self.direction(rows)] if self.heading else parts)


class Describer(nn.Module):
    #: The middle of the positions, their standard deviation, and the length of a step on a board.
    centre: Tensor
    spread: Tensor
    unit: Tensor
    is_measured: Tensor

    def __init__(self, obs_space: ObsSpace, config: Config) -> None:
        super().__init__()
        types = entity_types(obs_space)
        self.kinds = {name: Kind(entity, config) for name, entity in types.items()}
        # A list, since torch restricts the keys of a ModuleDict and a type may have any name.
        self._kinds = nn.ModuleList(self.kinds.values())
        self.globals = Kind(replace(Entity([]), features=obs_space.global_features), config)
        self._anchors = {kind.anchor for kind in self.kinds.values()}
        self._origin = origin = config.relative_to
        every = self.kinds | {GLOBAL_ENTITY: self.globals}
        if origin is not None and not (
            origin in every
            and (every[origin].position or {*config.position_features} <= {*every[origin].features})
        ):
            raise InvalidArgument(
                f'relative_to="{origin}" must be a type with a position, or with the '
                f"position_features {list(config.position_features)}; the types are "
                f"{ {name: kind.features for name, kind in every.items()} }"
            )
        self.has_positions = any(kind.position for kind in every.values())
        self.has_headings = any(kind.heading for kind in every.values())
        self.compared = list(dict.fromkeys(n for k in self.kinds.values() for n in k.compared))
        self.register_buffer("centre", torch.zeros(2, 1))
        self.register_buffer("spread", torch.ones(()))
        self.register_buffer("unit", torch.ones(()))
        self.register_buffer("is_measured", torch.zeros((), dtype=torch.bool))

    def forward(self, frames: Frames) -> Things:
        size = len(frames) + sum(map(len, frames.entities.values()))
        widest = max((kind.width for kind in self.kinds.values()), default=0)
        things = Things(
            *(self.centre.new_zeros(height, size) for height in (widest, 2, 2, 2)),
            self.centre.new_full((len(self.compared), size), torch.nan),
        )
        things.heading[0].fill_(1)
        positions, start = self._positions(frames), 0
        viewpoint = self._viewpoint(frames, positions)
        for name, rows in frames.entities.items():
            kind, own, start = self.kinds[name], slice(start, start + len(rows)), start + len(rows)
            if not len(rows):
                continue
            things.inputs[: kind.width, own] = kind.inputs(rows.values)
            if name in positions:
                things.position[:, own] = positions[name]
            elif self.has_positions:
                things.position[:, own] = viewpoint[:2].index_select(1, rows.slots)
            if kind.heading:
                things.heading[:, own] = things.inputs[kind.width - 2 : kind.width, own]
            if kind.extent:
                things.extent[:, own] = kind.columns(rows.values, kind.extent).abs()
            for row, feature in enumerate(self.compared):
                if feature in kind.features:
                    things.compared[row, own] = rows.values[:, kind.features.index(feature)]
        things.position[:, start:], things.heading[:, start:] = viewpoint[:2], viewpoint[2:]
        return things

    def scaled(self, position: Tensor) -> Tensor:
        return ((position - self.centre) / self.spread).clamp_(-10, 10)

    def update_normalization(self, frames: Frames) -> None:
        for name, rows in frames.entities.items():
            self.kinds[name].normalizer.update(rows.values, rows.filled)
        self.globals.normalizer.update(frames.global_features)
        positions = self._positions(frames)
        if not positions:
            return
        spreads, fractions = Normalizer(2, self.centre.device), Normalizer(2, self.centre.device)
        for name, points in positions.items():
            filled = frames.entities[name].filled if name in frames.entities else None
            spreads.update(points.T, filled)
            fractions.update(points.T.frac().abs(), filled)
        spread = spreads.variance.mean().sqrt()
        is_board = (fractions.mean.sum() == 0) & (spread <= _WIDEST_BOARD)
        # The unit gives the tables of offsets their meaning, so it is set only once.
        # Equal positions have a spread of a rounding error.
        is_new = ~self.is_measured & (spread > 1e-6) & spread.isfinite()
        unit = torch.where(is_board, 1, spread / _UNITS_PER_DEVIATION)
        for old, new in (
            (self.centre, spreads.mean[:, None]),
            (self.spread, spread),
            (self.unit, unit),
        ):
            old.copy_(torch.where(is_new, new, old))
        self.is_measured |= is_new

    def _positions(self, frames: Frames) -> dict[str, Tensor]:
        """By type that has a place. An anchor without a position is the origin."""
        found: dict[str, Tensor] = {}

        def locate(name: str) -> Tensor:
            kind, rows = self.kinds[name], frames.entities[name]
            if name not in found:
                found[name] = rows.values.new_zeros(2, len(rows))
                if kind.position:
                    points = kind.columns(rows.values, kind.position)
                    found[name] = points.clamp_(-_FARTHEST, _FARTHEST)
                if kind.anchor in self.kinds:
                    origins = frames.entities[kind.anchor].first(locate(kind.anchor).T, 0.0)
                    found[name] += origins.T.index_select(1, rows.slots)
            return found[name]

        for name, kind in self.kinds.items():
            if kind.position or name in self._anchors:
                locate(name)
        if self.globals.position:
            points = self.globals.columns(frames.global_features, self.globals.position)
            found[GLOBAL_ENTITY] = points.clamp_(-_FARTHEST, _FARTHEST)
        return found

    def _viewpoint(self, frames: Frames, positions: dict[str, Tensor]) -> Tensor:
        """The position and the heading of each summary."""
        viewpoint = self.centre.new_zeros(4, len(frames))
        viewpoint[:2] = positions.get(GLOBAL_ENTITY, self.centre)
        viewpoint[2].fill_(1)
        if self.globals.heading:
            viewpoint[2:] = self.globals.direction(frames.global_features)
        if self._origin in self.kinds and self._origin in positions:
            kind = self.kinds[self._origin]
            rows: Rows = frames.entities[self._origin]
            viewpoint[:2] = rows.first(positions[self._origin].T, viewpoint[:2].T).T
            if kind.heading:
                viewpoint[2:] = rows.first(kind.direction(rows.values).T, viewpoint[2:].T).T
        return viewpoint
