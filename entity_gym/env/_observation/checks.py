"""Check one observation against its spaces, and say exactly what is wrong with it."""

import struct
from collections import Counter, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import chain, starmap
from math import isnan
from typing import Any

import numpy as np

from entity_gym._util import counted
from entity_gym.env._hints import category_fault
from entity_gym.env._observation.grids import check_cells, checked_grid, require_declared_grids
from entity_gym.env._observation.indexing import named_types, select
from entity_gym.env._observation.observation import (
    TWO_EMPTY_TUPLES,
    Observation,
    given_ids,
    ids_do_not_match,
)
from entity_gym.env._spaces import (
    GLOBAL_ENTITY,
    GLOBAL_SPACES,
    ActionSpace,
    CategoricalActionSpace,
    ContinuousActionSpace,
    Entity,
    GlobalCategoricalActionSpace,
    GlobalContinuousActionSpace,
    Grid,
    ObsSpace,
    SelectEntityActionSpace,
    entity_types,
    plain_obs_space,
)
from entity_gym.env.action import (
    CategoricalActionMask,
    ContinuousActionMask,
    GlobalCategoricalActionMask,
    GlobalContinuousActionMask,
    SelectEntityActionMask,
)
from entity_gym.errors import InvalidArgument, InvalidObservation
from entity_gym.ragged._internal import has_nan

_MASK_OF_SPACE: dict[type, type] = {
    CategoricalActionSpace: CategoricalActionMask,
    GlobalCategoricalActionSpace: GlobalCategoricalActionMask,
    SelectEntityActionSpace: SelectEntityActionMask,
    ContinuousActionSpace: ContinuousActionMask,
    GlobalContinuousActionSpace: GlobalContinuousActionMask,
}
_NOT_NUMBERS = (struct.error, TypeError, ValueError, OverflowError)


@lru_cache(maxsize=1024)
def float_packer(count: int) -> Callable[..., bytes]:
    """A function that packs `count` floats. It is faster than NumPy, and refuses None and text."""
    return struct.Struct(f"{count}f").pack


def mask_class(name: str, space: ActionSpace) -> type:
    for space_class, mask in _MASK_OF_SPACE.items():
        if isinstance(space, space_class):
            return mask
    kinds = ", ".join(kind.__name__ for kind in _MASK_OF_SPACE)
    raise InvalidArgument(f'action "{name}" has the space {space!r}; expected one of {kinds}')


def check_spaces(obs_space: ObsSpace, action_space: Mapping[str, ActionSpace]) -> None:
    if not isinstance(obs_space, ObsSpace):
        raise InvalidArgument(f"the observation space must be an ObsSpace, got {obs_space!r}")
    if not isinstance(obs_space.entities, Mapping):
        raise InvalidArgument(f"entities must map names to types, got {obs_space.entities!r}")
    for name, entity in obs_space.entities.items():
        if not isinstance(entity, Entity) or isinstance(entity.features, str):
            raise InvalidArgument(
                f'type "{name}" must be an Entity with a list of feature names, got {entity!r}'
            )
    if not isinstance(action_space, Mapping):
        raise InvalidArgument(f"the action space must map names to spaces, got {action_space!r}")
    for name, space in action_space.items():
        mask_class(name, space)
        labels = getattr(space, "index_to_label", ())
        if not hasattr(labels, "__len__"):
            raise InvalidArgument(f'action "{name}" needs a list of labels, got {labels!r}')


def one_per_player(shown: Any, players: int) -> Sequence[Observation]:
    if not isinstance(shown, list | tuple) or len(shown) != players:
        given = len(shown) if isinstance(shown, list | tuple) else f"a {type(shown).__name__}"
        raise InvalidObservation(f"expected a list of {players} observations, got {given}")
    for obs in shown:
        if not isinstance(obs, Observation):
            raise InvalidObservation(f"expected an Observation, got {type(obs).__name__}")
    return shown


def single_row(row: Any) -> Any:
    """A global mask or global features, given as `(n,)` or as `(1, n)`."""
    return row[0] if len(row) == 1 and hasattr(row[0], "__len__") else row


def single_value(flag: Any) -> Any:
    """A `visible` flag, given alone or as a row of one."""
    return flag[0] if hasattr(flag, "__len__") and np.shape(flag) == (1,) else flag


