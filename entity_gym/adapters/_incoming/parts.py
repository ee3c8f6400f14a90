"""The parts of nested spaces, and the names of their numbers."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from entity_gym.errors import InvalidArgument, InvalidObservation

DISCRETE = spaces.Discrete, spaces.MultiDiscrete


@dataclass
class Part:
    """A space that is neither a `Dict` nor a `Tuple`, and the keys that lead to it."""

    root: str
    keys: tuple[Any, ...]
    space: Any

    @property
    def path(self) -> str:
        return ".".join([self.root, *map(str, self.keys)])

    def within(self, whole: Any) -> Any:
        try:
            for key in self.keys:
                whole = whole[key]
        except (LookupError, TypeError):
            raise InvalidObservation(f"the observation lacks {self.path}") from None
        return whole


def parts_of(root: str, space: spaces.Space[Any], keys: tuple[Any, ...] = ()) -> Iterator[Part]:
    """In the order of `spaces.flatten`."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        inner = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        for key, each in inner:
            yield from parts_of(root, each, (*keys, key))
    else:
        yield Part(root, keys, space)


def element_names(path: str, shape: tuple[int, ...]) -> list[str]:
    return [".".join([path, *map(str, index)]) for index in np.ndindex(shape)]


def choices_of(path: str, space: Any) -> list[tuple[str, range]]:
    """The name and the values of each entry of a discrete space or a `MultiBinary`."""
    names = element_names(path, space.shape)
    if isinstance(space, spaces.MultiBinary):
        return [(name, range(2)) for name in names]
    sizes = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).tolist()
    entries = zip(names, np.ravel(space.start).tolist(), sizes, strict=True)
    return [(name, range(start, start + size)) for name, start, size in entries]


def without_dots(name: str) -> str:
    """Stable-Baselines3 cannot take an action or an entity type whose name has a dot."""
    return name.replace(".", "_")


def require_distinct(names: Iterable[str], space: spaces.Space[Any]) -> None:
    for name, times in Counter(names).items():
        if times > 1:
            raise InvalidArgument(f'{times} parts of {space} would be called "{name}"; rename one')
