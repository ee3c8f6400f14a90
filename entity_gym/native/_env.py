"""The vectorizer over a native library."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

from numpy.typing import ArrayLike

from entity_gym._util import at_least
from entity_gym.env import ObsSpace, VecActions, VecObs
from entity_gym.env._internal import CallOrder, Vectorizer, requests_of
from entity_gym.errors import InvalidArgument
from entity_gym.native._arguments import game_index, games_and_first_id, seed_or_random
from entity_gym.native._backend import NativeBackend
from entity_gym.native._compiler import compile_library
from entity_gym.native._library import Handle
from entity_gym.native._saved_state import seal, unseal_each


class NativeEnv(Vectorizer[NativeBackend]):
    """Runs the games of a library that was built with ``entity_gym.h``.

    :param library: The path of a shared library, or of a ``.c`` file to compile on first use.
    :param num_envs: How many games. A multi-agent game takes one slot per player.
    :param seed: As for ``EnvList``, like ``autoreset``, ``strict`` and ``first_id``.
    :param threads: How many threads step the games, counting the caller's.
    :param config: The game's keys: numbers, flags, text, or bytes and arrays as read-only data.
    """

    def __init__(
        self,
        library: str | os.PathLike[str],
        num_envs: int,
        *,
        seed: int | None = None,
        autoreset: bool = True,
        strict: bool = False,
        first_id: int = 0,
        threads: int = 1,
        **config: Any,
    ) -> None:
        if not isinstance(library, str | os.PathLike):
            raise InvalidArgument(f"library must be a path, got {library!r}")
        num_envs, first_id = games_and_first_id(num_envs, first_id)
        threads = min(at_least(1, "threads", threads), 2**31)
        seed = seed_or_random(seed)
        path = Path(library).absolute()
        if path.suffix == ".c":
            path = compile_library(path)
        order = CallOrder(type(self).__name__)
        handle = Handle(path, config, first_id, threads)
        try:
            backend = NativeBackend(handle, config, num_envs, first_id, seed, order)
            super().__init__(backend, autoreset, strict, order)
        except BaseException:
            handle.close()
            raise

    def act(self, actions: VecActions, obs_space: ObsSpace | None = None) -> VecObs:
        control = self._entity_gym
        control.require_ready("act")
        # The library checks actions many times faster than Python, so it gets the first try.
        if not control.strict and (obs_space is None or control.is_in_force(obs_space)):
            batch = control.backend.try_step(actions, self.autoreset)
            if batch is not None:
                return batch
        # Nothing has stepped. The usual path names what is wrong, or converts the actions.
        control.requests = requests_of(control.backend.last_masks(), control.strict)
        return super().act(actions, obs_space)

    def send(self, actions: VecActions, env_ids: ArrayLike | None = None) -> None:
        control = self._entity_gym
        control.require_ready("send")
        control.requests = requests_of(control.backend.last_masks(), control.strict)
        super().send(actions, env_ids)

    def get_state(self, game: int) -> bytes:
        """All that one game's future depends on, including its random stream.

        :param game: Its index among these games, from 0.
        """
        backend = self._entity_gym.backend
        self._entity_gym.require_ready("get_state")
        return seal(backend.save(game_index(backend.num_games, game)), backend.description.digest)

    def set_state(self, states: Mapping[int, bytes]) -> VecObs:
        """Put some games in states from :meth:`get_state`, and return the whole batch with rewards
        of 0. A state may come from any game with the same configuration.

        :param states: The state for each game that is to change, by the game's index.
        """
        backend = self._entity_gym.backend
        self._entity_gym.require_ready("set_state")
        opened = unseal_each(states, backend.num_games, backend.description.digest)
        return self._entity_gym.run(backend.load, opened)

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            f"{type(self).__name__} cannot be pickled or copied; build another, and move the games "
            "with get_state and set_state"
        )