class ObservationChecker:
    """Raises InvalidObservation for what cannot be batched.

    With `thorough`, also for what can be batched but is surely a mistake: NaN, an actor with no
    legal choice, a category out of range, and ids that repeat or do not match the rows.
    """

    # Old pickles lack these.
    grids: Mapping[str, Grid] = {}
    #: By type, those that are to be checked.
    categories: Mapping[str, Any] = {}

    def __init__(
        self, obs_space: ObsSpace, action_space: Mapping[str, ActionSpace], thorough: bool
    ) -> None:
        check_spaces(obs_space, action_space)
        self._types = {name: list(e.features) for name, e in entity_types(obs_space).items()}
        self._global_features = list(obs_space.global_features)
        self._action_space = dict(action_space)
        self._mask_classes = {name: mask_class(name, space) for name, space in action_space.items()}
        self._thorough = thorough
        self.grids = dict(obs_space.grids)
        if thorough and any(each.categories for each in obs_space.entities.values()):
            types = plain_obs_space(obs_space).entities
            self.categories = {name: e.categories for name, e in types.items() if e.categories}

    def check(self, obs: Observation) -> None:
        self.check_outcome(obs)
        self.check_entities(obs)
        self.check_actions(obs)

    def check_outcome(self, obs: Observation) -> None:
        if not isinstance(obs, Observation):
            raise InvalidObservation(f"expected an Observation, got {type(obs).__name__}")
        if isnan(_number(obs.reward, "reward")) and self._thorough:
            raise InvalidObservation("reward is NaN; expected a number")
        if _flag(obs.truncated, "truncated") > _flag(obs.done, "done"):
            raise InvalidObservation("truncated=True needs done=True, got done=False")
        for name, value in _mapping(obs.metrics, "metrics").items():
            _number(value, f'metric "{name}"')

    def check_entities(self, obs: Observation) -> None:
        for name, rows in self._by_type(obs.features, "features"):
            self._check_rows(rows, self._types[name], f'features: type "{name}"')
            if name in self.categories and len(rows):
                self.check_categories(name, np.array(list(rows), np.float32))
        if self.grids or "grids" in vars(obs):
            self._check_grids(obs.grids)
        if _length(obs.global_features, "global_features") or self._global_features:
            row = single_row(obs.global_features)
            self._check_row(row, self._global_features, "global_features")
        for name, flags in self._by_type(obs.visible, "visible"):
            field = f'visible: type "{name}"'
            if _length(flags, field) != obs.num_entities(name):
                raise InvalidObservation(
                    f"{field} has {counted(obs.num_entities(name), 'row')} but "
                    f"{counted(len(flags), 'flag')}; give one flag per row"
                )
            for flag in flags:
                _number(single_value(flag), f"{field}: a flag")
        self._check_ids(obs)

    def check_actions(self, obs: Observation) -> None:
        for name, mask in _mapping(obs.actions, "actions").items():
            if name not in self._action_space:
                raise InvalidObservation(
                    f'actions: "{name}" is not declared; the actions are {list(self._action_space)}'
                )
            try:
                if mask is not None:
                    self._check_mask(obs, name, mask)
            except InvalidObservation as error:
                raise InvalidObservation(f'action "{name}" {error}') from None
            except TypeError as error:
                raise InvalidObservation(
                    f'action "{name}" needs lists of type names or of hashable ids, '
                    f"got {mask!r} ({error})"
                ) from None

    def check_categories(self, name: str, rows: Any) -> None:
        if fault := category_fault(rows, self._types[name], self.categories[name]):
            raise InvalidObservation(f'features: type "{name}": feature {fault}')

    def _check_grids(self, given: Any) -> None:
        require_declared_grids(given, self.grids)
        for name, grid in self.grids.items():
            cells = checked_grid(given[name], name, grid)
            if self._thorough:
                check_cells(cells, name, grid)

    def _by_type(self, values: Any, field: str) -> Iterable[tuple[str, Any]]:
        for name in _mapping(values, field):
            if name not in self._types:
                reserved = "; the name is reserved" if name == GLOBAL_ENTITY else ""
                raise InvalidObservation(
                    f'{field}: type "{name}" is not declared{reserved}; '
                    f"the types are {list(self._types)}"
                )
        return [(name, value) for name, value in values.items() if value is not None]

    def _check_rows(self, rows: Any, features: list[str], field: str) -> None:
        if rows is TWO_EMPTY_TUPLES and not features:
            raise InvalidObservation(
                f"{field} is ((), ()), which may mean two rows or no rows and no ids; use lists"
            )
        if _length(rows, field) and not _are_sound(rows, len(features), self._thorough):
            for number, row in enumerate(rows):
                self._check_row(row, features, f"{field}, row {number}")

    def _check_row(self, row: Any, features: list[str], field: str) -> None:
        if _length(row, field) != len(features):
            raise InvalidObservation(
                f"{field} has {counted(len(row), 'value')} for "
                f"{counted(len(features), 'feature')} {features}"
            )
        for name, value in zip(features, row, strict=True):
            if isnan(_number(value, f'{field}: feature "{name}"')) and self._thorough:
                raise InvalidObservation(f'{field}: feature "{name}" is NaN; expected a number')

    def _check_ids(self, obs: Observation) -> None:
        given = dict(self._by_type(obs.ids, "ids"))
        total = 0
        for name, ids in given.items():
            total += _length(ids, f'ids: type "{name}"')
            if self._thorough and len(ids) != obs.num_entities(name):
                raise ids_do_not_match(name, len(ids), obs.num_entities(name))
        try:
            if not self._thorough or len(set().union(*given.values())) == total:
                return
        except TypeError as error:
            raise InvalidObservation(f"ids must be hashable: {error}") from None
        [(repeated, _)] = Counter(chain.from_iterable(given.values())).most_common(1)
        owners = [name for name, ids in given.items() if repeated in set(ids)]
        raise InvalidObservation(f"ids: duplicate id {repeated!r} in {owners}; ids must be unique")

    def _check_mask(self, obs: Observation, name: str, mask: Any) -> None:
        space, expected = self._action_space[name], self._mask_classes[name]
        if not issubclass(type(mask), expected):
            raise InvalidObservation(f"needs a {expected.__name__}, got {type(mask).__name__}")
        rows = getattr(mask, "mask", None)
        if isinstance(space, GLOBAL_SPACES):
            if rows is not None:
                _length(rows, "has a mask that")
                self._check_mask_rows([single_row(rows)], 1, len(space), "choice")
            return
        actors = self._count(obs, mask, "actor")
        if not isinstance(space, SelectEntityActionSpace):
            if rows is not None:
                self._check_mask_rows(rows, actors, len(space), "choice")
        elif actors or self._thorough:
            actees = self._count(obs, mask, "actee")
            if rows is not None and actors and actees:
                self._check_mask_rows(rows, actors, actees, "actee")
        else:
            named_types(self._types, mask.actee_types, "actee")

    def _count(self, obs: Observation, mask: Any, role: str) -> int:
        if (ids := getattr(mask, f"{role}_ids")) is not None:
            _length(ids, f"has {role}_ids that")
            return len(select(obs, self._types, mask, role))
        total = 0
        for name in named_types(self._types, getattr(mask, f"{role}_types"), role):
            given_ids(obs, name)  # Refuses ids that do not line up with the rows.
            total += obs.num_entities(name)
        return total

    def _check_mask_rows(self, rows: Any, actors: int, width: int, column: str) -> None:
        if _length(rows, "has a mask that") != actors:
            raise InvalidObservation(
                f"has {counted(actors, 'actor')} but the mask has {counted(len(rows), 'row')}; "
                "give one row per actor"
            )
        sound = _are_sound(rows, width, refuse_nan=False)
        for number, row in enumerate(rows.tolist() if isinstance(rows, np.ndarray) else rows):
            if not sound:
                field = f"has a mask whose row {number}"
                if _length(row, field) != width:
                    raise InvalidObservation(
                        f"has {counted(width, column)} but mask row {number} has "
                        f"{counted(len(row), 'value')}; give one value per {column}"
                    )
                for flag in row:
                    _number(flag, f"{field} holds a flag that")
            if self._thorough and not any(row):
                raise InvalidObservation(
                    f"has an all-false mask row {number}; each actor needs a legal {column}, "
                    "even on an episode's last step. Leave out the actors that have none"
                )


