"""Action spaces, the masks that say who may do what, and the actions an environment receives."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from entity_gym._util import EqualByValue
from entity_gym.env._implied_ids import are_given
from entity_gym.env._spaces import (
    ActionSpace,
    CategoricalActionSpace,
    ContinuousActionSpace,
    GlobalCategoricalActionSpace,
    GlobalContinuousActionSpace,
    SelectEntityActionSpace,
)
from entity_gym.env.common import EntityID, EntityName
from entity_gym.errors import InvalidObservation

__all__ = [
    "Action",
    "ActionMask",
    "ActionSpace",
    "CategoricalAction",
    "CategoricalActionMask",
    "CategoricalActionSpace",
    "ContinuousAction",
    "ContinuousActionMask",
    "ContinuousActionSpace",
    "GlobalCategoricalAction",
    "GlobalCategoricalActionMask",
    "GlobalCategoricalActionSpace",
    "GlobalContinuousAction",
    "GlobalContinuousActionMask",
    "GlobalContinuousActionSpace",
    "SelectEntityAction",
    "SelectEntityActionMask",
    "SelectEntityActionSpace",
]

_Ids: TypeAlias = Sequence[EntityID] | NDArray[Any] | None
_Types: TypeAlias = Sequence[EntityName] | None
_Rows: TypeAlias = Sequence[Sequence[bool]] | NDArray[Any] | None


def _both_given(role: str) -> InvalidObservation:
    return InvalidObservation(f"a mask has both {role}_ids and {role}_types; give one of them")


# Masks are built on every step, so they write `__init__` out: `__post_init__` costs a second call.


@dataclass(eq=False, init=False)
class CategoricalActionMask(EqualByValue):
    """Who takes a categorical action. With neither ids nor types, every entity does.

    :param actor_ids: The ids of the actors.
    :param actor_types: The types whose entities all act.
    :param mask: Actors x choices; true is allowed.
    """

    actor_ids: _Ids = None
    actor_types: _Types = None
    mask: _Rows = None

    def __init__(
        self, actor_ids: _Ids = None, actor_types: _Types = None, mask: _Rows = None
    ) -> None:
        if actor_types is not None and actor_ids is not None and are_given(actor_ids):
            raise _both_given("actor")
        self.actor_ids = actor_ids
        self.actor_types = actor_types
        self.mask = mask


@dataclass(eq=False)
class GlobalCategoricalActionMask(EqualByValue):
    """Asks for a global categorical action.

    :param mask: Shape ``(choices,)`` or ``(1, choices)``; true is allowed.
    """

    mask: Sequence[bool] | _Rows = None


@dataclass(eq=False, init=False)
class SelectEntityActionMask(EqualByValue):
    """Who selects, and among whom. With neither ids nor types, a side is every entity.

    :param actor_ids: The ids of the actors.
    :param actor_types: The types whose entities all act.
    :param actee_types: The types whose entities can be selected.
    :param actee_ids: The ids of the entities that can be selected.
    :param mask: Actors x actees; true is allowed.
    """

    actor_ids: _Ids = None
    actor_types: _Types = None
    actee_types: _Types = None
    actee_ids: _Ids = None
    mask: _Rows = None

    def __init__(
        self,
        actor_ids: _Ids = None,
        actor_types: _Types = None,
        actee_types: _Types = None,
        actee_ids: _Ids = None,
        mask: _Rows = None,
    ) -> None:
        if actor_types is not None and actor_ids is not None and are_given(actor_ids):
            raise _both_given("actor")
        if actee_types is not None and actee_ids is not None and are_given(actee_ids):
            raise _both_given("actee")
        self.actor_ids = actor_ids
        self.actor_types = actor_types
        self.actee_types = actee_types
        self.actee_ids = actee_ids
        self.mask = mask


@dataclass(eq=False, init=False)
class ContinuousActionMask(EqualByValue):
    """Who takes a continuous action. With neither ids nor types, every entity does."""

    actor_ids: _Ids = None
    actor_types: _Types = None

    def __init__(self, actor_ids: _Ids = None, actor_types: _Types = None) -> None:
        if actor_types is not None and actor_ids is not None and are_given(actor_ids):
            raise _both_given("actor")
        self.actor_ids = actor_ids
        self.actor_types = actor_types


@dataclass
class GlobalContinuousActionMask:
    """Asks for a global continuous action."""


@dataclass(eq=False)
class CategoricalAction(EqualByValue):
    """The choice of each actor.

    :param actors: The actors' ids, in mask order. One without an id is ``(type, row)``.
    :param indices: The index of each actor's choice.
    :param index_to_label: The labels of the action space.
    :param probs: An agent's probabilities, actors x choices.
    """

    actors: Sequence[EntityID]
    indices: NDArray[np.int64]
    index_to_label: list[str]
    probs: NDArray[np.float32] | None = None

    @property
    def labels(self) -> list[str]:
        """The label of each actor's choice."""
        labels, indices = self.index_to_label, self.indices
        return [labels[i] for i in (indices.tolist() if type(indices) is np.ndarray else indices)]


@dataclass(eq=False)
class GlobalCategoricalAction(EqualByValue):
    """The one choice of a global categorical action."""

    index: int
    label: str
    probs: NDArray[np.float32] | None = None


@dataclass(eq=False)
class SelectEntityAction(EqualByValue):
    """The id of each actor, and the id of the actee that it selected."""

    actors: Sequence[EntityID]
    actees: Sequence[EntityID]
    probs: NDArray[np.float32] | None = None


@dataclass(eq=False)
class ContinuousAction(EqualByValue):
    """The id of each actor, and their values: actors x dimensions, within the bounds."""

    actors: Sequence[EntityID]
    values: NDArray[np.float32]


@dataclass(eq=False)
class GlobalContinuousAction(EqualByValue):
    """One value per dimension, within the bounds."""

    values: NDArray[np.float32]


ActionMask: TypeAlias = (
    CategoricalActionMask
    | SelectEntityActionMask
    | GlobalCategoricalActionMask
    | ContinuousActionMask
    | GlobalContinuousActionMask
)
Action: TypeAlias = (
    CategoricalAction
    | SelectEntityAction
    | GlobalCategoricalAction
    | ContinuousAction
    | GlobalContinuousAction
)
