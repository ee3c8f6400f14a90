"""Grids in Gymnasium's spaces, which need a dtype that a `Grid` does not declare."""

from typing import Any

import numpy as np
from gymnasium import spaces

from entity_gym.adapters.padding import PaddedBatch
from entity_gym.env import ObsSpace, VecEnv, VecObs
from entity_gym.env._internal import key_of
from entity_gym.errors import InvalidObservation
from entity_gym.ragged._internal import Array

_RANGES: dict[str, Any] = {"b": (0, 1), "u": (0, 255), "f": (-np.inf, np.inf)}


class GridSpaces:
    """The spaces of a game's grids, as its first observation shows them.

    That takes a reset. Its batch is kept for the adapter's own first reset, so no game is skipped.

    :param vec: None for a game without grids, which is not reset.
    """

    def __init__(self, vec: VecEnv | None = None) -> None:
        self._unshown = None if vec is None else vec.reset(vec.obs_space())
        grids = {} if self._unshown is None else self._unshown.grids
        self._dtypes = {name: maps.dtype for name, maps in grids.items()}
        #: By key of the observation.
        self.by_key = {key_of("grids", name): _space_of(maps) for name, maps in grids.items()}

    def reset(self, vec: VecEnv, space: ObsSpace | None = None) -> VecObs:
        batch, self._unshown = self._unshown, None
        return vec.reset(space) if batch is None else batch

    def forget_first_batch(self) -> None:
        """For when the games get a seed, or change in another way."""
        self._unshown = None

    def fit(self, padded: PaddedBatch) -> None:
        """Give the grids the dtypes of their spaces, if that changes no value."""
        for name, dtype in self._dtypes.items():
            if (maps := padded.grids[name]).dtype == dtype:
                continue
            with np.errstate(invalid="ignore"):
                fitted = padded.grids[name] = maps.astype(dtype)
            if (changed := fitted != maps).any():
                raise InvalidObservation(
                    f'grids: "{name}" was {dtype} in the first observation, which set its space, '
                    f"but is now {maps.dtype} and holds {maps[changed][0]:g}; give it the same "
                    "dtype in every observation"
                )


def _space_of(maps: Array) -> spaces.Box:
    low, high = _RANGES[maps.dtype.kind]
    return spaces.Box(low, high, maps.shape[1:], maps.dtype.type)
