"""A batch of observations."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from itertools import permutations
from typing import Any

import numpy as np

from entity_gym._util import EqualByValue
from entity_gym.env._spaces import GLOBAL_ENTITY
from entity_gym.env._vec_obs.masks import VecActionMask, all_true
from entity_gym.env._vec_obs.metric import Metric, merge_metrics
from entity_gym.env.common import ActionName, EntityName
from entity_gym.errors import InvalidArgument
from entity_gym.ragged import RaggedBufferBool, RaggedBufferF32
from entity_gym.ragged._internal import Bools, Floats, Ints, empty_like, lengths_of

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
        features = {name: buffer[slots] for name, buffer in self.features.items()}
        visible = visible_flags(features)
        visible.update({name: buffer[slots] for name, buffer in self.visible.items()})
        rows = self._final_rows()[slots]
        ended = rows >= 0
        rows = rows[ended]
        selected = VecObs(
            features,
            visible,
            {name: mask[slots] for name, mask in self.action_masks.items()},
            self.reward[slots],
            self.done[slots],
            {},
            self.truncated[slots],
            self.final[rows] if self.final is not None and len(rows) else None,
            self.env_ids[slots],
        )
        vars(selected)[_ENDED] = ended
        return selected

    def extend(self, b: "VecObs") -> None:
        """Append the slots of ``b`` in place. What only one side has is padded on the other."""
        self._require_same_layout(b)
        vars(self)[_ENDED] = np.concatenate([self._final_rows(), b._final_rows()]) >= 0
        order = merged_order(list(self.features), list(b.features))
        # A copy, so that later changes to this batch leave `b` alone.
        other = b._clone()
        self._pad_to_cover(other)
        other._pad_to_cover(self)
        for name in order:
            self.features[name] = self.features.pop(name)
            self.features[name].extend(other.features[name])
        for name, flags in self.visible.items():
            flags.extend(other.visible[name])
        for name, mask in self.action_masks.items():
            mask.extend(other.action_masks[name])
        for name in ("reward", "done", "truncated", "env_ids"):
            setattr(self, name, np.concatenate([getattr(self, name), getattr(other, name)]))
        merge_metrics(self.metrics, other.metrics)
        if self.final is None:
            self.final = other.final
        elif other.final is not None:
            self.final.extend(other.final)

    def _clone(self) -> "VecObs":
        features = {name: buffer.clone() for name, buffer in self.features.items()}
        visible = visible_flags(features)
        visible.update({name: buffer.clone() for name, buffer in self.visible.items()})
        masks: dict[ActionName, VecActionMask] = {
            name: mask._clone() for name, mask in self.action_masks.items()
        }
        metrics: dict[str, Metric] = {}
        merge_metrics(metrics, self.metrics)
        return VecObs(
            features,
            visible,
            masks,
            np.array(self.reward),
            np.array(self.done),
            metrics,
            np.array(self.truncated),
            None if self.final is None else self.final._clone(),
            np.array(self.env_ids),
        )

    def _require_same_layout(self, other: "VecObs") -> None:
        orders = [
            [name for name in a.features if name in b.features]
            for a, b in permutations([self, other])
        ]
        if orders[0] != orders[1]:
            raise InvalidArgument(f"the types are ordered {orders[0]} here and {orders[1]} there")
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
        for name, features in other.features.items():
            if name not in self.features:
                self.features[name] = empty_like(features, len(self))
        for name, flags in other.visible.items():
            if name in self.features and name not in self.visible:
                self.visible[name] = all_true(lengths_of(self.features[name]))
            elif name not in self.visible:
                self.visible[name] = empty_like(flags, len(self))
        for name, mask in other.action_masks.items():
            if name not in self.action_masks:
                self.action_masks[name] = mask._without_actors(len(self))

    def _final_rows(self) -> Ints:
        """For each slot, its row in `final`, or -1."""
        rows = np.full(len(self), -1, np.int64)
        if self.final is None:
            return rows
        # Slots that wait for a reset are still done, and the caller may have changed `done`.
        for guess in (
            vars(self).get(_ENDED, ()),
            self.done,
            np.isin(self.env_ids, self.final.env_ids),
        ):
            ended = np.flatnonzero(guess)
            if len(guess) == len(self) and len(ended) == len(self.final):
                break
        else:
            raise InvalidArgument("final matches neither done nor env_ids; set it to None")
        rows[ended] = np.arange(len(ended))
        return rows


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
