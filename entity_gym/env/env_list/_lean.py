"""An `EnvList` without `last_obs`, for workers and `make_vec`.

It frees a block's observations once they are batched. The next block then builds its own in the
same memory, which is still in the processor's cache.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from entity_gym.env._convert import Roles, Scene
from entity_gym.env._vec_obs import VecObs, join_batches
from entity_gym.env.env_list import EnvList
from entity_gym.env.environment import Environment
from entity_gym.ragged._internal import Ints


def fastest_env_list(
    create_env: Callable[[], Environment], num_envs: int, **options: Any
) -> EnvList:
    many = isinstance(num_envs, int) and num_envs > EnvList._block_size
    return (LeanEnvList if many else EnvList)(create_env, num_envs, **options)


class LeanEnvList(EnvList):
    """Keeps the last batch's entities instead, and sets those of restarted slots into them."""

    _last_scene: tuple[Any, Any, Any]
    _last_size: int

    @property  # type: ignore[misc]
    def last_obs(self) -> NoReturn:  # type: ignore[override]
        raise AttributeError("only an EnvList that you build yourself keeps last_obs")

    def _scene(self, block: range) -> Scene:
        scene = super()._scene(block)
        own = slice(block.start, block.stop)
        kept: list[Any] = [None] * len(block)
        if self._any_finished:  # These are not stepped, so they show the same again.
            for position in self._finished[own].nonzero()[0].tolist():
                kept[position] = self._observations[block.start + position]
        self._observations[own] = kept
        return scene

    def _note(self, batch: VecObs) -> None:
        super()._note(batch)
        self._last_size = len(batch)
        self._last_scene = (
            {name: buffer.clone() for name, buffer in batch.features.items()},
            {name: flags.clone() for name, flags in batch.visible.items()},
            {name: mask._clone() for name, mask in batch.action_masks.items()},
        )

    def _reset_all(self) -> VecObs:
        self._roles = {}  # `envs` may have changed, and the blocks with it.
        return super()._reset_all()

    def _idle_batch(self, restarted: Ints) -> VecObs:
        parts = [_bare_batch(self._last_scene, self._last_size)]
        roles = [self._roles[start] for start in sorted(self._roles)]
        if slots := restarted.tolist():
            fresh = [self._observations[slot] for slot in slots]
            scene, fresh_roles = self._batcher.scene(fresh, slots, self._first_slot)
            parts.append(_bare_batch(scene, len(slots)))
            roles.append(fresh_roles)
        order = np.arange(len(self), dtype=np.int64)
        order[restarted] = self._last_size + np.arange(len(slots))
        self._roles = _regroup(roles, order, self._blocks)
        batch = join_batches(parts)[order]
        batch.reward, batch.done, batch.metrics, batch.truncated = self._idle(range(len(self)))
        batch.env_ids = self._env_ids.copy()
        return batch


def _bare_batch(scene: Scene, size: int) -> VecObs:
    return VecObs(*scene, np.zeros(size, np.float32), np.zeros(size, np.bool_), {})


def _regroup(
    parts: Sequence[Mapping[str, Roles]], order: Ints, blocks: Sequence[range]
) -> dict[int, dict[str, Roles]]:
    """Join the roles of several runs of slots, put them in `order`, and split them by block."""
    regrouped: dict[int, dict[str, Any]] = {block.start: {} for block in blocks}
    for name in parts[0]:
        by_slot: list[tuple[Any, ...]] = []
        for counts, *ids in (part[name] for part in parts):
            by_slot += zip(counts, *(each or [[] for _ in counts] for each in ids), strict=True)
        for block in blocks:
            chosen = map(by_slot.__getitem__, order[block.start : block.stop].tolist())
            regrouped[block.start][name] = tuple(map(list, zip(*chosen, strict=True)))
    return regrouped
