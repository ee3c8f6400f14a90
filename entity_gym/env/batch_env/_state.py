"""The arrays of a `BatchEnv` that have one row per game."""

from itertools import permutations
from typing import Any, NamedTuple

import numpy as np

from entity_gym.errors import InvalidArgument, InvalidState
from entity_gym.ragged._internal import Ints


class _Form(NamedTuple):
    """How to build an array from `per_game` again, for any number of games."""

    initial: Any
    order: str
    shape: tuple[int, ...]
    tensor: bool

    def with_games(self, count: int) -> "_Form":
        return self._replace(shape=(count, *self.shape[1:]))


class GameState:
    """Tracks the arrays from `per_game` by attribute name, since a game may assign new arrays."""

    def __init__(self) -> None:
        self._forms: dict[str, _Form] = {}
        self._unnamed: list[tuple[Any, _Form]] = []

    def create(self, initial: Any, num_envs: int, order: str) -> Any:
        if order not in ("C", "F"):
            raise InvalidArgument(f'order must be "C" or "F", got {order!r}')
        tensor = _is_tensor(initial)
        own = initial.detach().clone() if tensor else np.array(initial)
        if not tensor and own.dtype.hasobject:
            raise InvalidArgument(
                f"per_game needs numbers or flags, got {initial!r}, which all games would share"
            )
        form = _Form(own, order, (num_envs, *own.shape), tensor)
        array = _filled(form, own.dtype)
        self._unnamed.append((array, form))
        return array

    def track(self, name: str, value: Any) -> None:
        """The game is about to set an attribute: learn the name of a new array, or check that an
        array from `per_game` keeps its shape."""
        for index, (array, made) in enumerate(self._unnamed):
            if array is value:
                self._forms[name] = made
                del self._unnamed[index]
                return
        form = self._forms.get(name)
        if form and (
            getattr(value, "shape", None) != form.shape or _is_tensor(value) != form.tensor
        ):
            # Most often a slip in broadcasting, which would go on to mix the games.
            raise InvalidState(
                f"self.{name} came from per_game, so it must stay "
                f"{'a tensor' if form.tensor else 'an array'} of shape {form.shape}; got "
                f"{type(value).__name__} of shape {tuple(getattr(value, 'shape', ()))}. To change "
                f"some games, assign to self.{name}[games]; for another shape, call per_game again"
            )

    def require_named(self) -> None:
        if self._unnamed:
            raise InvalidState(
                "assign the result of per_game directly to an attribute, as in self.x = "
                f"self.per_game(0); the one of shape {self._unnamed[0][1].shape} was not"
            )

    def require_no_views(self, owner: object) -> None:
        """Refuse views of the state, which go stale after `resize`, a copy or an assignment."""
        memory = {name: _memory(value) for name, value in vars(owner).items()}
        arrays = {name: array for name, array in memory.items() if array is not None}
        for source, view in permutations(arrays, 2):
            if source in self._forms and np.may_share_memory(arrays[source], arrays[view]):
                raise InvalidState(
                    f"self.{view} shares memory with self.{source}, and would not follow when that "
                    "is replaced, as by resize; make it a property, or give it its own per_game"
                )

    def misses_an_array(self, owner: object, games: int) -> bool:
        """Whether an array or a list that is not from `per_game` seems to have a row per game."""
        others = [value for name, value in vars(owner).items() if name not in self._forms]
        shapes = [(len(v),) if isinstance(v, list) else getattr(v, "shape", ()) for v in others]
        return any(isinstance(shape, tuple) and shape[:1] == (games,) for shape in shapes)

    def resized(self, owner: object, kept: int, num_games: int) -> dict[str, Any]:
        arrays = {}
        forms = {name: form.with_games(num_games) for name, form in self._forms.items()}
        for name, form in forms.items():
            old = getattr(owner, name)
            arrays[name] = _filled(form, old.dtype)  # Arithmetic may have changed the dtype.
            arrays[name][:kept] = old[:kept]
        self._forms = forms
        return arrays

    def save(self, owner: object, games: Ints) -> dict[str, Any]:
        return {name: getattr(owner, name)[games] for name in self._forms}

    def restore(self, owner: object, games: Ints, saved: dict[str, Any]) -> None:
        for name, rows in saved.items():
            array, form = getattr(owner, name), self._forms[name]
            if rows.shape[1:] != form.shape[1:]:  # The step called `per_game` again.
                rows = _carried_over(rows, form, array.dtype)
            array[games] = rows.to(array.dtype) if form.tensor else rows


def _is_tensor(value: Any) -> bool:
    return hasattr(value, "detach")


def _memory(value: Any) -> Any:
    """An array over the same memory, or None."""
    try:
        array = value.detach().numpy() if _is_tensor(value) else value
    except (TypeError, RuntimeError, AttributeError):
        return None
    return array if isinstance(array, np.ndarray) else None


def _filled(form: _Form, dtype: Any) -> Any:
    if form.tensor:
        return form.initial.to(dtype).repeat(form.shape[0], *[1] * form.initial.ndim)
    order: Any = form.order
    return np.broadcast_to(form.initial.astype(dtype), form.shape).copy(order)


def _carried_over(rows: Any, form: _Form, dtype: Any) -> Any:
    """`rows` in the shape of `form`. Entries that `rows` lacks get the initial value."""
    fitted = _filled(form.with_games(len(rows)), dtype)
    if rows.ndim == fitted.ndim:
        common = tuple(map(slice, map(min, rows.shape, fitted.shape)))
        fitted[common] = rows[common]
    return fitted
