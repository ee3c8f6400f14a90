"""Ragged batches as arrays of a fixed shape, and actions of a fixed shape as ragged ones."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from entity_gym._moved import renaming_attributes
from entity_gym._util import EmptyDict, at_least
from entity_gym.adapters.padding._actions import PaddedAction, pad_action, places_of_rows
from entity_gym.adapters.padding._keep_rules import KeepRule, keep_first, keep_nearest
from entity_gym.adapters.padding._placing import Placer
from entity_gym.env import ActionName, ActionSpace, EntityName, ObsSpace, VecActions, VecObs
from entity_gym.env._internal import (
    GLOBAL_ENTITY,
    GLOBAL_SPACES,
    check_spaces,
    entity_types,
    plain_action_space,
    plain_obs_space,
)
from entity_gym.errors import InvalidAction, InvalidArgument
from entity_gym.ragged._internal import Array, Bools, Floats, Ints

__all__ = ["KeepRule", "MaxEntities", "PaddedBatch", "Padding", "keep_first", "keep_nearest"]

#: The number of places: one for all types, or one for each.
MaxEntities: TypeAlias = int | Mapping[EntityName, int]


@dataclass(eq=False)
class PaddedBatch:
    """A batch as arrays whose first axis is the environment. The caller owns them.

    Places are counted over all types in space order. An action has one row per place,
    or per place of its ``actor_types``; a global action has one row.

    :param features: By type, environments x places x features. Empty places hold zeros.
    :param present: By type, environments x places: the place shows an entity.
    :param global_features: Environments x global features.
    :param actors: By action, environments x rows: the row's entity acts.
    :param masks: By action, environments x rows x choices; continuous actions have none. The
        choices of a select-entity action are the places. A row with no actor allows only 0.
    :param grids: By grid, environments x height x width x channels, in the batch's dtype.
    """

    features: dict[EntityName, Floats]
    present: dict[EntityName, Bools]
    global_features: Floats
    actors: dict[ActionName, Bools]
    masks: dict[ActionName, Bools]
    _actions: dict[ActionName, PaddedAction] = field(repr=False)
    _strict: bool = field(repr=False)
    grids: dict[str, Array] = field(default_factory=dict)

    def unpad(self, actions: Mapping[ActionName, ArrayLike]) -> VecActions:
        """The argument of ``VecEnv.act`` that answers this batch.

        The values of rows with no actor are ignored. A pick of a place that holds no actee becomes
        the actor's first legal actee, unless the padding is ``strict``.

        :param actions: By action, integers of shape environments x rows or, if it is continuous,
            numbers of shape environments x rows x dimensions. With one row, that axis is optional.
        """
        self._check_names(actions)
        return {
            name: action.unpad(actions.get(name), self._strict)
            for name, action in self._actions.items()
        }

    def pad_actions(self, actions: VecActions) -> dict[ActionName, Array]:
        """The opposite of :meth:`unpad`, for learning from recorded actions.

        A row with no actor holds 0. A pick of an entity that has no place is -1.
        """
        self._check_names(actions)
        return {name: action.pad(actions.get(name)) for name, action in self._actions.items()}

    def _check_names(self, actions: Mapping[ActionName, Any]) -> None:
        if not isinstance(actions, Mapping):
            raise InvalidAction(f"actions must map names to arrays, got {type(actions).__name__}")
        for name in actions.keys() - self._actions.keys():
            raise InvalidAction(f'unknown action "{name}"; the actions are {list(self._actions)}')


PaddedBatch.grids = EmptyDict("grids")  # type: ignore[assignment]


class Padding:
    """Pads the batches of one pair of spaces.

    :param max_entities: The number of places of each type. With ``None``, each batch gets as many
        as its fullest environment needs.
    :param keep: A rule, or one by type, for which entities to keep if there are too many. Actors
        are always kept. Without a rule, too many is an error.
    :param actor_types: By action, the types that can take it. The action then has rows for their
        places only.
    :param show_hidden: Treat hidden entities as visible, as a value function may.
    :param strict: Refuse a pick of a place that holds no actee.
    """

    def __init__(
        self,
        obs_space: ObsSpace,
        action_space: Mapping[ActionName, ActionSpace],
        max_entities: MaxEntities | None = None,
        *,
        keep: KeepRule | Mapping[EntityName, KeepRule] | None = None,
        actor_types: Mapping[ActionName, Sequence[EntityName]] | None = None,
        show_hidden: bool = False,
        strict: bool = False,
    ) -> None:
        check_spaces(obs_space, action_space)
        obs_space, action_space = plain_obs_space(obs_space), plain_action_space(action_space)
        self._obs_space, self._action_space = obs_space, action_space
        types = list(entity_types(obs_space))
        entity_actions = [n for n, s in action_space.items() if not isinstance(s, GLOBAL_SPACES)]
        self._limits = None if max_entities is None else _limits(max_entities, types)
        self._actor_types = _actor_types(actor_types or {}, entity_actions, types)
        self._fixed_places = None if self._limits is None else self._narrowed_rows(self._limits)
        self._strict = strict
        self._placer = Placer(
            self._obs_space, self._limits, _rules(keep, types), entity_actions, show_hidden
        )

    __setstate__ = renaming_attributes(_fixed_slots="_fixed_places")

    def pad(self, batch: VecObs) -> PaddedBatch:
        """Pad the entities and masks of ``batch``, and copy its grids. Pad ``final`` separately."""
        if not self._action_space.keys() <= batch.action_masks.keys():
            raise InvalidArgument(
                f"the batch has the actions {list(batch.action_masks)}, but the padding was made "
                f"for {list(self._action_space)}"
            )
        placement = self._placer.place(batch)
        places = self._fixed_places
        places = self._narrowed_rows(placement.sizes) if places is None else places
        actions = {
            name: pad_action(name, space, batch.action_masks[name], placement, places.get(name))
            for name, space in self._action_space.items()
        }
        if self._obs_space.global_features:
            global_features = batch.features[GLOBAL_ENTITY].as_array()
        else:
            global_features = np.empty((len(batch.done), 0), np.float32)
        return PaddedBatch(
            placement.features,
            placement.present,
            global_features,
            {name: action.actors for name, action in actions.items()},
            {name: action.mask for name, action in actions.items() if action.mask is not None},
            actions,
            self._strict,
            self._grids(batch) if self._obs_space.grids or batch.grids else {},
        )

    def _grids(self, batch: VecObs) -> dict[str, Array]:
        found = {name: maps.shape[1:] for name, maps in batch.grids.items()}
        expected = {name: grid.shape for name, grid in self._obs_space.grids.items()}
        if found != expected:
            raise InvalidArgument(
                f"the batch has the grids {found}, but the padding was made for {expected}; if the "
                "batch is filtered, make the padding from the filter"
            )
        return {name: batch.grids[name].copy() for name in expected}

    def _narrowed_rows(self, sizes: Mapping[str, int]) -> dict[str, Ints]:
        return {name: places_of_rows(sizes, types) for name, types in self._actor_types.items()}


def _limits(max_entities: MaxEntities, types: list[str]) -> dict[str, int]:
    if not isinstance(max_entities, Mapping):
        return dict.fromkeys(types, at_least(0, "max_entities", max_entities))
    _require_known("max_entities", max_entities, "type", types)
    if missing := [name for name in types if name not in max_entities]:
        raise InvalidArgument(f"max_entities lacks the types {missing}; give a number for each")
    return {name: at_least(0, f'max_entities["{name}"]', max_entities[name]) for name in types}


def _rules(keep: Any, types: list[str]) -> dict[str, KeepRule]:
    if keep is None:
        return {}
    rules = dict(keep) if isinstance(keep, Mapping) else dict.fromkeys(types, keep)
    _require_known("keep", rules, "type", types)
    for rule in rules.values():
        if not callable(rule) or rule is keep_nearest:
            raise InvalidArgument(
                f'keep must be a rule, such as keep_first or keep_nearest("Player"), got {rule!r}'
            )
    return rules


def _actor_types(given: Any, actions: list[str], types: list[str]) -> dict[str, list[str]]:
    if not isinstance(given, Mapping) or any(isinstance(each, str) for each in given.values()):
        raise InvalidArgument(f"actor_types must map actions to lists of types, got {given!r}")
    _require_known("actor_types", given, "non-global action", actions)
    for names in given.values():
        _require_known("actor_types", names, "type", types)
    return {action: list(names) for action, names in given.items()}


def _require_known(argument: str, names: Collection[str], noun: str, known: list[str]) -> None:
    for name in names:
        if name not in known:
            raise InvalidArgument(f'{argument}: there is no {noun} "{name}"; there are {known}')
