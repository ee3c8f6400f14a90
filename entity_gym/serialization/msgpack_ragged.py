"""msgpack hooks for the values of trace version 1.

They handle NumPy arrays too, so plain ``msgpack`` is enough. Prefer it for untrusted data:
``msgpack_numpy`` unpickles arrays of object dtype before any hook sees them.
"""

from typing import Any

import numpy as np

from entity_gym.env import (
    CategoricalAction,
    CategoricalActionSpace,
    Entity,
    GlobalCategoricalAction,
    GlobalCategoricalActionSpace,
    Metric,
    ObsSpace,
    SelectEntityAction,
    SelectEntityActionSpace,
    VecCategoricalActionMask,
    VecContinuousActionMask,
    VecObs,
    VecSelectEntityActionMask,
)
from entity_gym.env._internal import CONTINUOUS_SPACES
from entity_gym.errors import TraceFormatError
from entity_gym.ragged import RaggedBufferBool, RaggedBufferF32, RaggedBufferI64
from entity_gym.ragged._internal import wrap
from entity_gym.serialization._format import (
    cannot_hold,
    check_buffer,
    decode_array,
    encode_array,
    member,
    tagged,
)

__all__ = ["ragged_buffer_decode", "ragged_buffer_encode"]

_FIELDS: dict[type, tuple[str, ...]] = {
    ObsSpace: ("global_features", "entities"),
    Entity: ("features",),
    VecObs: ("features", "visible", "action_masks", "reward", "done", "metrics"),
    Metric: ("count", "sum", "min", "max"),
    VecCategoricalActionMask: ("actors", "mask"),
    VecSelectEntityActionMask: ("actors", "actees"),
    CategoricalActionSpace: ("index_to_label",),
    GlobalCategoricalActionSpace: ("index_to_label",),
    SelectEntityActionSpace: (),
    CategoricalAction: ("actors", "indices", "index_to_label", "probs"),
    GlobalCategoricalAction: ("index", "label", "probs"),
    SelectEntityAction: ("actors", "actees", "probs"),
}
_CLASSES = {cls.__name__: cls for cls in _FIELDS}


def ragged_buffer_encode(obj: Any) -> Any:
    """A ``default`` hook. An object of an unknown class is returned unchanged."""
    if isinstance(obj, RaggedBufferF32 | RaggedBufferI64 | RaggedBufferBool):
        return {"__flattened__": obj.as_array(), "__lengths__": obj.size1()}
    if isinstance(obj, np.ndarray | np.generic):
        return encode_array(obj)
    if isinstance(obj, (*CONTINUOUS_SPACES, VecContinuousActionMask)):
        raise cannot_hold("continuous actions")
    if isinstance(obj, ObsSpace | VecObs) and obj.grids:
        raise cannot_hold("grids")
    mask = obj.mask if isinstance(obj, VecSelectEntityActionMask) else None
    if mask is not None and not mask.as_array().all():
        raise cannot_hold("the mask of a select-entity action")
    for cls, names in _FIELDS.items():
        if isinstance(obj, cls):
            return tagged(cls.__name__, **{name: getattr(obj, name) for name in names})
    return obj


def ragged_buffer_decode(obj: Any) -> Any:
    """An ``object_hook``. It builds only the classes of version 1, and never unpickles."""
    if b"nd" in obj:
        array = decode_array(obj)
        return array.copy() if obj[b"nd"] else array[0]
    if "__flattened__" in obj:
        values, lengths = (member(obj, key, np.ndarray) for key in ("__flattened__", "__lengths__"))
        check_buffer("a ragged buffer", values, lengths)
        return wrap(values.copy(), lengths.copy())
    if "__classname__" not in obj:
        return obj
    name, fields = member(obj, "__classname__", str), member(obj, "data", dict)
    if name not in _CLASSES:
        raise TraceFormatError(f"version 1 has no class {name!r}")
    try:
        return _CLASSES[name](**fields)
    except TypeError as error:
        raise TraceFormatError(f"the fields of a {name} are wrong: {error}") from None
