"""A batch of observations."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from dataclasses import field as dataclass_field
from itertools import permutations
from operator import itemgetter, methodcaller
from typing import Any

import numpy as np

from entity_gym._util import EmptyDict, EqualByValue
from entity_gym.env._spaces import GLOBAL_ENTITY
from entity_gym.env._vec_obs.fields import BY_NAME, FLAGS_FOR, PER_SLOT, PER_SLOT_BY_NAME
from entity_gym.env._vec_obs.masks import VecActionMask, all_true
from entity_gym.env._vec_obs.metric import Metric, merge_metrics
from entity_gym.env.common import ActionName, EntityName
from entity_gym.errors import InvalidArgument
from entity_gym.ragged import RaggedBufferBool, RaggedBufferF32
from entity_gym.ragged._internal import Array, Bools, Floats, Ints, empty_like, lengths_of

# Where a batch that was indexed or extended notes which slots are in `final`: its ids may repeat.
_ENDED = "_slots_in_final"


class VisibleFlags(dict[EntityName, RaggedBufferBool]):
    """A batch's `visible`. It knows the batch's features, so that a `RaggedBatchDict` that gets
    nothing else can fill in all-true flags for the steps on which a type had none."""

    __slots__ = ("features",)
    features: Mapping[EntityName, RaggedBufferF32]


def visible_flags(features: Mapping[EntityName, RaggedBufferF32]) -> VisibleFlags:
    flags = VisibleFlags()
    flags.features = features
    return flags


@dataclass(eq=False, init=False)
class VecObs(EqualByValue):
    """The observations of many environments, one sequence each. The caller owns a batch.

    :param features: Every declared type in space order, then ``"__global__"`` if there are global
        features or global actions.
    :param visible: A flag per entity, for the types that some environment gave flags for.
    :param action_masks: The actors of every action.
    :param reward: What the last step paid, as float32.
    :param done: The last step ended the episode. The slot already shows the next episode.
    :param metrics: The environments' metrics, aggregated.
    :param truncated: The episode was cut off by a limit.
    :param final: The last observations of the slots that just ended, in slot order, or ``None``.
    :param env_ids: The environment in each slot.
    :param grids: Each map, as ``(slots, height, width, channels)``. It is bool or uint8 if the
        environments gave that, and otherwise float32.
    """

    features: dict[EntityName, RaggedBufferF32]
    visible: dict[EntityName, RaggedBufferBool]
    action_masks: dict[ActionName, VecActionMask]
    reward: Floats
    done: Bools
    metrics: dict[str, Metric]
    _: KW_ONLY  # So that a dataclass that extends this one can have required fields.
    truncated: Bools = None  # type: ignore[assignment]
    final: "VecObs | None" = None
    env_ids: Ints = None  # type: ignore[assignment]
    grids: dict[str, Array] = dataclass_field(default_factory=dict)

    def __init__(
        self,
        features: dict[EntityName, RaggedBufferF32],
        visible: dict[EntityName, RaggedBufferBool],
        action_masks: dict[ActionName, VecActionMask],
        reward: Floats,
        done: Bools,
        metrics: dict[str, Metric],
        truncated: Bools | None = None,
        final: "VecObs | None" = None,
        env_ids: Ints | None = None,
        grids: dict[str, Array] | None = None,
    ) -> None:
        self.features = features
        self.visible = visible
        self.action_masks = action_masks
        self.reward = reward
        self.done = done
        self.metrics = metrics
        self.truncated = truncated  # type: ignore[assignment]
        self.final = final
        self.env_ids = env_ids  # type: ignore[assignment]
        self.grids = {} if grids is None else grids
        if truncated is None or env_ids is None or not len(done) == len(truncated) == len(env_ids):
            self.__post_init__()

    def __post_init__(self) -> None:
        # Code for 0.1.10 may `replace` the six fields that it knows with ones of another length.
        size = 0 if self.done is None else len(self.done)
        if self.truncated is None or len(self.truncated) != size:
            self.final = self.final if self.truncated is None else None
            self.truncated = np.zeros(size, np.bool_)
        if self.env_ids is None or len(self.env_ids) != size:
            self.env_ids = np.arange(size, dtype=np.int64)

    def __len__(self) -> int:
        return len(self.done)

    def __getitem__(self, index: Any) -> "VecObs":
        """The slots at an int, a slice, an index array or a bool mask.

        Metrics cannot be split by slot, so the result has none.
        """
        slots = np.arange(len(self), dtype=np.int64)
        slots = np.atleast_1d(slots[index]) if np.size(index) else slots[:0]
        selected = self._map(itemgetter(slots), itemgetter(slots))
        rows = final_rows(self)[slots]
        ended = vars(selected)[_ENDED] = rows >= 0
        if self.final is not None and ended.any():
            selected.final = self.final[rows[ended]]
        return selected

    def extend(self, b: "VecObs") -> None:
        """Append the slots of ``b`` in place. What only one side has is padded on the other."""
        self._require_same_layout(b)
        vars(self)[_ENDED] = np.concatenate([final_rows(self), final_rows(b)]) >= 0
        order = merged_order(list(self.features), list(b.features))
        # A copy, so that later changes to this batch leave `b` alone.
        other = b._clone()
        self._pad_to_cover(other)
        other._pad_to_cover(self)
        for name in order:
            self.features[name] = self.features.pop(name)
        for field in (*BY_NAME, "action_masks"):
            for name, buffer in getattr(self, field).items():
                buffer.extend(getattr(other, field)[name])
        for field in PER_SLOT:
            setattr(self, field, np.concatenate([getattr(self, field), getattr(other, field)]))
        for field in PER_SLOT_BY_NAME:
            own = getattr(self, field)
            for name, array in getattr(other, field).items():
                own[name] = np.concatenate([own[name], array]) if name in own else array
        merge_metrics(self.metrics, other.metrics)
        if self.final is None:
            self.final = other.final
        elif other.final is not None:
            self.final.extend(other.final)

    def _map(self, of_array: Callable[[Any], Any], of_buffer: Callable[[Any], Any]) -> "VecObs":
        """A batch of what the functions make of each field. It has no metrics and no `final`."""
        fields = {field: of_array(getattr(self, field)) for field in PER_SLOT}
        for field in BY_NAME:
            fields[field] = {name: of_buffer(each) for name, each in getattr(self, field).items()}
        for field in PER_SLOT_BY_NAME:
            fields[field] = {name: of_array(each) for name, each in getattr(self, field).items()}
        masks = {name: mask._map(of_buffer) for name, mask in self.action_masks.items()}
        return batch_of(fields, masks)

    def _clone(self) -> "VecObs":
        clone = self._map(np.array, methodcaller("clone"))
        merge_metrics(clone.metrics, self.metrics)
        clone.final = None if self.final is None else self.final._clone()
        return clone

    def _require_same_layout(self, other: "VecObs") -> None:
        orders = [
            [name for name in a.features if name in b.features]
            for a, b in permutations([self, other])
        ]
        if orders[0] != orders[1]:
            raise InvalidArgument(f"the types are ordered {orders[0]} here and {orders[1]} there")
        shapes = [{name: each.shape[1:] for name, each in b.grids.items()} for b in (self, other)]
        # A map cannot be padded, so only a batch without slots may lack it.
        if shapes[0] != shapes[1] and (len(self) or shapes[0]) and (len(other) or shapes[1]):
            raise InvalidArgument(f"the grids are {shapes[0]} here and {shapes[1]} there")
        for name in self.action_masks.keys() & other.action_masks.keys():
            masks = self.action_masks[name], other.action_masks[name]
            widths = {m.size2() for each in masks if (m := getattr(each, "mask", None)) is not None}
            if type(masks[0]) is not type(masks[1]) or len(widths) > 1:
                raise InvalidArgument(
                    f'action "{name}" differs in kind or in its number of choices'
                )
        for name in self.features.keys() & other.features.keys():
            mine, theirs = self.features[name].size2(), other.features[name].size2()
            if mine != theirs:
                raise InvalidArgument(f'type "{name}" has {mine} features here and {theirs} there')

    def _pad_to_cover(self, other: "VecObs") -> None:
        """Add the buffers that only `other` has: flags are all true, and the rest have no rows."""
        for field in BY_NAME:
            own = getattr(self, field)
            described = getattr(self, FLAGS_FOR[field][0]) if field in FLAGS_FOR else {}
            for name, buffer in getattr(other, field).items():
                if name not in own and name in described:
                    own[name] = all_true(lengths_of(described[name]))
                elif name not in own:
                    own[name] = empty_like(buffer, len(self))
        for name, mask in other.action_masks.items():
            if name not in self.action_masks:
                self.action_masks[name] = mask._without_actors(len(self))


VecObs.grids = EmptyDict("grids")  # type: ignore[assignment]


def batch_of(fields: dict[str, Any], action_masks: dict[ActionName, VecActionMask]) -> VecObs:
    """A batch with no metrics and no `final`, from its other attributes by name."""
    visible = fields["visible"] = VisibleFlags(fields["visible"])
    visible.features = fields["features"]
    return VecObs(**fields, action_masks=action_masks, metrics={})


def final_rows(batch: VecObs) -> Ints:
    """For each slot, its row in `batch.final`, or -1."""
    rows = np.full(len(batch), -1, np.int64)
    if batch.final is None:
        return rows
    # `done` alone does not tell: slots that wait for a reset stay done, and the caller may have
    # changed it. Nor do the ids, which may repeat in a batch that was indexed or extended.
    noted = vars(batch).get(_ENDED, ())
    for flags in (noted, batch.done, np.isin(batch.env_ids, batch.final.env_ids)):
        ended = np.flatnonzero(flags)
        if len(flags) == len(batch) and len(ended) == len(batch.final):
            rows[ended] = np.arange(len(ended))
            return rows
    raise InvalidArgument("final matches neither done nor env_ids; set it to None")


def merged_order(mine: list[EntityName], theirs: list[EntityName]) -> list[EntityName]:
    """All names, in an order that keeps that of each side: entity indices depend on it."""
    order = list(mine)
    position = len(order)
    for name in reversed(theirs):
        if name in order:
            position = order.index(name)
        else:
            order.insert(position, name)
    return sorted(order, key=GLOBAL_ENTITY.__eq__)
