"""What a library says about itself: its spaces, metrics, players and keys."""

import json
import struct
from collections import Counter
from collections.abc import Callable, Iterable
from hashlib import blake2b
from typing import Any

from entity_gym.env import (
    ActionSpace,
    CategoricalActionSpace,
    ContinuousActionSpace,
    GlobalCategoricalActionSpace,
    GlobalContinuousActionSpace,
    SelectEntityActionSpace,
)
from entity_gym.env._internal import GLOBAL_ENTITY
from entity_gym.errors import InvalidArgument, NativeError
from entity_gym.native._library import Handle
from entity_gym.native._obs_space import HINTS, KINDS, DeclaredObsSpace

_CATEGORICAL: dict[str, Callable[..., ActionSpace]] = {
    "categorical": CategoricalActionSpace,
    "global categorical": GlobalCategoricalActionSpace,
}
_CONTINUOUS: dict[str, Callable[..., ActionSpace]] = {
    "continuous": ContinuousActionSpace,
    "global continuous": GlobalContinuousActionSpace,
}
# `NativeEnv` takes these itself, so a game that read one would always get its default.
_RESERVED_KEYS = ("library", "num_envs", "seed", "autoreset", "strict", "first_id", "threads")
# A game that starts to declare these must still load the states that it saved before.
_OUTSIDE_THE_DIGEST = ("max entities", "actor type", *HINTS)
# The entries of the observation space that declare a name, and among what it must be unique.
_NAMED = {"entity": "type", "byte grid": "grid", "float grid": "grid"}


class Description:
    def __init__(self, handle: Handle, given_keys: Iterable[str]) -> None:
        self._declared = DeclaredObsSpace()
        self.action_space: dict[str, ActionSpace] = {}
        self.metrics: list[str] = []
        self.players = 1
        self.state_size = 0
        #: What the game says of the shapes of a dense batch, as far as it does.
        self.max_entities: dict[str, int] = {}
        self.actor_types: dict[str, list[str]] = {}
        self.keys: dict[str, Any] = {}
        self._names: Counter[tuple[str, str]] = Counter({("type", GLOBAL_ENTITY): 1})
        try:
            entries = json.loads(handle.description)
            for kind, *rest in entries:
                self._add(kind, *rest)
            self._require_unique_names()
            self.obs_space = self._declared.build()
        except InvalidArgument:
            raise
        except (ValueError, TypeError, struct.error) as error:
            raise NativeError(f'"{handle.path}" gave a bad description: {error}') from None
        #: uint8 or float32, for each grid.
        self.grid_dtypes = self._declared.grid_dtypes
        for key in _RESERVED_KEYS:
            if key in self.keys:
                raise InvalidArgument(
                    f'setup reads the key "{key}", which is an argument of NativeEnv and never '
                    "reaches the game; give it another name"
                )
        for key in given_keys:
            if key not in self.keys:
                raise InvalidArgument(f'unknown key "{key}"; the keys are {list(self.keys)}')
        data = [blake2b(handle.data[key]).hexdigest() for key in self._binary_keys(handle)]
        entries = [entry for entry in entries if entry[0] not in _OUTSIDE_THE_DIGEST]
        #: Differs between games, and between configurations of one.
        self.digest = blake2b(json.dumps([entries, data]).encode(), digest_size=16).digest()

    def _require_unique_names(self) -> None:
        for (kind, name), count in self._names.items():
            if count > 1:
                raise InvalidArgument(f'the name "{name}" is already taken by another {kind}')

    def _binary_keys(self, handle: Handle) -> list[str]:
        """The description holds text in full, but only the size of data."""
        return sorted(key for key in handle.data if not isinstance(self.keys[key], str))

    def _add(self, kind: str, name: Any, *labels: Any) -> None:
        if kind == "key":
            [self.keys[name]] = labels
        elif kind == "players":
            self.players = name
        elif kind == "bounds":
            self._declared.set_bounds([_real(bits) for bits in (name, *labels)])
        elif kind in KINDS:
            if kind in _NAMED:
                self._names[_NAMED[kind], name] += 1
            self._declared.add(kind, name, *labels)
        elif kind == "metric":
            self._names["metric", name] += 1
            self.metrics.append(name)
        elif kind == "state size":
            self.state_size = name
        elif kind == "max entities":
            [self.max_entities[name]] = labels
        elif kind == "actor type":
            self.actor_types.setdefault(name, []).extend(labels)
        else:
            self._names["action", name] += 1
            self.action_space[name] = _action_space(kind, list(labels))


def _action_space(kind: str, labels: list[Any]) -> ActionSpace:
    if kind in _CATEGORICAL:
        return _CATEGORICAL[kind](labels)
    if kind in _CONTINUOUS:
        low, high = ([_real(bits) for bits in labels[start::3]] for start in (1, 2))
        return _CONTINUOUS[kind](labels[::3], low, high)
    if kind == "select entity":
        return SelectEntityActionSpace()
    raise ValueError(f'unknown entry "{kind}"')


def _real(bits: int) -> float:
    value: float = struct.unpack("d", struct.pack("Q", bits))[0]
    return value