def _are_sound(rows: Any, width: int, refuse_nan: bool) -> bool:
    """A quick test of a whole block, so that only a faulty one is read value by value."""
    if isinstance(rows, np.ndarray):
        numeric = rows.shape[1:] == (width,) and rows.dtype.kind in "biuf"
        return numeric and not (refuse_nan and has_nan(rows))
    try:
        packed = starmap(float_packer(width), rows)
        if refuse_nan:
            return not isnan(sum(memoryview(b"".join(packed)).cast("f")))
        deque(packed, maxlen=0)
    except _NOT_NUMBERS:
        return False
    return True


def _number(value: Any, field: str) -> float:
    try:
        float_packer(1)(value)
    except _NOT_NUMBERS:
        raise InvalidObservation(f"{field} must be a number, got {value!r}") from None
    return float(value)


def _flag(value: Any, field: str) -> bool:
    try:
        return bool(value)
    except ValueError:
        raise InvalidObservation(f"{field} must be true or false, got {value!r}") from None


def _length(values: Any, field: str) -> int:
    try:
        return len(values)
    except TypeError:
        raise InvalidObservation(f"{field} must be a list or an array, got {values!r}") from None


def _mapping(values: Any, field: str) -> Mapping[str, Any]:
    if type(values) is not dict and not isinstance(values, Mapping):
        raise InvalidObservation(f"{field} must be a dict, got {type(values).__name__}")
    return values
