"""Where each field of a game's dense batch lies in memory, for torch and for the kernel.

A batch is one block of bytes. Each element of a field is an array over all slots, `pitch` long.
Only a grid lies in one piece for each slot, between two margins.
include/entity_gym/gpu/fields.h is the other side of this file.
"""

from collections.abc import Mapping, Sequence
from math import isinf, prod
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from entity_gym.adapters.padding import MaxEntities
from entity_gym.device._game import Game
from entity_gym.env import ActionSpace, Grid, SelectEntityActionSpace
from entity_gym.env._internal import CONTINUOUS_SPACES, GLOBAL_SPACES
from entity_gym.errors import InvalidArgument
from entity_gym.tensors import DenseBatch, DenseLayout

#: The copies of the metrics that the games add to; see gpu/metrics.h.
TALLIES = 64
# Copying a state in and out lets a warp read and write it together. But a step tends to touch just
# a small part of a large state, and the copy would move all of it.
_LARGEST_COPIED_STATE = 256
_MOST_ENTITIES = 2**20

_OUTCOME = {"reward": torch.float32, **dict.fromkeys(["done", "truncated", "ended"], torch.bool)}
# In the order of the structures in gpu/fields.h.
_TYPE_FIELDS = ("features", "counts", "visible", "gave_visible")
_ACTOR_FIELDS = ("actors", "actor_order", "actor_counts")
_ACTION_FIELDS = (*_ACTOR_FIELDS, "actees", "actee_order", "masks", "gave_masks", "draft")
_KINDS = {
    "CategoricalActionSpace": "CATEGORICAL",
    "GlobalCategoricalActionSpace": "GLOBAL_CATEGORICAL",
    "SelectEntityActionSpace": "SELECT_ENTITY",
    "ContinuousActionSpace": "CONTINUOUS",
    "GlobalContinuousActionSpace": "GLOBAL_CONTINUOUS",
}


class _Field(NamedTuple):
    #: The bytes per slot of the fields before it.
    offset: int
    dtype: torch.dtype
    shape: tuple[int, ...]


class _GridRoom(NamedTuple):
    """A grid's memory in one slot; see game/grids.h."""

    dtype: torch.dtype
    shape: tuple[int, int, int]
    #: The bytes of the cells, of the margin before them, and of the cells with both margins.
    size: int
    margin: int
    room: int

    @classmethod
    def of(cls, grid: Grid, dtype: np.dtype[Any]) -> "_GridRoom":
        cell = len(grid.channels) * dtype.itemsize
        size, margin = cell * grid.width * grid.height, _aligned(cell * (grid.width + 1))
        return cls(
            getattr(torch, dtype.name), grid.shape, size, margin, _aligned(size) + 2 * margin
        )

    def cells(self, planes: Tensor, slots: int) -> Tensor:
        """`planes` has the bytes of the whole field."""
        cells = planes.view(-1, self.room)[:slots, self.margin : self.margin + self.size]
        return cells.view(self.dtype).view(slots, *self.shape)

    def declaration(self, name: str) -> list[Any]:
        """An `eg__grid`."""
        height, width, channels = self.shape
        kind = "EG_CELL_BYTE" if self.dtype == torch.uint8 else "EG_CELL_FLOAT"
        return [kind, width, height, channels, _text(name), self.size, self.margin, self.room]


