"""The observation space that the entries of a library's description declare."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from entity_gym.env import Entity, Grid, ObsSpace
from entity_gym.errors import InvalidArgument

_Part = TypeVar("_Part")
_GRID_DTYPES = {"byte grid": "uint8", "float grid": "float32"}
HINTS = ("position", "heading", "extent", "anchor", "categories", "grid categories", "bounds")
KINDS = ("global features", "entity", *_GRID_DTYPES, *HINTS)


class DeclaredObsSpace:
    """Collects all entries first, since `Entity` and `Grid` check their hints when made."""

    def __init__(self) -> None:
        self.grid_dtypes: dict[str, np.dtype[Any]] = {}
        self._global_features: list[str] = []
        self._types: dict[str, list[str]] = {}
        self._grids: dict[str, tuple[list[str], int, int]] = {}
        #: The keywords of each type and grid, and those of the whole space.
        self._hints: defaultdict[tuple[str, str], dict[str, Any]] = defaultdict(dict)
        self._space_hints: dict[str, Any] = {}

    def add(self, kind: str, name: str, *labels: Any) -> None:
        """An entry of one of `KINDS`, except "bounds"."""
        if kind == "global features":
            self._global_features = list(labels)
        elif kind == "entity":
            self._types[name] = list(labels)
        elif kind in _GRID_DTYPES:
            width, height, *channels = labels
            self._grids[name] = channels, width, height
            self.grid_dtypes[name] = np.dtype(_GRID_DTYPES[kind])
        elif kind in ("categories", "grid categories"):
            owner = "type" if kind == "categories" else "grid"
            feature, *names = labels
            known = self._hints[owner, name].setdefault("categories", {})
            _state(known, feature, names, f'the categories of "{feature}" of {owner} "{name}"')
        else:
            [value] = labels if kind == "anchor" else [list(labels)]
            _state(self._hints["type", name], kind, value, f'the {kind} of type "{name}"')

    def set_bounds(self, bounds: list[float]) -> None:
        _state(self._space_hints, "bounds", bounds, "the bounds")

    def build(self) -> ObsSpace:
        for owner, name in self._hints:
            if name not in (self._types if owner == "type" else self._grids):
                raise ValueError(f'a hint is for the {owner} "{name}", which is not declared')
        types = {name: self._part(Entity, "type", name, each) for name, each in self._types.items()}
        grids = {name: self._part(Grid, "grid", name, *each) for name, each in self._grids.items()}
        return ObsSpace(self._global_features, types, grids, **self._space_hints)

    def _part(self, make: Callable[..., _Part], owner: str, name: str, *arguments: Any) -> _Part:
        try:
            return make(*arguments, **self._hints[owner, name])
        except InvalidArgument as error:
            # In Python the traceback shows which one is meant. Here only the message can.
            raise InvalidArgument(f'{owner} "{name}": {error}') from None


def _state(hints: dict[str, Any], key: str, value: Any, what: str) -> None:
    if key in hints:
        raise InvalidArgument(f"setup states {what} twice")
    hints[key] = value
