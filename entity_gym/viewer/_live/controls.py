"""What a key can do, and the keys that each control has until a person changes them.

A key is named by its `KeyboardEvent.code`, which is its place on the keyboard.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from entity_gym.env import ActionSpace
from entity_gym.env._internal import CATEGORICAL_SPACES, CONTINUOUS_SPACES
from entity_gym.viewer._live.labels import resting_choice, words_of

_ARROWS = {"up": "ArrowUp", "down": "ArrowDown", "left": "ArrowLeft", "right": "ArrowRight"}
_WASD = {"up": "KeyW", "down": "KeyS", "left": "KeyA", "right": "KeyD"} | {
    "northwest": "KeyQ",
    "northeast": "KeyE",
    "southwest": "KeyZ",
    "southeast": "KeyC",
}
_IJKL = {"up": "KeyI", "down": "KeyK", "left": "KeyJ", "right": "KeyL"}
_SPARE_KEYS = [
    *(f"Digit{digit}" for digit in "1234567890"),
    *(f"Key{letter}" for letter in "QERTYUOPFGHZXCVBNMWASDIJKL"),
]
_DIRECTIONS = {word: word for word in _WASD} | {
    "north": "up",
    "forward": "up",
    "south": "down",
    "back": "down",
    "backward": "down",
    "west": "left",
    "east": "right",
}
_COMPASS = {"n": "up", "s": "down", "w": "left", "e": "right"} | {
    "nw": "northwest",
    "ne": "northeast",
    "sw": "southwest",
    "se": "southeast",
}
#: The directions of the low and the high end of a dimension. An angle grows to the left.
_AXES = {
    **dict.fromkeys(("x", "dx", "vx", "horizontal", "steer", "steering"), ("left", "right")),
    **dict.fromkeys(("y", "dy", "vy", "vertical", "forward", "throttle"), ("down", "up")),
    **dict.fromkeys(("aim", "turn", "rotate", "angle", "torque"), ("right", "left")),
}
_TRIGGERS = {"fire", "shoot", "jump", "attack"}


@dataclass
class Control:
    """A choice of a categorical action, or one end of a dimension of a continuous action."""

    action: str
    #: The choice, or the dimension.
    index: int
    #: -1 for the low end, 1 for the high end, and 0 for a choice.
    sign: int = 0
    keys: list[str] = field(default_factory=list)


#: Controls that belong on one pad of direction keys, each with its direction.
_Group = list[tuple[Control, str]]


def controls_of(action_space: Mapping[str, ActionSpace]) -> list[Control]:
    """No two share a key. Some have none, if the keyboard is too small."""
    controls: list[Control] = []
    groups: list[_Group] = []
    wishes: list[tuple[Control, str]] = []
    resting: list[tuple[Control, str]] = []
    for name, space in action_space.items():
        if isinstance(space, CATEGORICAL_SPACES):
            own = [Control(name, index) for index in range(len(space))]
            own_groups = _groups_of_choices(own, space.index_to_label)
            if own_groups and (index := resting_choice(space.index_to_label)) is not None:
                resting.append((own[index], "Space"))
            groups += own_groups
            wishes += _wishes_of_choices(own, space.index_to_label)
            controls += own
        elif isinstance(space, CONTINUOUS_SPACES):
            for index, label in enumerate(space.labels):
                ends, words = [Control(name, index, -1), Control(name, index, 1)], words_of(label)
                if axis := next((_AXES[word] for word in words if word in _AXES), None):
                    groups.append(list(zip(ends, axis, strict=True)))
                elif _TRIGGERS.intersection(words):
                    wishes.append((ends[1], "Space"))
                controls += ends
    _give_keys(controls, groups, wishes + resting)
    return controls


def _groups_of_choices(controls: list[Control], labels: list[str]) -> list[_Group]:
    """Labels that differ only in their direction, like "step left" and "step up", are a group."""
    words = [words_of(label) for label in labels]
    # A lone "E" is more likely the fifth of several letters.
    is_compass = all([letter] in words for letter in "nsew")
    directions = _DIRECTIONS | _COMPASS if is_compass else _DIRECTIONS
    groups: dict[tuple[str, ...], _Group] = {}
    for control, own in zip(controls, words, strict=True):
        named = [directions[word] for word in own if word in directions]
        if len(named) == 1:
            rest = tuple(word for word in own if word not in directions)
            groups.setdefault(rest, []).append((control, named[0]))
    return list(groups.values())


def _wishes_of_choices(controls: list[Control], labels: list[str]) -> list[tuple[Control, str]]:
    wishes, resting = [], resting_choice(labels)
    for control, label in zip(controls, labels, strict=True):
        if f"Digit{label}" in _SPARE_KEYS:
            wishes.append((control, f"Digit{label}"))
        elif control.index != resting and _TRIGGERS.intersection(words_of(label)):
            wishes.append((control, "Space"))
    return wishes


def _give_keys(
    controls: list[Control], groups: list[_Group], wishes: list[tuple[Control, str]]
) -> None:
    taken: set[str] = set()

    def give(control: Control, key: str | None) -> None:
        if key is not None and key not in taken:
            control.keys.append(key)
            taken.add(key)

    def has_room(pad: dict[str, str], group: _Group) -> bool:
        return taken.isdisjoint(pad.get(direction) for _, direction in group)

    for group in groups:
        pad = next((pad for pad in (_ARROWS, _WASD, _IJKL) if has_room(pad, group)), {})
        for control, direction in group:
            give(control, pad.get(direction))
    if taken.isdisjoint(_WASD.values()):  # Then they double the arrows, and add the diagonals.
        for control, direction in (each for group in groups for each in group):
            give(control, _WASD[direction])
    for control, key in wishes:
        if not control.keys:
            give(control, key)
    for control in controls:
        if not control.keys:
            give(control, next((key for key in _SPARE_KEYS if key not in taken), None))
