"""Games on a device, as PPO sees them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from entity_gym.env._internal import GLOBAL_ENTITY, key_of
from entity_gym.errors import InvalidAction, InvalidObservation
from entity_gym.learn._frames import Frames
from entity_gym.learn._host_games import Step
from entity_gym.learn._reading import no_legal_choice
from entity_gym.learn._reading_dense import DenseReader

if TYPE_CHECKING:
    from entity_gym.device import DeviceEnv
    from entity_gym.env import ObsSpace
    from entity_gym.tensors import DenseBatch


class DeviceGames:
    """Like `HostGames`, but only `report` waits for the device.

    All that lasts from one step to the next is changed in place, as a CUDA graph needs.
    """

    def __init__(self, env: DeviceEnv, obs_space: ObsSpace) -> None:
        self._env, self._reader = env, DenseReader(env, obs_space)

    def reset(self, seed: int | None) -> None:
        if seed is not None:
            self._env.reseed(seed)
        self._batch = batch = self._env.reset()
        self._return = torch.zeros_like(batch.reward, dtype=torch.float64)
        self._length = torch.zeros_like(self._return)
        self._waiting = torch.zeros_like(batch.done)
        self._has_acted = batch.done.new_zeros(len(batch.features) + 1)
        self._names = [key_of("env", name) for name in batch.metrics]
        self._names += ["mean_return", "mean_length"]
        #: For each name, the count and the sum of its values.
        self._totals = self._return.new_zeros(len(self._names), 2)
        self._errors, found = zip(*self._faults(batch, ~self._waiting), strict=True)
        self._found = torch.stack(found)

    def observe(self) -> tuple[Frames, Tensor]:
        frames = self._reader.read(self._batch)
        types = torch.arange(len(self._has_acted) - 1, device=self._env.device)
        acted = frames.viewers.masked(frames.viewers.values[:, :1] == types)
        self._has_acted[:-1] |= acted.any(0)
        return frames, (self._length == 0) & ~self._waiting

    def step(self, actions: dict[str, Tensor]) -> Step:
        size, players = len(self._env), self._env.num_players
        with self._blaming_observations():
            batch = self._env.act(
                {name: torch.unflatten(each, 0, (size, -1)) for name, each in actions.items()}
            )
        assert batch.final is not None
        reward, done = batch.reward.clone(), batch.done.clone()
        played = ~(self._waiting & done)
        ended = done & played
        cut_off = ended & batch.truncated
        final = self._reader.read(batch.final, self._has_acted)
        self._note_faults(batch.final, cut_off)

        self._return += reward * played
        self._length += played
        episodes = [
            torch.stack([ended, each * ended]).sum(1) for each in (self._return, self._length)
        ]
        self._totals += torch.stack([*(each[:2] for each in batch.metrics.values()), *episodes])
        self._return.masked_fill_(done, 0)
        self._length.masked_fill_(done, 0)
        over = done.view(-1, players).all(1, keepdim=True).expand(-1, players).flatten()
        self._waiting.copy_(done & ~over)
        if not self._env.autoreset:
            with self._blaming_observations():
                self._env.reset_where(over)
        self._note_faults(batch, torch.ones_like(done))
        self._found[0] |= ~reward.isfinite().all()
        return Step(reward, played, ended, cut_off, final, torch.arange(size, device=done.device))

    def report(self) -> dict[str, float]:
        with self._blaming_observations():
            self._env.check()
        for error, found in zip(self._errors, self._found.tolist(), strict=True):
            if found:
                raise error
        totals = dict(zip(self._names, self._totals.tolist(), strict=True))
        self._totals.zero_()
        means = {name: total / count for name, (count, total) in totals.items() if count}
        return {"episodes": int(totals["mean_return"][0])} | means

    @contextmanager
    def _blaming_observations(self) -> Iterator[None]:
        """A bad observation gives a bad action, which the games notice before the next report."""
        try:
            yield
        except InvalidAction:
            # Not the rewards, which the games make NaN after any error.
            for error, found in zip(self._errors[1:], self._found[1:].tolist(), strict=True):
                if found:
                    raise error from None
            raise

    def _note_faults(self, batch: DenseBatch, slots: Tensor) -> None:
        found = torch.stack([found for _, found in self._faults(batch, slots)])
        self._found[: len(found)] |= found

    def _faults(self, batch: DenseBatch, slots: Tensor) -> list[tuple[Exception, Tensor]]:
        """What can be wrong with some slots, and whether it is. The rewards come first."""
        values = {"a reward": batch.reward[:, None]}
        features = batch.features | {GLOBAL_ENTITY: batch.global_features}
        values |= {f'a feature of "{name}"': each for name, each in features.items()}
        values |= {f'the grid "{n}"': g for n, g in batch.grids.items() if g.is_floating_point()}
        faults: list[tuple[Exception, Tensor]] = [
            (InvalidObservation(f"{what} is NaN or infinite; it must be finite"), ~each.isfinite())
            for what, each in values.items()
        ]
        # Nobody acts on a last observation.
        for name, mask in batch.masks.items() if batch.final is not None else ():
            faults.append((no_legal_choice(name), ~mask.any(2)))
        return [(error, (flags.flatten(1).any(1) & slots).any()) for error, flags in faults]
