"""Check a batch of actions against the batch that it answers, before any environment steps."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from entity_gym._util import counted
from entity_gym.env._spaces import CONTINUOUS_SPACES, ActionSpace
from entity_gym.env._vec_obs.masks import VecActionMask, VecSelectEntityActionMask
from entity_gym.env.common import ActionName
from entity_gym.errors import InvalidAction
from entity_gym.ragged import RaggedBufferF32, RaggedBufferI64
from entity_gym.ragged._internal import (
    FEW_VALUES,
    Array,
    Bools,
    Floats,
    Ints,
    has_nan,
    lengths_of,
    starts_of,
    values_of,
)

#: One buffer per action, with a row per actor: an int64 index, or float32 continuous values.
VecActions: TypeAlias = Mapping[ActionName, RaggedBufferI64 | RaggedBufferF32]
_UINT64 = np.dtype(np.uint64)


@dataclass(slots=True)
class Request:
    """What a batch asks for one action. It outlives whatever the caller does to the batch."""

    actors: Ints
    actees: Ints | None
    allowed: Bools | None


def requests_of(masks: Mapping[str, VecActionMask], strict: bool) -> dict[str, Request]:
    requests = {}
    for name, mask in masks.items():
        actees = lengths_of(mask.actees) if isinstance(mask, VecSelectEntityActionMask) else None
        allowed = getattr(mask, "mask", None) if strict else None
        requests[name] = Request(
            lengths_of(mask.actors), actees, None if allowed is None else values_of(allowed).copy()
        )
    return requests


def row_edges(request: Request, slot_edges: list[int]) -> list[int]:
    """Where to cut an action's values, to cut the batch at these slots. Both lists start with 0."""
    return [0, *request.actors.cumsum()[[edge - 1 for edge in slot_edges[1:]]].tolist()]


class ActionChecker:
    def __init__(self, action_space: Mapping[str, ActionSpace]) -> None:
        self._actions = {name: _Action(name, space) for name, space in action_space.items()}

    def check(
        self, actions: Mapping[str, Any], requests: Mapping[str, Request], env_ids: Ints
    ) -> dict[str, Array]:
        """A private copy of each action's values: 1-D indices, or rows clipped to the bounds."""
        if type(actions) is not dict and not isinstance(actions, Mapping):
            raise InvalidAction(f"actions must map names to buffers, got {type(actions).__name__}")
        if not actions.keys() <= self._actions.keys():
            name = next(name for name in actions if name not in self._actions)
            raise InvalidAction(f'unknown action "{name}"; the actions are {list(self._actions)}')
        values = {}
        for name, action in self._actions.items():
            values[name] = action.check(actions.get(name), requests[name], env_ids)
        return values


class _Action:
    def __init__(self, name: str, space: ActionSpace) -> None:
        self._name = name
        self._labels: list[str] = getattr(space, "index_to_label", [])
        self._choices = frozenset(range(len(self._labels)))
        self._bounds = None
        self._dtype: np.dtype[Any] = np.dtype(np.int64)
        self._width = 1
        if isinstance(space, CONTINUOUS_SPACES):
            self._labels = space.labels
            self._bounds = np.array(space.low, np.float32), np.array(space.high, np.float32)
            self._dtype, self._width = np.dtype(np.float32), len(space)

    def check(self, buffer: Any, request: Request, env_ids: Ints) -> Array:
        if buffer is None:
            values = np.empty((0, self._width), self._dtype)
            lengths = np.zeros(len(request.actors), np.int64)
        else:
            try:
                values, lengths = buffer.as_array(), lengths_of(buffer)
            except AttributeError:
                raise self._wrong_buffer(type(buffer).__name__) from None
        if lengths.tobytes() != request.actors.tobytes():
            self._refuse_counts(lengths, request.actors, env_ids)
        if values.shape[1] != self._width or values.dtype != self._dtype:
            if len(values):
                raise self._wrong_buffer(f"{values.dtype} of width {values.shape[1]}")
            values = np.empty((0, self._width), self._dtype)
        if self._bounds is not None:
            return self._clipped(values, self._bounds, request, env_ids)
        indices = values.ravel()
        if len(indices):
            if len(indices) > FEW_VALUES or not self._choices.issuperset(indices.tolist()):
                self._check_range(indices, request, env_ids)
            if request.allowed is not None:
                self._check_mask(indices, request.allowed, request, env_ids)
        return indices

    def _wrong_buffer(self, given: str) -> InvalidAction:
        return InvalidAction(
            f'action "{self._name}" needs a ragged buffer of {self._dtype} and width '
            f"{self._width}, got {given}"
        )

    def _refuse_counts(self, given: Ints, expected: Ints, env_ids: Ints) -> None:
        if len(given) != len(expected):
            raise InvalidAction(
                f'action "{self._name}" has {counted(len(given), "sequence")} for '
                f"{counted(len(expected), 'environment')}; give one sequence per environment"
            )
        slot = int((given != expected).argmax())
        raise InvalidAction(
            f'env {env_ids[slot]}: action "{self._name}" has {counted(expected[slot], "actor")} '
            f"but got {counted(given[slot], 'value')}; give one per actor"
        )

    def _check_range(self, indices: Ints, request: Request, env_ids: Ints) -> None:
        unsigned = indices.view(_UINT64)  # A negative index becomes a huge one.
        if request.actees is None:
            limit = len(self._labels)
            if unsigned.item(unsigned.argmax()) < limit:
                return
            row, options = int((unsigned >= limit).argmax()), "choice"
        else:
            limits = request.actees.repeat(request.actors)
            outside = unsigned >= limits.view(_UINT64)
            row = int(outside.argmax())
            if not outside[row]:
                return
            limit, options = limits[row], "actee"
        raise self._refusal(
            row,
            request,
            env_ids,
            f"chose {indices[row]}, but has {counted(limit, options)}; expected 0 to {limit - 1}",
        )

    def _check_mask(self, indices: Ints, allowed: Bools, request: Request, env_ids: Ints) -> None:
        if request.actees is None:
            widths = np.full(len(indices), len(self._labels), np.int64)
        else:
            widths = request.actees.repeat(request.actors)
        starts, flags = starts_of(widths), allowed.ravel()
        legal = flags[starts + indices]
        row = int(legal.argmin())
        if not legal[row]:
            label = f' ("{self._labels[indices[row]]}")' if request.actees is None else ""
            options = np.flatnonzero(flags[starts[row] : starts[row] + widths[row]]).tolist()
            problem = f"chose {indices[row]}{label}, which is masked; expected one of {options}"
            raise self._refusal(row, request, env_ids, problem)

    def _clipped(
        self, values: Floats, bounds: tuple[Floats, Floats], request: Request, env_ids: Ints
    ) -> Floats:
        if has_nan(values):
            row, column = np.argwhere(np.isnan(values))[0]
            problem = f'gave NaN for "{self._labels[column]}"; expected a number'
            raise self._refusal(row, request, env_ids, problem)
        np.maximum(values, bounds[0], out=values)
        np.minimum(values, bounds[1], out=values)
        return values

    def _refusal(self, row: int, request: Request, env_ids: Ints, problem: str) -> InvalidAction:
        slot = int(request.actors.cumsum().searchsorted(row, side="right"))
        actor = row - request.actors[:slot].sum()
        return InvalidAction(f'env {env_ids[slot]}: action "{self._name}": actor {actor} {problem}')
