"""The arrays of a `BatchEnv` that have one row per game."""

from typing import Any

import numpy as np

from entity_gym.errors import InvalidArgument, InvalidState
from entity_gym.ragged._arrays import Ints


class GameState:
    """Knows the arrays by attribute name, since a game may assign a new array on any step."""

    def __init__(self) -> None:
        self._initial: dict[str, tuple[Any, Any]] = {}
        self._unnamed: list[tuple[Any, Any, Any]] = []

    def create(self, initial: Any, num_envs: int, order: str) -> Any:
        if order not in ("C", "F"):
            raise InvalidArgument(f'order must be "C" or "F", got {order!r}')
        initial = initial.detach().clone() if _is_tensor(initial) else np.array(initial)
        array = _repeated(initial, num_envs, order)
        self._unnamed.append((array, initial, order))
        return array

    def note(self, name: str, value: Any) -> None:
        """The game has set an attribute."""
        for index, (array, initial, order) in enumerate(self._unnamed):
            if array is value:
                self._initial[name] = initial, order
                del self._unnamed[index]
                return

    def require_named(self) -> None:
        if self._unnamed:
            raise InvalidState(
                "assign the result of per_game directly to an attribute, as in self.x = "
                f"self.per_game(0); the one of shape {tuple(self._unnamed[0][0].shape)} was not"
            )

    def resized(self, owner: object, before: int, after: int) -> dict[str, Any]:
        kept, arrays = min(before, after), {}
        for name, old in self._arrays(owner, before).items():
            initial, order = self._initial[name]
            # The game may have replaced the array by one of another dtype, or with more places.
            if type(old) is not type(initial) or tuple(old.shape[1:]) != tuple(initial.shape):
                initial = old[0] * 0 if _is_tensor(old) else np.zeros(old.shape[1:], old.dtype)
            initial = initial.to(old.dtype) if _is_tensor(old) else initial.astype(old.dtype)
            arrays[name] = _repeated(initial, after, order)
            arrays[name][:kept] = old[:kept]
        return arrays

    def save(self, owner: object, games: Ints, num_envs: int) -> dict[str, Any]:
        return {name: array[games] for name, array in self._arrays(owner, num_envs).items()}

    def restore(self, owner: object, games: Ints, saved: dict[str, Any]) -> None:
        for name, rows in saved.items():
            array = getattr(owner, name)
            if array.shape[1:] == rows.shape[1:]:
                array[games] = rows.to(array.dtype) if _is_tensor(rows) else rows

    def _arrays(self, owner: object, num_envs: int) -> dict[str, Any]:
        arrays = {name: getattr(owner, name) for name in self._initial}
        for name, array in arrays.items():
            shape = tuple(getattr(array, "shape", ()))
            if shape[:1] != (num_envs,):
                raise InvalidState(
                    f"self.{name} came from per_game, so it must keep a row for each of {num_envs} "
                    f"games; got {type(array).__name__} of shape {shape}"
                )
        return arrays


def _is_tensor(value: Any) -> bool:
    return hasattr(value, "detach")


def _repeated(initial: Any, count: int, order: Any) -> Any:
    if _is_tensor(initial):
        return initial.repeat(count, *[1] * initial.ndim)
    return np.broadcast_to(initial, (count, *initial.shape)).copy(order)