class KernelLayout:
    """The caller's `max_entities` and `actor_types` override what the game declares."""

    def __init__(
        self,
        game: Game,
        max_entities: MaxEntities | None,
        actor_types: Mapping[str, Sequence[str]] | None,
    ) -> None:
        self._described = described = game.description
        for key, given in (("max_entities", max_entities), ("actor_types", actor_types)):
            if given is not None and key in described.keys:
                raise InvalidArgument(
                    f'"{game.name}" has a key "{key}", but on a device that is an argument for the '
                    "shape of the batch; give the key another name"
                )
        if actor_types is None or isinstance(actor_types, Mapping):
            actor_types = {**described.actor_types, **(actor_types or {})}
        spaces = described.obs_space, described.action_space
        self.dense = DenseLayout(*spaces, _maxima(game, max_entities), actor_types=actor_types)
        self.max_entities: dict[str, int] = self.dense._limits or {}
        self._actor_types = {name: list(self.max_entities) for name in described.action_space}
        self._actor_types |= self.dense._actor_types

        #: A small state is stored as this many words, each an array over all games; a large one
        #: lies in one piece of `state_stride` bytes.
        small = described.state_size <= _LARGEST_COPIED_STATE
        self.state_words = -(-described.state_size // 4) if small else 0
        self.state_stride = 0 if small else _aligned(described.state_size)

        self._grids = {
            name: _GridRoom.of(grid, described.grid_dtypes[name])
            for name, grid in described.obs_space.grids.items()
        }
        self._fields: dict[tuple[str, str], _Field] = {}
        self.bytes_per_slot = 0
        self._add_observation()
        #: `final` has the same fields, this many bytes per slot further on.
        self._final = self.bytes_per_slot
        self.bytes_per_slot *= 2
        for field, dtype in _OUTCOME.items():
            self._add(field, "", dtype)
        for name in described.action_space:
            if masks := self._fields.get(("masks", name)):
                self._add("draft", name, torch.bool, *masks.shape)

    def rows_of(self, action: str) -> int:
        if isinstance(self._described.action_space[action], GLOBAL_SPACES):
            return 1
        return sum(n for name, n in self.max_entities.items() if name in self._actor_types[action])

    def view(
        self, memory: Tensor, slots: int, field: str, name: str, final: bool = False
    ) -> Tensor:
        """One field, with the slots as its first axis. `memory` is bytes per slot x pitch."""
        offset, dtype, shape = self._fields[field, name]
        start = offset + final * self._final
        planes = memory[start : start + prod(shape) * dtype.itemsize].view(-1).view(dtype)
        if field == "grids":
            return self._grids[name].cells(planes, slots)
        return planes.view(*shape, memory.shape[1])[..., :slots].movedim(-1, 0)

    def batch(self, memory: Tensor, env_ids: Tensor, metrics: Tensor) -> DenseBatch:
        """Views of all fields. `metrics` has those of the batch, then those of `final`."""
        slots, batch = len(env_ids), None
        outcome = {field: self.view(memory, slots, field, "") for field in _OUTCOME}
        for final in (True, False):
            fields: dict[str, Any] = {field: {} for field in DenseBatch._fields}
            for field, name in self._fields:
                if field in fields and field not in outcome:
                    fields[field][name] = self.view(memory, slots, field, name, final)
            fields |= outcome | {"env_ids": env_ids, "final": batch}
            fields["global_features"] = fields["global_features"][""]
            fields["metrics"] = dict(zip(self._described.metrics, metrics[int(final)], strict=True))
            batch = DenseBatch(**fields)
        assert batch is not None
        return batch

    def macros(self) -> list[str]:
        """The compiler's options that give this layout to gpu/fields.h."""
        game, types = self._described, list(self.max_entities)
        counts = {
            "PLAYERS": game.players,
            "NUM_TYPES": len(types),
            "NUM_ACTIONS": len(game.action_space),
            "NUM_METRICS": len(game.metrics),
            "NUM_GRIDS": len(self._grids),
        }
        widths = [len(game.obs_space.global_features)]
        widths += [len(entity.features) for entity in game.obs_space.entities.values()]
        declared_types = [
            ["EG_KIND_ENTITY", width, _text(name), "NULL"]
            for name, width in zip(["", *types], widths, strict=True)
        ]
        declared_actions = [_declaration(*each) for each in game.action_space.items()] or [[0]]
        declared_grids = [room.declaration(name) for name, room in self._grids.items()] or [[0]]
        declared = [declared_types, declared_actions, declared_grids]
        type_fields = [[1, *self._offsets(["global_features"], "")]]
        type_fields += [[n, *self._offsets(_TYPE_FIELDS, t)] for t, n in self.max_entities.items()]
        action_fields = [
            [
                self.rows_of(name),
                self._choices_of(space),
                f"{sum(1 << types.index(each) for each in set(self._actor_types[name]))}u",
                *self._offsets(_ACTION_FIELDS, name),
            ]
            for name, space in game.action_space.items()
        ]
        values = {
            **counts,
            "STATE_WORDS": self.state_words,
            "STATE_STRIDE": self.state_stride,
            "TALLIES": TALLIES,
            "SPACES": [*counts.values(), game.state_size, *declared],
            "TYPE_FIELDS": type_fields,
            "ACTION_FIELDS": [*action_fields, [0]],  # C has no empty arrays.
            "GRID_FIELDS": [*(self._fields["grids", name].offset for name in self._grids), 0],
            "BATCH_FIELDS": [*self._offsets(list(_OUTCOME), ""), self._final],
        }
        return [f"-DEG__{name}={_initializer(value)}" for name, value in values.items()]

    def _add_observation(self) -> None:
        space = self._described.obs_space
        self._add("global_features", "", torch.float32, len(space.global_features))
        for name, capacity in self.max_entities.items():
            self._add("features", name, torch.float32, capacity, len(space.entities[name].features))
            self._add("counts", name, torch.int32)
            self._add("visible", name, torch.bool, capacity)
            self._add("gave_visible", name, torch.bool)
        for name, action in self._described.action_space.items():
            rows, choices = self.rows_of(name), self._choices_of(action)
            self._add("actors", name, torch.bool, rows)
            self._add("actor_order", name, torch.int32, rows)
            self._add("actor_counts", name, torch.int32)
            if isinstance(action, SelectEntityActionSpace):
                self._add("actees", name, torch.bool, choices)
                self._add("actee_order", name, torch.int32, choices)
            if not isinstance(action, CONTINUOUS_SPACES):
                self._add("masks", name, torch.bool, rows, choices)
                self._add("gave_masks", name, torch.bool)
        for name, grid in self._grids.items():
            self._add("grids", name, torch.uint8, grid.room)

    def _add(self, field: str, name: str, dtype: torch.dtype, *shape: int) -> None:
        self._fields[field, name] = _Field(self.bytes_per_slot, dtype, shape)
        self.bytes_per_slot += prod(shape) * dtype.itemsize

    def _choices_of(self, space: ActionSpace) -> int:
        if isinstance(space, SelectEntityActionSpace):
            return sum(self.max_entities.values())
        return 0 if isinstance(space, CONTINUOUS_SPACES) else len(space)

    def _offsets(self, fields: Sequence[str], name: str) -> list[int]:
        """0 for a field that this kind of action lacks, which the kernel then never touches."""
        found = [self._fields.get((field, name)) for field in fields]
        return [0 if each is None else each.offset for each in found]


def _maxima(game: Game, given: MaxEntities | None) -> MaxEntities:
    described = game.description
    maxima = given
    if maxima is None or isinstance(maxima, Mapping):
        maxima = {**described.max_entities, **(maxima or {})}
        if missing := [name for name in described.obs_space.entities if name not in maxima]:
            raise InvalidArgument(
                f'a batch on a device has fixed shapes, but "{game.name}" does not say how many '
                f"entities of the types {missing} it can have; call eg_max_entities in its setup, "
                "or give the argument max_entities, as one number or a dict by type"
            )
    for count in maxima.values() if isinstance(maxima, Mapping) else [maxima]:
        if hasattr(count, "__index__") and count > _MOST_ENTITIES:
            raise InvalidArgument(
                f"max_entities can be at most {_MOST_ENTITIES} for a type, got {count}"
            )
    return maxima


def _aligned(size: int) -> int:
    return size + -size % 16


def _declaration(name: str, space: ActionSpace) -> list[Any]:
    """An `eg__declared`."""
    bounds = "NULL"
    if isinstance(space, CONTINUOUS_SPACES):
        pairs = zip(space.low, space.high, strict=True)
        bounds = "(const float[])" + _initializer([_real(each) for pair in pairs for each in pair])
    width = 0 if isinstance(space, SelectEntityActionSpace) else len(space)
    return [f"EG_KIND_{_KINDS[type(space).__name__]}", width, _text(name), bounds]


def _real(value: float) -> str:
    return str(value).replace("inf", "INFINITY") if isinf(value) else f"(float){value.hex()}"


def _text(text: str) -> str:
    return '"' + "".join(f"\\{byte:03o}" for byte in text.encode()) + '"'


def _initializer(value: Any) -> str:
    return "{" + ",".join(map(_initializer, value)) + "}" if isinstance(value, list) else str(value)
