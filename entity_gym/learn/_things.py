"""Describe entities by what their hints mean: where each is, how it faces, and what kind it is."""

from __future__ import annotations

from graphlib import TopologicalSorter
from math import nan
from typing import NamedTuple

import torch
from torch import Tensor, nn

from entity_gym.env import Entity, ObsSpace
from entity_gym.env._internal import GLOBAL_ENTITY, entity_types, heading_of, position_of
from entity_gym.errors import InvalidArgument
from entity_gym.learn._config import Config
from entity_gym.learn._frames import Frames
from entity_gym.learn._layers import Normalizer, equal

# A category with more labels is read as a number alone, though it is still compared.
_MOST_FLAGS = 64
# Whole-number positions that spread no further than this are the cells of a board.
_WIDEST_BOARD = 40
# Elsewhere, this many units make one standard deviation of the positions.
_UNITS_PER_DEVIATION = 14
# A square of this is still finite.
_FARTHEST = 1e15


class Things(NamedTuple):
    """The visible entities and the summaries, as `Frames.numbers_of` counts them: a column each."""

    #: The scaled features, a flag for each category, and the heading.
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
        self.position_rows = list(map(self.features.index, position or []))
        categories = entity.categories or {}
        self._flags = {n: len(each) for n, each in categories.items() if len(each) <= _MOST_FLAGS}
        #: Without a position, comparing features is the only way to relate an entity to a viewer.
        self.compared = list(categories) if position else self.features
        self.width = len(self.features) + sum(self._flags.values()) + 2 * bool(self.heading)
        self.normalizer = Normalizer(len(self.features))

    def pick(self, columns: Tensor, names: list[str]) -> Tensor:
        """Some features of entities that are given as a column each."""
        rows = list(map(self.features.index, names))
        if rows == list(range(rows[0], rows[-1] + 1)):
            return columns[rows[0] : rows[-1] + 1]
        return torch.stack([columns[row] for row in rows])

    def direction(self, columns: Tensor) -> Tensor:
        assert self.heading
        parts = self.pick(columns, self.heading) + 0.0  # A vector of -0.0 must not point backwards.
        angle = parts[0] if len(parts) == 1 else torch.atan2(parts[1], parts[0])
        return torch.stack([angle.cos(), angle.sin()])

    def inputs(self, columns: Tensor) -> Tensor:
        parts = [self.normalizer.of_columns(columns)]
        for name, labels in self._flags.items():
            indices = torch.arange(labels, dtype=columns.dtype, device=columns.device)
            parts.append(equal(self.pick(columns, [name]), indices[:, None]))
        return torch.cat([*parts, self.direction(columns)] if self.heading else parts)


