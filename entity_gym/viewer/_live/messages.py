"""What the page may send: a JSON object with a `type`, and exactly the fields of that type."""

import json
from enum import Enum, auto
from typing import Any


class Tab(Enum):
    """The server puts these between the messages."""

    OPENED = auto()
    CLOSED = auto()


class Refused(Exception):
    """Why a message has no effect. The page shows the reason."""


#: `turn` is the number of the step that the page showed, and `entity` and `actor` are entity
#: indices on that step. `control` is a position in the list of controls.
_FIELDS: dict[str, dict[str, tuple[type, ...]]] = {
    "click": {"turn": (int,), "entity": (int,)},
    "choose": {"turn": (int,), "action": (str,), "actor": (int,), "choice": (int, list)},
    "press": {"control": (int,), "for_all": (bool,)},
    "release": {"control": (int,)},
    "follow_adviser": {"on": (bool,)},
    "next_actor": {"backwards": (bool,)},
    "step": {},
    "pause": {"on": (bool,)},
    "real_time": {"on": (bool,)},
    "rate": {"rate": (int,)},
    "picture": {"on": (bool,)},
    "new_episode": {},
    "quit": {},
}


def parse_message(text: str | bytes) -> tuple[str, dict[str, Any]]:
    """The type of a message, and its other fields."""
    try:
        fields = json.loads(text)
    except (ValueError, RecursionError):
        raise Refused("The message is not JSON.") from None
    kind = fields.pop("type", None) if isinstance(fields, dict) else None
    if not isinstance(kind, str) or kind not in _FIELDS:
        raise Refused(f"A message needs one of the types {', '.join(_FIELDS)}.")
    expected = _FIELDS[kind]
    if fields.keys() != expected.keys():
        raise Refused(f'The message "{kind}" takes the fields {list(expected)}.')
    for name, types in expected.items():
        if type(fields[name]) not in types:
            raise Refused(f'The field "{name}" of the message "{kind}" has the wrong type.')
    return kind, fields
