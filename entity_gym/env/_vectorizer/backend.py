"""What a vectorizer needs from whatever runs its games."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from entity_gym.env._observation import Filter, check_spaces
from entity_gym.env._spaces import ActionSpace, ObsSpace, plain_action_space, plain_obs_space
from entity_gym.env._vec_obs import Request, VecObs
from entity_gym.ragged._internal import Array, Ints


class Spaces(NamedTuple):
    obs: ObsSpace
    actions: dict[str, ActionSpace]


def private_spaces(obs_space: ObsSpace, action_space: Mapping[str, ActionSpace]) -> Spaces:
    """Checked copies. Callers edit the spaces that they hold, for example to make a filter."""
    check_spaces(obs_space, action_space)
    return Spaces(plain_obs_space(obs_space), plain_action_space(action_space))


class Backend(Protocol):
    """Runs games and returns their batches. Its vectorizer has checked all arguments, and calls
    the methods only in a valid order. Each batch has all slots, and belongs to the caller."""

    spaces: Spaces
    num_players: int
    #: The id of each slot.
    env_ids: Ints

    def apply_edits(self, resetting: bool) -> bool:
        """Check what the caller has done to the games since the last call, behind the back of the
        vectorizer. Return true if that has replaced observations."""
        return False

    def set_filter(self, wanted: Filter, resetting: bool) -> None:
        """Filter the batches from now on, or raise and change nothing. It precedes each reset."""

    def reset(self) -> VecObs:
        """Start a new episode in every game."""

    def step(
        self, values: dict[str, Array], requests: dict[str, Request], autoreset: bool
    ) -> VecObs:
        """Step every game. `values` has a row for each actor in `requests`."""

    def reset_where(self, slots: Ints) -> VecObs:
        """Start a new episode in the games of these slots, which may be none. All rewards are 0."""

    def resize(self, num_games: int) -> VecObs:
        """Add and start games at the end, or close some there. All rewards are 0."""

    def can_grow(self) -> bool:
        """False if the games seem not to have been written for `resize`."""
        return True

    def reseed(self, seed: int) -> None:
        """Seed each game anew at its next `reset` or `reset_where`."""

    def render(self, options: Mapping[str, Any]) -> NDArray[np.uint8]:
        """An image for each slot."""

    def close(self) -> None:
        """Release the games. It is called once."""
