"""The slots of a multi-agent game's players."""

from collections.abc import Callable
from typing import Any, NamedTuple

from entity_gym.env._observation import Observation, one_per_player
from entity_gym.errors import InvalidObservation
from entity_gym.ragged._internal import Bools


class Seats(NamedTuple):
    """Spreads what a multi-agent game returns over the slots of its players."""

    observations: list[Observation]
    players: int
    out: Bools
    retire: Callable[[list[int]], None]

    def __setitem__(self, place: int, shown: Any) -> None:
        for player, obs in enumerate(one_per_player(shown, self.players)):
            slot = place * self.players + player
            self.observations[slot] = obs
            if self.out[slot]:
                if not obs.done:
                    raise InvalidObservation(f"player {player} was done, and now has done=False")
                self.retire([slot])
