"""`EnvList.last_obs`, which is built only when somebody asks for it."""

from operator import attrgetter
from typing import NamedTuple

from entity_gym.env._observation import Observation, replaced
from entity_gym.errors import InvalidArgument

_REWARD, _TRUNCATED = attrgetter("reward"), attrgetter("truncated")


class Endings(NamedTuple):
    """The results of episodes that a step ended. They are copies, since a game may reuse its
    observation in `reset`."""

    slots: list[int]
    rewards: list[float]
    truncated: list[bool]
    metrics: list[dict[str, float] | None]


def endings_of(slots: list[int], last: list[Observation]) -> Endings:
    return Endings(
        slots,
        list(map(_REWARD, last)),
        list(map(_TRUNCATED, last)),
        [dict(obs.metrics) if obs.metrics else None for obs in last],
    )


class LastObs:
    """A list for the caller, who may replace some of its observations."""

    def __init__(self, observations: list[Observation], endings: list[Endings]) -> None:
        for each in endings:
            for slot, reward, truncated, metrics in zip(*each):
                results = {"reward": reward, "truncated": truncated, "metrics": metrics or {}}
                observations[slot] = replaced(observations[slot], done=True, **results)
        self.current, self.original = observations, observations.copy()

    def replacements(self) -> dict[int, Observation]:
        """By slot, the observations that the caller has put in."""
        if len(self.current) != len(self.original):
            raise InvalidArgument(
                f"last_obs needs {len(self.original)} observations, got {len(self.current)}"
            )
        pairs = enumerate(zip(self.current, self.original))
        return {slot: now for slot, (now, before) in pairs if now is not before}
