"""What a file says about all its samples, and how version 2 spells it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import msgpack  # type: ignore[import-untyped]
import numpy as np

from entity_gym.env import (
    ActionSpace,
    CategoricalActionSpace,
    ContinuousActionSpace,
    Entity,
    GlobalCategoricalActionSpace,
    GlobalContinuousActionSpace,
    Grid,
    ObsSpace,
    SelectEntityActionSpace,
)
from entity_gym.env._internal import (
    CATEGORICAL_SPACES,
    CONTINUOUS_SPACES,
    ENTITY_HINTS,
    entity_types,
    layout_of,
    plain_obs_space,
)
from entity_gym.errors import InvalidArgument, TraceFormatError
from entity_gym.serialization._format.limits import (
    MAX_DESCRIPTION_BYTES,
    member,
    require_shallow,
    require_within,
    typed,
    unpack,
)

_KINDS: dict[str, Any] = {
    "categorical": CategoricalActionSpace,
    "global_categorical": GlobalCategoricalActionSpace,
    "select_entity": SelectEntityActionSpace,
    "continuous": ContinuousActionSpace,
    "global_continuous": GlobalContinuousActionSpace,
}


@dataclass
class Header:
    action_space: dict[str, ActionSpace] | None
    obs_space: ObsSpace | None
    subsample: int = 1
    env_name: str | None = None
    env_kwargs: dict[str, Any] | None = None
    seed: int | None = None
    num_players: int = 1


def layout_key(space: ObsSpace | None) -> object:
    """A key that is equal for spaces whose batches have the same types and columns, in order."""
    return space and layout_of(ObsSpace(space.global_features, entity_types(space), space.grids))


def header_as_map(header: Header) -> dict[str, Any]:
    space, actions = header.obs_space, header.action_space
    return {
        "obs_space": None if space is None else _obs_space_as_map(space),
        "action_space": None
        if actions is None
        else [action_space_as_map(*a) for a in actions.items()],
        "subsample": header.subsample,
        "env_name": header.env_name,
        "env_kwargs": header.env_kwargs,
        "seed": header.seed,
    } | ({"num_players": header.num_players} if header.num_players > 1 else {})


def _obs_space_as_map(space: ObsSpace) -> dict[str, Any]:
    space = plain_obs_space(space)
    entities = [
        {"name": name, "features": entity.features} | _those_set(entity, *ENTITY_HINTS)
        for name, entity in space.entities.items()
    ]
    fields = {"global_features": space.global_features, "entities": entities}
    if space.grids:
        fields["grids"] = [
            {"name": name} | _those_set(grid, "channels", "width", "height", "categories")
            for name, grid in space.grids.items()
        ]
    return fields | _those_set(space, "bounds")


def _those_set(owner: object, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(owner, name)) is not None}


def action_space_as_map(name: str, space: ActionSpace) -> dict[str, Any]:
    kind = next((kind for kind, cls in _KINDS.items() if isinstance(space, cls)), None)
    if kind is None:
        raise TypeError(f'"{name}" is not an action space: {space!r}')
    entry: dict[str, Any] = {"name": name, "kind": kind}
    if isinstance(space, CATEGORICAL_SPACES):
        entry["labels"] = list(space.index_to_label)
    elif isinstance(space, CONTINUOUS_SPACES):
        entry["labels"] = list(space.labels)
        entry["low"], entry["high"] = list(map(float, space.low)), list(map(float, space.high))
    return entry


def encode_header(header: Header) -> bytes:
    """The header as msgpack. Raises `InvalidArgument` if a reader could not decode it."""
    try:
        data: bytes = msgpack.packb(header_as_map(header), default=plain_value)
        decode_header(data)
    except (AttributeError, OverflowError, TypeError, ValueError) as error:
        raise InvalidArgument(f"a trace's header cannot hold this: {error}") from None
    return data


def plain_value(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"{value!r}; give numbers of up to 64 bits, strings, lists and dicts")


def decode_header(data: bytes) -> Header:
    fields = unpack_header(data)
    actions, space = _optional(fields, "action_space", list), _optional(fields, "obs_space", dict)
    _require_json(fields.get("env_kwargs"))
    if not 1 <= (players := typed(fields.get("num_players", 1), int, "num_players")) < 2**63:
        raise TraceFormatError(f"num_players must be from 1 to 2**63 - 1, got {players}")
    return Header(
        None
        if actions is None
        else {member(a, "name", str): action_space_from_map(a) for a in actions},
        None if space is None else obs_space_from_map(space),
        checked_subsample(fields.get("subsample")),
        _optional(fields, "env_name", str),
        _optional(fields, "env_kwargs", dict),
        _optional(fields, "seed", int),
        players,
    )


def unpack_header(data: bytes) -> dict[Any, Any]:
    require_within(MAX_DESCRIPTION_BYTES, len(data), "the header")
    fields = typed(unpack(data), dict, "the header")
    require_shallow(fields)
    return fields


def checked_subsample(value: Any) -> int:
    if typed(value, int, "subsample") < 1:
        raise TraceFormatError(f"subsample must be at least 1, got {value}")
    return int(value)


def names_in(mapping: Any, key: str) -> list[Any]:
    """The list of names in `mapping[key]`. Numbers pass too, since games may use them as labels."""
    names = member(mapping, key, list)
    if not all(isinstance(name, str | int | float) for name in names):
        raise TraceFormatError(f"{key!r} must list strings")
    return names


def _optional(fields: dict[str, Any], key: str, kind: type) -> Any:
    return None if fields.get(key) is None else member(fields, key, kind)


def _require_json(value: Any) -> None:
    if isinstance(value, dict):
        for key, item in value.items():
            typed(key, str, "a key in env_kwargs")
            _require_json(item)
    elif isinstance(value, list):
        for item in value:
            _require_json(item)
    elif not isinstance(value, str | int | float | None):
        raise TraceFormatError(f"env_kwargs must hold JSON values, got {type(value).__name__}")


def obs_space_from_map(fields: Any) -> ObsSpace:
    entities = member(fields, "entities", list)
    grids = _optional(fields, "grids", list) or []
    try:
        return ObsSpace(
            names_in(fields, "global_features"),
            {member(entry, "name", str): _entity_from_map(entry) for entry in entities},
            {member(entry, "name", str): _grid_from_map(entry) for entry in grids},
            _optional(fields, "bounds", list),
        )
    except InvalidArgument as error:
        raise TraceFormatError(str(error)) from None


def _entity_from_map(entry: dict[str, Any]) -> Entity:
    return Entity(names_in(entry, "features"), *map(entry.get, ENTITY_HINTS))


def _grid_from_map(entry: dict[str, Any]) -> Grid:
    width, height = member(entry, "width", int), member(entry, "height", int)
    return Grid(names_in(entry, "channels"), width, height, entry.get("categories"))


def action_space_from_map(entry: Any) -> ActionSpace:
    kind = member(entry, "kind", str)
    if kind not in _KINDS:
        raise TraceFormatError(f"an action is of the unknown kind {kind!r}")
    arguments = [] if kind == "select_entity" else [names_in(entry, "labels")]
    if _KINDS[kind] in CONTINUOUS_SPACES:
        for side in ("low", "high"):
            arguments.append([typed(x, float, "a bound") for x in member(entry, side, list)])
    try:
        space: ActionSpace = _KINDS[kind](*arguments)
    except InvalidArgument as error:
        raise TraceFormatError(str(error)) from None
    return space
