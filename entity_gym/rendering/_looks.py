"""What each entity looks like. A look depends on the space and on the entity's own categories.

A type's first category picks its shape, and further ones add marks. A category of sides or colours
picks the colour instead. Types that share a category, such as friends and foes of the same kinds,
share its looks and differ in the rest.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import chain, count
from math import isfinite
from typing import NamedTuple

from entity_gym.env import Entity, ObsSpace
from entity_gym.env._internal import GLOBAL_ENTITY
from entity_gym.rendering._palette import (
    COLOURS,
    INK,
    NEUTRAL,
    SHAPES,
    Colour,
    Group,
    Key,
    colour_named,
    free_letter,
    index_into,
    nth_colour,
)
from entity_gym.rendering._places import placed_types, shown_types

_PICKS_A_COLOUR = re.compile(r"(colou?r|owner|team|side|player|faction)\d*", re.IGNORECASE)
_IS_SMALL = re.compile(r"projectile|bullet|shot$|missile", re.IGNORECASE)
# The types and labels whose colour people expect.
_FAMILIAR = {
    **dict.fromkeys(["enemy", "foe", "opponent", "rival", "them"], COLOURS["red"]),
    **dict.fromkeys(["unit", "own", "self", "me", "ally", "friend"], COLOURS["blue"]),
    "wall": COLOURS["grey"],
}


class Look(NamedTuple):
    shape: str
    colour: Colour
    marks: tuple[Colour, ...]
    #: Its size without an extent, where 1 is the usual one.
    size: float
    #: In a terminal: a letter, what the letter stands for, and a digit for the colour, if any.
    letter: str
    name: str
    digit: str


class _Category(NamedTuple):
    """Its keys are those of its labels, in order."""

    feature: str
    labels: list[str]
    keys: tuple[Key, ...]

    def key(self, features: Mapping[str, float]) -> Key | None:
        index = index_into(self.labels, features[self.feature])
        return None if index is None else self.keys[index]


class _TypeLook(NamedTuple):
    own: Key
    kind: _Category | None
    side: _Category | None
    marks: list[_Category]
    #: For each label of `kind`, or for the type alone.
    letters: list[str]
    #: It has a feature `color` that the space does not explain.
    numbered_colour: bool


class Looks:
    """The looks of all entities of one space, and their legend."""

    def __init__(self, space: ObsSpace) -> None:
        types, placed = shown_types(space), placed_types(space)
        self._uses = Counter(
            (feature, *labels)
            for entity in types.values()
            for feature, labels in (entity.categories or {}).items()
        )
        self._shared: dict[tuple[str, ...], _Category] = {}
        self._letters: set[str] = set()
        self._shapes = count()
        self._familiar = _familiar_colours(list(types))
        # A game that shows offsets measures them from the player.
        anchor = next((entity.anchor for entity in types.values() if entity.anchor), None)
        if anchor and _FAMILIAR["self"] not in self._familiar.values():
            self._familiar.setdefault(anchor, _FAMILIAR["self"])
        categories = [each for entity in types.values() for each in _sides_of(entity).values()]
        taken = {*self._familiar.values(), *chain(*map(_colours_of_sides, categories))}
        self._colours = (each for each in map(nth_colour, count()) if each not in taken)
        self._types = {name: self._plan(name, types[name], name in placed) for name in types}

    def of(self, name: str, features: Mapping[str, float]) -> Look:
        own, kind, side, marks, letters, numbered_colour = self._types[name]
        shape, colour, letter, label, digit = own.shape, own.colour, letters[0], own.label, ""
        dots: list[Colour] = []
        if kind is not None:
            index = index_into(kind.labels, features[kind.feature])
            if index is None:
                colour, letter, label = INK, "?", "unknown category"
                dots.append(INK)
            else:
                key, letter = kind.keys[index], letters[index]
                shape, label = key.shape, f"{label} {key.label}"
                colour = colour if key.colour == NEUTRAL else key.colour
                # When the shapes run out, a mark tells the rounds apart.
                dots += [nth_colour(index // len(SHAPES) - 1)] if index >= len(SHAPES) else []
        if side is not None:
            of_side = side.key(features)
            colour, digit = (INK, "?") if of_side is None else (of_side.colour, of_side.symbol)
        elif numbered_colour and isfinite(number := features["color"]):
            colour = nth_colour(int(number) % len(COLOURS))
            digit = str(int(number)) if number in range(10) else ""
        for category in marks:
            if features[category.feature] != 0:
                dots.append(getattr(category.key(features), "colour", INK))
        size = 0.6 if _IS_SMALL.search(name) else 1
        return Look(shape, colour, tuple(dots), size, letter, label, digit)

    def legend(self, name: str) -> Iterator[Group]:
        own, kind, side, marks, _, numbered_colour = self._types[name]
        if kind is None:
            colour = NEUTRAL if side or numbered_colour else own.colour
            yield Group("", (own._replace(colour=colour),))
        elif kind.keys[0].colour != NEUTRAL or side is not None:
            yield Group(f"{own.label} {kind.feature}", kind.keys)
        else:
            yield Group("", (own._replace(shape="swatch"),))
            yield Group(kind.feature, kind.keys)
        if side is not None:
            yield Group(side.feature, side.keys)
        yield from (Group(each.feature, each.keys[1:]) for each in marks if each.keys[1:])

    def _plan(self, name: str, entity: Entity, is_placed: bool) -> _TypeLook:
        categories = dict(entity.categories or {})
        fixed_shape = "tile" if not is_placed else "box" if entity.extent else None
        side = kind = None
        if feature := next(iter(_sides_of(entity)), None):
            labels = categories.pop(feature)
            looks = enumerate(zip(labels, _colours_of_sides(labels), strict=True))
            keys = tuple(Key(label, colour, symbol=str(index)) for index, (label, colour) in looks)
            side = _Category(feature, labels, keys)
        if categories and not (fixed_shape and side):
            feature = next(iter(categories))
            kind = self._kind(feature, categories.pop(feature), fixed_shape, side is not None)
        marks, colours = [], chain([NEUTRAL], map(nth_colour, count()))
        for feature, labels in categories.items():
            dots = [Key(label, next(colours), "mark") for label in labels[1:]]
            marks.append(_Category(feature, labels, (Key(labels[0], INK), *dots)))

        needs_colour = side is None and (kind is None or kind.keys[0].colour == NEUTRAL)
        colour = (self._familiar.get(name) or next(self._colours)) if needs_colour else NEUTRAL
        shape = fixed_shape or ("ring" if kind else self._next_shape())
        if name == GLOBAL_ENTITY:
            own, letters = Key("you" if is_placed else "Global features", colour, shape), ["@"]
        else:
            own = Key(name, colour, shape)
            wishes = map(_wishes_of_label, kind.labels) if kind else [_wishes_of_type(name)]
            letters = [free_letter(each, self._letters) if is_placed else "" for each in wishes]
        numbered_colour = "color" in entity.features and not entity.categories and is_placed
        return _TypeLook(own, kind, side, marks, letters, numbered_colour)

    def _kind(self, feature: str, labels: list[str], shape: str | None, sided: bool) -> _Category:
        """A category that picks the shape, and also the colour if nothing else needs that."""
        identity = feature, *labels
        if shape is None and (sided or self._uses[identity] > 1):
            if identity not in self._shared:
                keys = tuple(Key(label, NEUTRAL, self._next_shape()) for label in labels)
                self._shared[identity] = _Category(feature, labels, keys)
            return self._shared[identity]
        looks = [Key(label, next(self._colours), shape or self._next_shape()) for label in labels]
        return _Category(feature, labels, tuple(looks))

    def _next_shape(self) -> str:
        return SHAPES[next(self._shapes) % len(SHAPES)]


def _sides_of(entity: Entity) -> dict[str, list[str]]:
    """The categories that pick a colour, going by their names or their labels."""
    return {
        feature: labels
        for feature, labels in (entity.categories or {}).items()
        if _PICKS_A_COLOUR.fullmatch(feature) or len(_familiar_colours(labels)) == len(labels)
    }


def _familiar_colours(names: list[str]) -> dict[str, Colour]:
    """The colours that names ask for. Only the first to ask for one gets it."""
    colours: dict[str, Colour] = {}
    for name in names:
        wish = colour_named(name) or _FAMILIAR.get(name.lower())
        if wish is not None and wish not in colours.values():
            colours[name] = wish
    return colours


def _colours_of_sides(labels: list[str]) -> list[Colour]:
    familiar = _familiar_colours(labels)
    unused = (each for each in map(nth_colour, count()) if each not in familiar.values())
    return [familiar.get(label) or next(unused) for label in labels]


def _wishes_of_type(name: str) -> str:
    """The initial of its last word, if that is free."""
    capitals = "".join(letter for letter in name if letter.isupper())
    return capitals[::-1] + name[:1].upper() + name.lower()


def _wishes_of_label(label: str) -> str:
    """The first type with this label gets its capital, and the second its small letter."""
    return "".join(letter + letter.lower() for letter in label.upper())
