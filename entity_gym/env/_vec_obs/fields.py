"""The table of a batch's fields. Taking, joining, copying and the flat form all follow it.

`metrics` and `final` are not in it, because they have no entry for each slot.
"""

from typing import Any, NamedTuple

from entity_gym.env._vec_obs.masks import (
    VecCategoricalActionMask,
    VecContinuousActionMask,
    VecSelectEntityActionMask,
)


class Field(NamedTuple):
    #: An attribute of `VecObs`, or `kind.attribute` for the action masks of one kind.
    name: str
    #: True for ragged buffers by type or action; false for arrays with a first axis of slots.
    ragged: bool
    #: For flags that may be left out, which means that all are true: the fields whose rows they
    #: describe. With two fields, there is a flag for each pair of their rows.
    flags_for: tuple[str, ...] = ()
    #: For a field that is not ragged: it is a dict of arrays, not one array.
    named: bool = False


FIELDS = (
    Field("reward", ragged=False),
    Field("done", ragged=False),
    Field("truncated", ragged=False),
    Field("env_ids", ragged=False),
    Field("features", ragged=True),
    Field("visible", ragged=True, flags_for=("features",)),
    Field("grids", ragged=False, named=True),
    Field("categorical.actors", ragged=True),
    Field("categorical.mask", ragged=True, flags_for=("categorical.actors",)),
    Field("select.actors", ragged=True),
    Field("select.actees", ragged=True),
    Field("select.mask", ragged=True, flags_for=("select.actors", "select.actees")),
    Field("continuous.actors", ragged=True),
)
MASK_KINDS: dict[str, Any] = {
    "categorical": VecCategoricalActionMask,
    "select": VecSelectEntityActionMask,
    "continuous": VecContinuousActionMask,
}

# Views of the table.

#: The attributes of a batch that are arrays.
PER_SLOT = tuple(field.name for field in FIELDS if not (field.ragged or field.named))
#: The attributes of a batch that are dicts of arrays.
PER_SLOT_BY_NAME = tuple(field.name for field in FIELDS if field.named)
#: The attributes of a batch that are dicts of ragged buffers.
BY_NAME = tuple(field.name for field in FIELDS if field.ragged and "." not in field.name)
#: The attributes of each kind of mask, in the order of its constructor.
MASK_FIELDS = {
    kind: [field.name.partition(".")[2] for field in FIELDS if field.name.startswith(f"{kind}.")]
    for kind in MASK_KINDS
}
FLAGS_FOR = {field.name: field.flags_for for field in FIELDS if field.flags_for}
