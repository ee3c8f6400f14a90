"""A run's earlier policies: on the disk as runs of their own, and as a pool of opponents."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import numpy as np

from entity_gym._play import CHECKPOINT
from entity_gym.errors import InvalidArgument
from entity_gym.learn._checkpoint import Checkpoint, write_checkpoint
from entity_gym.learn._policy import Policy

_SNAPSHOTS = "snapshots"
# With `past` and no `snapshot_steps`, a run keeps this many.
_DEFAULT_COUNT = 20
# The newest policy is the hardest to beat, and the others keep old tricks from coming back.
_SHARE_OF_NEWEST = 0.5


class Snapshots:
    """:param run: The folder of the run, or None to write nothing.
    :param pooled: Keep the policies at hand, for `draw`.
    """

    def __init__(self, state: Checkpoint, run: Path | None, pooled: bool, resume: bool) -> None:
        config = state.policy.config
        self._state, self._folder, self._pooled = state, run and run / _SNAPSHOTS, pooled
        self._interval = config.snapshot_steps or pooled * -(-config.steps // _DEFAULT_COUNT)
        if self._interval and not resume and self._by_steps():
            raise InvalidArgument(f'"{self._folder}" holds the snapshots of another run')
        self._last_steps = state.steps
        self._pool: list[Policy] = []
        if pooled:
            device = state.policy._returns.mean.device
            # A run that was killed may have left snapshots that it has yet to reach again.
            earlier = [folder for steps, folder in self._by_steps() if steps <= state.steps]
            self._pool = [Checkpoint.load(each).policy.to(device) for each in earlier]

    def take_if_due(self) -> None:
        """Call it after each update."""
        state, interval = self._state, self._interval
        if not interval or state.steps // interval == self._last_steps // interval:
            return
        self._last_steps = state.steps
        if self._pooled:
            self._add_to_pool()
        if self._folder is not None:
            folder = self._folder / str(state.steps)
            write_checkpoint(replace(state, _optimizer=None).arrays(), folder)

    def draw(self, rng: np.random.Generator) -> Policy:
        if not self._pool:
            self._add_to_pool()
        is_newest = rng.random() < _SHARE_OF_NEWEST
        return self._pool[-1 if is_newest else rng.integers(len(self._pool))]

    def _add_to_pool(self) -> None:
        self._pool.append(deepcopy(self._state.policy))

    def _by_steps(self) -> list[tuple[int, Path]]:
        files = self._folder.glob(f"*/{CHECKPOINT}") if self._folder else ()
        return sorted((int(f.parent.name), f.parent) for f in files if f.parent.name.isdecimal())
