"""A named check, which can run whatever became of the others."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from entity_gym.errors import InvalidArgument

CHECK_NAMES = (
    "batches",
    "independence",
    "spaces",
    "observations",
    "render",
    "determinism",
    "filters",
)


class Check(NamedTuple):
    name: str
    #: Returns what it found to be right, or None if there was nothing to check.
    run: Callable[[], str | None]


class CannotCheck(Exception):
    """The message says why not."""


def require_check_names(names: Collection[str]) -> None:
    if isinstance(names, str) or not set(names) <= set(CHECK_NAMES):
        raise InvalidArgument(f"skip must list some of {list(CHECK_NAMES)}, got {names!r}")
