"""What the reset rule needs from games that run in this process."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from entity_gym.env._observation import Filter
from entity_gym.env._vec_obs import Observed, Outcome, resized, slot_ids, whole_games
from entity_gym.env._vectorizer.backend import Spaces
from entity_gym.ragged._internal import Array, Bools, Ints


class Slots:
    """The slots of some games, and which of them are finished. The reset rule sets the flags.

    A slot is finished from the end of its episode until its game restarts. It may wait that long
    for `reset_where`, or for the other players of its game.

    :param block_size: The most slots to step and batch at a time; None for no limit.
    """

    def __init__(self, first_id: int, games: int, players: int, block_size: int | None) -> None:
        self.first_id, self.players, self._block_size = first_id, players, block_size
        self.finished: Bools = np.zeros(0, np.bool_)
        #: For a finished slot, whether its episode was truncated.
        self.truncated: Bools = np.zeros(0, np.bool_)
        self.any_finished = False
        self.resize(games)

    def resize(self, games: int) -> None:
        self.games, self.ids = games, slot_ids(self.first_id, games, self.players)
        size = len(self.ids)
        self.finished = resized(self.finished, size)
        self.truncated = resized(self.truncated, size)
        count = min(games, -(-size // (self._block_size or size)))
        each, extra = divmod(games, count)
        edges = [(block * each + min(block, extra)) * self.players for block in range(count + 1)]
        #: Runs of whole games, of about equal size.
        self.blocks = list(map(range, edges, edges[1:]))

    def set_finished(self, slots: Ints | slice | list[int], finished: bool) -> None:
        self.finished[slots] = finished
        self.any_finished = bool(self.finished.any())

    def finished_games(self) -> Bools:
        """A flag per game: all its players are finished."""
        return whole_games(self.finished, self.players)[:: self.players]

    def games_of(self, slots: Ints) -> Ints:
        """The indices of the games whose slots these are. Each game must have all its slots."""
        return slots if self.players == 1 else slots[:: self.players] // self.players


class Games(Protocol):
    """Games that know nothing of the reset rule. The methods from `apply_edits` on are those of
    `Backend`."""

    spaces: Spaces
    slots: Slots

    def start(self, slots: Ints, reseed: bool) -> None:
        """Start new episodes. With `reseed`, a seed that is waiting takes effect first."""

    def step(self, block: range, values: dict[str, Array]) -> Outcome:
        """Step the games of a block, except those whose slots are all finished."""

    def outcome(self, slots: Ints) -> Outcome:
        """What the last `start` of these slots gave. After a `step`, only its metrics count."""

    def observe(self, block: range) -> Observed:
        """What a block shows now. The next `step` answers this."""

    def observe_final(self, slots: Ints, autoreset: bool) -> Observed:
        """What these slots show, whose episodes have just ended. Nobody will answer it."""

    def retire(self, slots: Ints) -> None:
        """These slots are now finished: they must keep their last entities, and have no actors."""

    def resize(self, num_games: int) -> None:
        """Add or close games at the end, and resize `slots`. Added games are not started."""

    def apply_edits(self, resetting: bool) -> bool: ...

    def set_filter(self, wanted: Filter, resetting: bool) -> None: ...

    def can_grow(self) -> bool:
        return True

    def reseed(self, seed: int) -> None: ...

    def render(self, options: Mapping[str, Any]) -> list[NDArray[np.uint8]]:
        """An image for each game."""

    def close(self) -> None: ...
