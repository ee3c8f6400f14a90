"""The controls that act on the next step of a real-time game."""

from typing import NamedTuple


class Press(NamedTuple):
    #: A position in the list of controls.
    control: int
    #: It steers all actors of its action, and not only the selected one.
    for_all: bool


class HeldKeys:
    """A control acts while it is held. A tap between two steps acts once."""

    def __init__(self) -> None:
        self._held: dict[int, Press] = {}
        self._since_last_step: dict[int, Press] = {}

    def press(self, press: Press) -> None:
        for presses in (self._held, self._since_last_step):
            presses.pop(press.control, None)
            presses[press.control] = press

    def release(self, control: int) -> None:
        self._held.pop(control, None)

    def acting(self) -> list[Press]:
        """The latest comes last."""
        older = [each for each in self._held.values() if each.control not in self._since_last_step]
        return [*older, *self._since_last_step.values()]

    def step_taken(self) -> None:
        self._since_last_step.clear()
