"""What the words in the labels of an action suggest."""

import re
from collections.abc import Sequence

# Best first: a game with "stop" and "forward" rests on "stop".
_RESTING_WORDS = (
    *("none", "nothing", "noop", "idle", "stay", "hold", "wait", "pass", "stop"),
    *("no", "off", "false", "straight", "forward"),
)


def words_of(label: str) -> list[str]:
    """In lower case: `thrust_x`, `thrustX` and `Thrust x` have the same words."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label).casefold()
    return re.findall(r"[^\W_]+", re.sub(r"\bno[ _-]op\b", "noop", spaced))


def resting_choice(labels: Sequence[str]) -> int | None:
    """The choice whose label says that it does nothing, if there is one."""
    words = [words_of(label) for label in labels]
    found = (index for word in _RESTING_WORDS for index, own in enumerate(words) if word in own)
    return next(found, None)
