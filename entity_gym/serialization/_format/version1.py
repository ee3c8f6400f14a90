"""The header and the samples of versions 0 and 1, the format of entity-gym 0.1.10."""

from array import array as packed
from typing import Any

import msgpack  # type: ignore[import-untyped]
import numpy as np

from entity_gym.env import (
    ActionSpace,
    CategoricalActionSpace,
    Entity,
    GlobalCategoricalActionSpace,
    ObsSpace,
    SelectEntityActionSpace,
)
from entity_gym.env._internal import CONTINUOUS_SPACES, Flat
from entity_gym.errors import InvalidArgument, TraceFormatError
from entity_gym.ragged._internal import Array
from entity_gym.serialization._format.header import (
    Header,
    checked_subsample,
    names_in,
    unpack_header,
)
from entity_gym.serialization._format.keys import CHOICES, HAS_LOGITS
from entity_gym.serialization._format.limits import (
    DTYPES,
    MAX_RECORD_BYTES,
    bytes_claimed,
    member,
    require_within,
    typed,
    unpack,
)

#: How msgpack-numpy marks an array that it has pickled.
PICKLE_MARK = b"kind\xc4\x01O"

_DTYPES = {d.newbyteorder(order).str: d for d in DTYPES.values() for order in ("<", ">")}
_NATIVE = {dtype.str: dtype for dtype in DTYPES.values() if dtype.kind != "b"}
_LABELLED = {cls.__name__: cls for cls in (CategoricalActionSpace, GlobalCategoricalActionSpace)}
_METRIC_FIELDS = ("count", "sum", "min", "max")


def cannot_hold(what: str) -> InvalidArgument:
    return InvalidArgument(f"trace version 1 cannot hold {what}; use version 2")


def encode_array(array: Any) -> dict[bytes, Any]:
    """An array or scalar as msgpack-numpy writes it."""
    if array.dtype.str not in _DTYPES:
        raise InvalidArgument(f"a trace holds arrays of numbers only, got dtype {array.dtype}")
    if not isinstance(array, np.ndarray):
        return {b"nd": False, b"type": array.dtype.str, b"data": array.tobytes()}
    return {
        b"nd": True,
        b"type": array.dtype.str,
        b"kind": b"",
        b"shape": array.shape,
        b"data": array.tobytes(),
    }


def decode_array(fields: Any) -> Array:
    """Decode an array of msgpack-numpy, maybe as read-only. A scalar gives one element."""
    data = member(fields, b"data", bytes)
    name = fields.get(b"type")
    if fields.get(b"kind") or type(name) is not str or name not in _DTYPES:
        raise TraceFormatError(
            "an array is of object dtype, or of another that is not a number; "
            "such arrays are pickles, which are never loaded"
        )
    dtype = _DTYPES[name]
    shape = fields.get(b"shape") if fields.get(b"nd") else [1]
    claimed = bytes_claimed(shape, dtype.itemsize)
    if len(data) != claimed and (data or 0 not in shape):
        raise TraceFormatError(f"an array of shape {shape} and type {name} has {len(data)} bytes")
    if name in _NATIVE:
        return np.ndarray(shape, dtype, data)
    # The conversion also makes every true byte a 1.
    return np.ndarray(shape, "u1" if dtype.kind == "b" else name, data).astype(dtype)


def tagged(name: str, **fields: Any) -> dict[str, Any]:
    return {"__classname__": name, "data": fields}


def _fields_of(value: Any, *names: str) -> dict[str, Any]:
    name = member(value, "__classname__", str)
    if name not in names:
        raise TraceFormatError(f"expected the class {' or '.join(names)}, got {name!r}")
    return member(value, "data", dict)


def _named(mapping: Any, key: str) -> dict[str, Any]:
    values = member(mapping, key, dict)
    for name in values:
        typed(name, str, "a name")
    return values


def _number(value: Any) -> Any:
    if type(value) is dict and (array := decode_array(value)).size == 1:
        return array.item()
    if not isinstance(value, int | float):
        raise TraceFormatError(f"expected a number, got {type(value).__name__}")
    return value


def encode_header(header: Header) -> bytes:
    actions: Any = header.action_space
    if actions is not None:
        actions = {name: _encode_action(name, space) for name, space in actions.items()}
    space: Any = header.obs_space
    if space is not None:
        if space.grids:
            raise cannot_hold("grids")
        types = {n: tagged("Entity", features=list(e.features)) for n, e in space.entities.items()}
        space = tagged("ObsSpace", global_features=list(space.global_features), entities=types)
    fields = {"act_space": actions, "obs_space": space, "subsample": header.subsample}
    return bytes(msgpack.packb(fields, default=lambda scalar: scalar.item()))


def _encode_action(name: str, space: Any) -> dict[str, Any]:
    if isinstance(space, CONTINUOUS_SPACES):
        raise cannot_hold(f'the continuous action "{name}"')
    for class_name, cls in _LABELLED.items():
        if isinstance(space, cls):
            return tagged(class_name, index_to_label=list(space.index_to_label))
    return tagged("SelectEntityActionSpace")


