"""Find on the current step what a person pointed at on the step that the page showed."""

from collections import deque

from entity_gym.viewer._live.messages import Refused
from entity_gym.viewer._live.turn import Turn

# In real time, a click arrives some steps after the one that the page showed.
_REMEMBERED_TURNS = 64


class RecentTurns:
    def __init__(self) -> None:
        self._turns: deque[Turn] = deque(maxlen=_REMEMBERED_TURNS)
        #: Of the current turn. It counts through all episodes.
        self.number = 0

    @property
    def current(self) -> Turn | None:
        return self._turns[-1] if self._turns else None

    def add(self, turn: Turn) -> None:
        self._turns.append(turn)
        self.number += 1

    def clear(self) -> None:
        self._turns.clear()

    def entity_now(self, number: int, entity: int, may_be_late: bool) -> int:
        """The current index of the entity that had the index `entity` on the turn `number`."""
        age = self.number - number
        if age not in range(len(self._turns)) or (age and not may_be_late):
            raise Refused("That was meant for another step.")
        ids = self._turns[-1 - age].ids
        if entity not in range(len(ids)):
            raise Refused(f"There is no entity {entity}.")
        index = self._turns[-1].index_of(ids[entity])
        if index is None:
            raise Refused("That entity is gone.")
        return index
