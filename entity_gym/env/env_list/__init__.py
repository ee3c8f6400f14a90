"""Python environments, stepped one after another in this process."""

from collections.abc import Callable
from copy import copy, deepcopy
from functools import cached_property
from typing import TYPE_CHECKING

from entity_gym._util import at_least
from entity_gym.env._convert import action_index_to_actions
from entity_gym.env._seeding import checked_seed
from entity_gym.env._vectorizer import Controller, LocalBackend, Vectorizer, require_old_state
from entity_gym.env.env_list._games import PythonGames
from entity_gym.env.env_list._games import call_pickled as _call_pickled  # noqa: F401 (old pickles)
from entity_gym.env.env_list._old_pickles import upgrade
from entity_gym.env.env_list._raw_games import RawGames, raw_kind
from entity_gym.env.environment import Environment, Observation
from entity_gym.env.vec_env import VecEnv, VecObs, batch_obs
from entity_gym.errors import InvalidArgument

__all__ = ["EnvList", "VecEnv", "VecObs", "action_index_to_actions", "batch_obs"]


class EnvList(Vectorizer[LocalBackend[PythonGames]]):
    """Steps a list of environments in this process.

    :param create_env: Builds one environment.
    :param num_envs: How many to build. A multi-agent game takes one slot per player.
    :param seed: Each environment's random stream then depends only on this and its id.
    :param autoreset: Start the next episode in the step that ends one. If false, a finished slot
        stays ``done`` and keeps its last entities, with no actors, until ``reset_where``.
    :param strict: Refuse masked choices instead of passing them on.
    :param first_id: The id of the first environment, for a list that is one shard of many.
    """

    # Batching reads each observation many times, which is fastest while all fit the cache.
    _block_size = 256

    def __init__(
        self,
        create_env: Callable[[], Environment],
        num_envs: int,
        seed: int | None = None,
        autoreset: bool = True,
        strict: bool = False,
        first_id: int = 0,
    ) -> None:
        if not callable(create_env):
            raise InvalidArgument(f"create_env must build an environment, got {create_env!r}")
        arguments = (
            create_env,
            at_least(1, "num_envs", num_envs),
            None if seed is None else checked_seed(seed),
            at_least(0, "first_id", first_id),
            self._block_size,
        )
        games = PythonGames(*arguments)
        if raw_kind(games.envs[0]) is not None:
            games = RawGames(*arguments, games.envs)
        super().__init__(LocalBackend(games), autoreset, strict)
        #: The environments, in the order of their slots.
        self.envs: list[Environment] = games.envs

    @property
    def last_obs(self) -> list[Observation]:
        """The observation behind each slot of the last batch, filtered as the batch was.

        After an automatic reset it carries the last step's reward, ``done`` and metrics. If you
        reset one of ``envs`` yourself, put its observation here: the next actions answer it.
        """
        return self._entity_gym.backend.games.last_obs().current

    @last_obs.setter
    def last_obs(self, observations: list[Observation]) -> None:
        self._entity_gym.backend.games.last_obs().current = observations

    @cached_property
    def _entity_gym(self) -> Controller[LocalBackend[PythonGames]]:  # type: ignore[override]
        require_old_state(self)
        return upgrade(vars(self), self._block_size)

    def __copy__(self) -> "EnvList":
        twin, control = object.__new__(type(self)), self._entity_gym
        games = copy(control.backend.games)
        games.slots = deepcopy(games.slots)
        backend = LocalBackend(games)
        vars(twin).update(vars(self), _entity_gym=control.copy_for(backend))
        return twin

    if not TYPE_CHECKING:  # Or type checkers would accept any attribute.

        def __setattr__(self, name, value):
            super().__setattr__(name, value)
            if name == "envs" and "_entity_gym" in vars(self):
                self._entity_gym.backend.games.envs = value
