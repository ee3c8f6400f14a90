"""When the next step of a running game is due."""

FASTEST_RATE = 1000
# After a longer stall the lost time is given up, since nobody could follow the rush of steps.
_MOST_SECONDS_BEHIND = 0.25


class Clock:
    """Ticks `rate` times a second. A late tick does not delay those after it."""

    def __init__(self, rate: int) -> None:
        self.rate = rate
        self._last_tick: float | None = None

    def seconds_left(self, now: float) -> float:
        """Until the next tick. This starts a clock that was stopped."""
        if self._last_tick is None:
            self._last_tick = now
        return max(0.0, self._last_tick + 1 / self.rate - now)

    def tick(self, now: float) -> None:
        assert self._last_tick is not None
        self._last_tick = max(self._last_tick + 1 / self.rate, now - _MOST_SECONDS_BEHIND)

    def stop(self) -> None:
        self._last_tick = None