def decode_header(data: bytes) -> Header:
    fields = unpack_header(data)
    if not fields.keys() >= {"act_space", "obs_space"}:
        raise TraceFormatError("the header lacks act_space or obs_space")
    header = Header(None, None, checked_subsample(_number(fields.get("subsample", 1))))
    if fields["act_space"] is not None:
        header.action_space = {n: _decode_action(a) for n, a in _named(fields, "act_space").items()}
    if fields["obs_space"] is not None:
        space = _fields_of(fields["obs_space"], "ObsSpace")
        header.obs_space = ObsSpace(names_in(space, "global_features"))
        for name, entity in _named(space, "entities").items():
            features = names_in(_fields_of(entity, "Entity"), "features")
            header.obs_space.entities[name] = Entity(features)
    return header


def _decode_action(value: Any) -> ActionSpace:
    fields = _fields_of(value, *_LABELLED, "SelectEntityActionSpace")
    if value["__classname__"] not in _LABELLED:
        return SelectEntityActionSpace()
    space: ActionSpace = _LABELLED[value["__classname__"]](names_in(fields, "index_to_label"))
    return space


def encode_sample(flat: Flat) -> bytes:
    """Encode a sample without `truncated`, `final`, `env_ids` and its result.

    Raises for grids, for continuous actions, and for a select-entity mask that forbids a choice.
    """

    def buffer(field: str, name: str) -> dict[str, Any] | None:
        if f"{field}/{name}" not in flat:
            return None
        return {
            "__flattened__": encode_array(flat[f"{field}/{name}"]),
            "__lengths__": encode_array(flat[f"{field}.lengths/{name}"]),
        }

    groups: dict[str, Any] = {f: {} for f in ("features", "visible", "masks", "metrics", *CHOICES)}
    for key, array in flat.items():
        field, _, name = key.partition("/")
        if field == "metrics":
            count, total, smallest, largest = array.tolist()
            metric = tagged("Metric", count=int(count), sum=total, min=smallest, max=largest)
            groups[field][name] = metric
        elif field == "grids":
            raise cannot_hold("grids")
        elif field in groups:
            groups[field][name] = buffer(field, name)
        elif field == "categorical.actors":
            roles = {"actors": buffer(field, name), "mask": buffer("categorical.mask", name)}
            groups["masks"][name] = tagged("VecCategoricalActionMask", **roles)
        elif field == "select.actors":
            roles = {"actors": buffer(field, name), "actees": buffer("select.actees", name)}
            groups["masks"][name] = tagged("VecSelectEntityActionMask", **roles)
        elif field == "select.mask" and not array.all():
            raise cannot_hold(f'the mask of the select-entity action "{name}"')
        elif field == "continuous.actors":
            raise cannot_hold(f'the continuous action "{name}"')
    obs = tagged(
        "VecObs",
        features=groups["features"],
        visible=groups["visible"],
        action_masks=groups["masks"],
        reward=encode_array(flat["reward"]),
        done=encode_array(flat["done"]),
        metrics=groups["metrics"],
    )
    sample = {
        "obs": obs,
        "step": flat["step"].tolist(),
        "episode": flat["episode"].tolist(),
        "actions": groups["actions"],
        "probs": groups["probs"],
        "logits": groups["logits"] if HAS_LOGITS in flat else None,
    }
    return bytes(msgpack.packb(sample))


def decode_sample(data: bytes) -> Flat:
    sample = unpack(data)
    obs = _fields_of(member(sample, "obs", dict), "VecObs")
    flat = {"reward": _vector(obs, "reward"), "done": _vector(obs, "done")}
    flat["truncated"] = np.zeros(len(flat["done"]), np.bool_)
    flat["env_ids"] = np.arange(len(flat["done"]), dtype=np.int64)
    buffers = [(field, _named(obs, field)) for field in ("features", "visible")]
    for name, mask in _named(obs, "action_masks").items():
        roles = _fields_of(mask, "VecCategoricalActionMask", "VecSelectEntityActionMask")
        if mask["__classname__"] == "VecSelectEntityActionMask":
            buffers += [(f"select.{r}", {name: roles.get(r)}) for r in ("actors", "actees")]
        else:
            buffers.append(("categorical.actors", {name: roles.get("actors")}))
            if roles.get("mask") is not None:
                buffers.append(("categorical.mask", {name: roles["mask"]}))
    buffers += [(f, _named(sample, f)) for f in CHOICES if sample.get(f) is not None]
    empty_rows = 0
    for field, by_name in buffers:
        for name, buffer in by_name.items():
            rows = flat[f"{field}/{name}"] = decode_array(member(buffer, "__flattened__", dict))
            flat[f"{field}.lengths/{name}"] = decode_array(buffer.get("__lengths__"))
            if not rows.size:
                empty_rows += bytes_claimed(list(rows.shape), rows.itemsize)
    require_within(MAX_RECORD_BYTES, empty_rows, "the sum of its arrays")
    for name, metric in _named(obs, "metrics").items():
        fields = _fields_of(metric, "Metric")
        flat[f"metrics/{name}"] = np.array([_number(fields.get(f)) for f in _METRIC_FIELDS], float)
    flat["step"], flat["episode"] = _vector(sample, "step"), _vector(sample, "episode")
    if sample.get("logits") is not None:
        flat[HAS_LOGITS] = np.empty(0, np.bool_)
    return flat


def _vector(fields: dict[str, Any], key: str) -> Array:
    """An array that may also be stored as a list."""
    values = fields.get(key)
    if type(values) is not list:
        return decode_array(values)
    try:
        return np.frombuffer(packed("q", values), np.int64)
    except (OverflowError, TypeError):
        array = np.array(list(map(_number, values)))
        return array.astype(np.int64) if array.dtype.kind == "i" else array