class Describer(nn.Module):
    #: The middle of the positions, and the length of a step on a board.
    centre: Tensor
    unit: Tensor
    is_measured: Tensor
    #: The heading of whatever has none.
    ahead: Tensor

    def __init__(self, obs_space: ObsSpace, config: Config) -> None:
        super().__init__()
        types = entity_types(obs_space)
        self.kinds = {name: Kind(entity, config) for name, entity in types.items()}
        # A list, since torch restricts the keys of a ModuleDict and a type may have any name.
        self._kinds = nn.ModuleList(self.kinds.values())
        self.globals = Kind(Entity(obs_space.global_features), config)
        self._anchors = {n for n in types if any(k.anchor == n for k in self.kinds.values())}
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
        anchored = {name: self._anchors & {kind.anchor} for name, kind in every.items()}
        #: Each type comes after its anchor.
        self._placed = [
            (name, every[name])
            for name in TopologicalSorter(anchored).static_order()
            if every[name].position or name in self._anchors
        ]
        self.has_positions = any(kind.position for kind in every.values())
        self.has_headings = any(kind.heading for kind in every.values())
        self.compared = list(dict.fromkeys(n for k in self.kinds.values() for n in k.compared))
        self.register_buffer("centre", torch.zeros(2, 1))
        self.register_buffer("unit", torch.ones(()))
        self.register_buffer("is_measured", torch.zeros((), dtype=torch.bool))
        self.register_buffer("ahead", torch.tensor([[1.0], [0.0]]), persistent=False)

    def forward(self, frames: Frames) -> Things:
        widest = max((kind.width for kind in self.kinds.values()), default=0)
        features = _as_columns(frames)
        positions = self._positions(frames, features)
        viewpoint, heading = self._viewpoint(frames, features, positions)
        parts = []
        for name, rows in frames.entities.items():
            if rows:
                position = positions.get(name)
                if position is None:
                    position = viewpoint.index_select(1, rows.slots)
                parts.append(self._things(self.kinds[name], features[name], position, widest))
        inputs, extent = (viewpoint.new_zeros(rows, len(frames)) for rows in (widest, 2))
        compared = viewpoint.new_full((len(self.compared), len(frames)), nan)
        parts.append(Things(inputs, viewpoint, heading, extent, compared))
        return Things(*(torch.cat(same, dim=1) for same in zip(*parts, strict=True)))

    def update_normalization(self, frames: Frames) -> None:
        for name, rows in frames.entities.items():
            self.kinds[name].normalizer.update(rows.values, rows.filled)
        self.globals.normalizer.update(frames.global_features)
        positions = self._positions(frames, _as_columns(frames))
        if not positions:
            return
        spreads, fractions = Normalizer(2, self.centre.device), Normalizer(2, self.centre.device)
        for name, points in positions.items():
            filled = frames.entities[name].filled if name in frames.entities else None
            spreads.update(points.T, filled)
            fractions.update(points.T.frac().abs(), filled)
        spread = spreads.variance.mean().sqrt()
        is_board = (fractions.mean.sum() == 0) & (spread <= _WIDEST_BOARD)
        # The unit gives the tables of offsets their meaning, so it is set only once, as soon as
        # positions differ by more than a rounding error.
        is_new = ~self.is_measured & (spread > 1e-6) & spread.isfinite()
        unit = torch.where(is_board, 1, spread / _UNITS_PER_DEVIATION)
        self.centre.copy_(torch.where(is_new, spreads.mean[:, None], self.centre))
        self.unit.copy_(torch.where(is_new, unit, self.unit))
        self.is_measured |= is_new

    def _things(self, kind: Kind, columns: Tensor, position: Tensor, widest: int) -> Things:
        size, inputs = columns.shape[1], kind.inputs(columns)
        heading = inputs[-2:] if kind.heading else self.ahead.expand(2, size)
        extent = (
            kind.pick(columns, kind.extent).abs() if kind.extent else columns.new_zeros(2, size)
        )
        compared = [
            kind.pick(columns, [name])
            if name in kind.features
            else columns.new_full((1, size), nan)
            for name in self.compared
        ]
        if kind.width < widest:
            inputs = torch.cat([inputs, inputs.new_zeros(widest - kind.width, size)])
        return Things(inputs, position, heading, extent, torch.cat(compared or [columns[:0]]))

    def _positions(self, frames: Frames, features: dict[str, Tensor]) -> dict[str, Tensor]:
        """By type that has a place. An anchor without a position is the origin."""
        positions: dict[str, Tensor] = {}
        origins: dict[str, Tensor] = {}
        for name, kind in self._placed:
            if kind.position:
                points = kind.pick(features[name], kind.position).clamp(-_FARTHEST, _FARTHEST)
            else:
                points = self.centre.new_zeros(2, features[name].shape[1])
            if kind.anchor in origins:
                points += origins[kind.anchor].index_select(1, frames.entities[name].slots)
            if name in self._anchors:
                origins[name] = frames.entities[name].first(points, 0.0)
            positions[name] = points
        return positions

    def _viewpoint(
        self, frames: Frames, features: dict[str, Tensor], positions: dict[str, Tensor]
    ) -> tuple[Tensor, Tensor]:
        """The position and the heading of each summary."""
        position = positions.get(GLOBAL_ENTITY, self.centre).expand(2, len(frames))
        heading = self.ahead.expand(2, len(frames))
        if self.globals.heading:
            heading = self.globals.direction(features[GLOBAL_ENTITY])
        if self._origin in self.kinds and self._origin in positions:
            kind, rows = self.kinds[self._origin], frames.entities[self._origin]
            position = rows.first(positions[self._origin], position)
            if kind.heading:
                heading = rows.first(kind.direction(features[self._origin]), heading)
        return position, heading


def _as_columns(frames: Frames) -> dict[str, Tensor]:
    columns = {name: rows.values.T.contiguous() for name, rows in frames.entities.items()}
    return columns | {GLOBAL_ENTITY: frames.global_features.T}
