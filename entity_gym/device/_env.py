"""`DeviceEnv`: the order of calls, the checks of arguments, and when errors are raised."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from entity_gym._util import at_least
from entity_gym.adapters.padding import MaxEntities
from entity_gym.device._actions import ActionForms
from entity_gym.device._build import kernel_file
from entity_gym.device._game import Game
from entity_gym.device._games import Games
from entity_gym.device._host import HostView
from entity_gym.device._layout import KernelLayout
from entity_gym.device._processors import parse_device, processor_for
from entity_gym.env import ActionName, ActionSpace, EntityName, ObsSpace, VecEnv
from entity_gym.env._internal import CLOSED, INTERRUPTED, CallOrder, checked_seed, chosen_slots
from entity_gym.errors import InvalidArgument, NativeError
from entity_gym.native._internal import (
    game_index,
    games_and_first_id,
    header_seed,
    seal,
    seed_or_random,
    unseal_each,
)
from entity_gym.registry._internal import Recipe, recipe_for
from entity_gym.tensors import DenseBatch, DenseLayout
from entity_gym.tensors._internal import check_before_reading


class DeviceEnv:
    """Runs a C game on a GPU, with one thread per game. ``with`` closes it.

    Every call that gives a batch returns **the same tensors**, which the next such call overwrites.
    Clone what you want to keep, and do not write to them.

    :meth:`act`, :meth:`reset`, :meth:`random_actions`, and :meth:`reset_where` with a tensor only
    queue work on torch's current stream, and can be captured in a CUDA graph. So an error on the
    GPU is raised by the first call after the GPU has got to it; :meth:`check` waits for that, and
    so do ``batch.to("cpu")`` and ``layout.to_vec_obs(batch)``. Until then no game moves, and each
    further step gives rewards of NaN.

    :param name: A name or a ``.c`` file, as for ``make_vec(name, backend="c")``.
    :param num_envs: How many games. A multi-agent game takes one slot per player.
    :param device: ``"cuda"`` or one GPU, such as ``"cuda:1"``. ``"cpu"`` runs the same kernel in
        a loop.
    :param seed: It gives the same games as on the C backend.
    :param max_entities: The places of every type, or of some by name. The default is what
        the game declares with ``eg_max_entities``.
    :param actor_types: By action, the types whose places it has rows for. The default is what the
        game declares with ``eg_actor_type``, or else all types.
    :param autoreset: As for ``EnvList``, like ``strict`` and ``first_id``.
    :param kwargs: The game's own arguments.
    """

    def __init__(
        self,
        name: str | os.PathLike[str] | Recipe,
        num_envs: int,
        *,
        device: torch.device | str = "cuda",
        seed: int | None = None,
        max_entities: MaxEntities | None = None,
        actor_types: Mapping[ActionName, Sequence[EntityName]] | None = None,
        autoreset: bool = True,
        strict: bool = False,
        first_id: int = 0,
        **kwargs: Any,
    ) -> None:
        num_envs, self._first_id = games_and_first_id(num_envs, first_id)
        seed, processor = header_seed(seed_or_random(seed)), processor_for(device)
        self._game = game = self._find_game(name, kwargs)
        layout = KernelLayout(game, max_entities, actor_types)
        #: The device of every tensor that it takes or gives.
        self.device: torch.device = processor.device
        #: The adjacent slots that each game takes.
        self.num_players: int = game.description.players
        #: Whether a game whose episode ends starts the next one in the same step.
        self.autoreset = autoreset
        #: The places of each type.
        self.max_entities: dict[EntityName, int] = dict(layout.max_entities)
        #: Converts its batches to ``VecObs`` and back.
        self.layout: DenseLayout = layout.dense
        self._strict = strict
        self._spaces = deepcopy((game.description.obs_space, game.description.action_space))
        self._games = Games(game, layout, processor, num_envs, self._first_id, seed)
        self._actions = ActionForms(self._games)
        self._order = CallOrder("DeviceEnv")
        #: Counts the batches, so that a host view can tell whether it has seen the last one.
        self._batches = 0
        check_before_reading(self._games.memory.batch, self._finish_work)
        self.check()

    def obs_space(self) -> ObsSpace:
        """The games' observation space."""
        return self._spaces[0]

    def action_space(self) -> dict[ActionName, ActionSpace]:
        """The games' actions, by name."""
        return self._spaces[1]

    def __len__(self) -> int:
        """The number of slots."""
        return self._games.memory.slots

    def reset(self) -> DenseBatch:
        """Start a new episode in every slot."""
        self._require_open("reset")
        self._games.reset(self._flags(True))
        return self._new_batch()

    def act(self, actions: Mapping[ActionName, Tensor]) -> DenseBatch:
        """Step every game. If any action is bad, no game steps.

        :param actions: By action, integers of shape slots x rows or, if it is continuous, numbers
            of shape slots x rows x dimensions. With one row, that axis is optional. The value of a
            select-entity action is the place of an entity. Rows with no actor are ignored, and an
            action with no actors anywhere may be left out.
        """
        self._require_ready("act")
        self._games.step(self._actions.checked(actions), bool(self.autoreset), bool(self._strict))
        return self._new_batch()

    def random_actions(self) -> dict[ActionName, Tensor]:
        """Legal actions for the last batch, drawn uniformly, in new tensors. They follow the seed.

        A continuous dimension with an infinite bound is drawn from a bell curve instead.
        """
        self._require_ready("draw random actions")
        actions = self._actions.empty()
        self._games.draw_actions(list(actions.values()))
        self._raise_failure()
        return actions

    def reset_where(self, indices_or_mask: Tensor | ArrayLike) -> DenseBatch:
        """Start a new episode in some games, and return the whole batch with rewards of 0.

        :param indices_or_mask: All the slots of those games. A bool tensor on the device, such as
            ``batch.done``, is read there. Anything else goes through the host.
        """
        self._require_ready("reset_where")
        given = indices_or_mask
        if isinstance(given, Tensor) and (given.dtype, given.device) == (torch.bool, self.device):
            if given.shape != (len(self),):
                raise InvalidArgument(
                    f"a mask needs shape ({len(self)},), got {tuple(given.shape)}"
                )
            # A copy, since the kernel may overwrite the original while it reads.
            chosen = given.clone(memory_format=torch.contiguous_format)
        else:
            given = given.numpy(force=True) if isinstance(given, Tensor) else given
            chosen = self._flags(False)
            chosen[torch.from_numpy(chosen_slots(given, len(self), self.num_players))] = True
        self._games.reset(chosen)
        return self._new_batch()

    def reseed(self, seed: int) -> None:
        """Seed each game anew at its next :meth:`reset` or :meth:`reset_where`."""
        self._require_open("reseed")
        self._games.reseed(header_seed(checked_seed(seed)))

    def check(self) -> None:
        """Wait for the device, and raise the first error that a game or an action has caused."""
        self._require_open("check")
        self._finish_work()

    def render(self, size: int = 256) -> NDArray[np.uint8]:
        """An image of each slot's game, on the host: slots x size x size x RGB."""
        self._require_open("render")
        self.check()
        images = self._games.render(at_least(1, "size", size))
        self._check_errand()
        return images.numpy(force=True).repeat(self.num_players, axis=0)

    def get_state(self, game: int) -> bytes:
        """All that one game's future depends on. The C backend loads it too.

        :param game: Its index among these games, from 0.
        """
        self.check()
        self._require_ready("get_state")
        contents = self._games.save(game_index(self._games.memory.games, game))
        self._check_errand()
        return seal(contents, self._game.description.digest)

    def set_state(self, states: Mapping[int, bytes]) -> DenseBatch:
        """Put some games in states from :meth:`get_state` or from the C backend, and return the
        whole batch with rewards of 0.

        :param states: The state for each game that is to change, by the game's index.
        """
        self.check()
        self._require_ready("set_state")
        opened = unseal_each(states, self._games.memory.games, self._game.description.digest)
        for game, contents in opened.items():
            self._games.load(game, contents)
        self._games.reset(self._flags(False))
        self.check()
        return self._new_batch()

    def on_host(self) -> VecEnv:
        """These games as an ordinary ``VecEnv``, which copies each batch to the host and raises
        each error at once. It also has ``get_state`` and ``set_state``. Closing it closes them."""
        self._require_open("be wrapped")
        return HostView(self)

    def close(self) -> None:
        """Wait for the device, and close the games. An error that is still to come is raised."""
        if self._order.blocked == CLOSED:
            return
        try:
            self.check()
        finally:
            self._order.blocked = CLOSED
            self._games.close()
            self._finish_work()

    def __enter__(self) -> DeviceEnv:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "DeviceEnv cannot be pickled or copied; build another, and move the games with "
            "get_state and set_state"
        )

    @staticmethod
    def _find_game(name: str | os.PathLike[str] | Recipe, kwargs: dict[str, Any]) -> Game:
        if isinstance(name, Recipe):  # From `make_vec`, whose workers may not know the name.
            return Game.of(name)
        return Game.of(
            recipe_for(os.fspath(name) if isinstance(name, os.PathLike) else name, "c", kwargs)
        )

    def _resize(self, num_envs: int) -> DenseBatch:
        """For the host view alone: tensors that were handed out or captured go stale."""
        had = len(self)
        self._games.resize(num_envs)
        return self.reset_where(np.arange(had, len(self)))

    def _flags(self, value: bool) -> Tensor:
        return torch.full((len(self),), value, dtype=torch.bool, device=self.device)

    def _new_batch(self) -> DenseBatch:
        self._raise_failure()
        self._order.blocked = None
        self._batches += 1
        return self._games.memory.batch

    def _require_open(self, method: str) -> None:
        self._order.require_open(method)
        self._raise_failure()

    def _require_ready(self, method: str) -> None:
        self._require_open(method)
        if self._order.blocked:
            raise self._order.refusal(method)

    def _finish_work(self) -> None:
        self._games.processor.wait()
        self._raise_failure()

    def _check_errand(self) -> None:
        """After a kernel that only reads the games, so that its failure calls for no reset."""
        blocked = self._order.blocked
        try:
            self.check()
        finally:
            self._order.blocked = blocked

    def _raise_failure(self) -> None:
        if (failure := self._games.take_failure()) is not None:
            if not failure.left_games_intact:
                self._order.blocked = CLOSED if self._order.blocked == CLOSED else INTERRUPTED
            raise failure.exception(self._game.name, self._first_id, self.num_players)


def build_kernel(
    name: str | os.PathLike[str],
    *,
    device: torch.device | str = "cuda",
    max_entities: MaxEntities | None = None,
    actor_types: Mapping[ActionName, Sequence[EntityName]] | None = None,
    **kwargs: Any,
) -> Path:
    """Put all that a :class:`DeviceEnv` with these arguments needs into the cache, and return the
    kernel's path. This needs no GPU, and a machine with a copy of the cache needs no compiler."""
    device_type, game = parse_device(device).type, DeviceEnv._find_game(name, kwargs)
    layout = KernelLayout(game, max_entities, actor_types)
    kernel = kernel_file(game, layout, "play", device_type)
    with suppress(NativeError):  # Only a call of `render` has to fail.
        kernel_file(game, layout, "render", device_type)
    return kernel
