"""Ask a person for each action of a step."""

import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from math import isfinite
from typing import Any, NamedTuple

import click
import numpy as np

from entity_gym._util import printable
from entity_gym.env import (
    Action,
    ActionSpace,
    Observation,
    ObsSpace,
    SelectEntityActionSpace,
    action_index_to_actions,
)
from entity_gym.env._internal import (
    CONTINUOUS_SPACES,
    GLOBAL_SPACES,
    EntityRef,
    entity_types,
    select,
    single_row,
)
from entity_gym.errors import InvalidAction
from entity_gym.ragged._internal import wrap
from entity_gym.rendering._internal import (
    describe_dimensions,
    is_visible,
    named_features,
    number,
    say,
    visible_sprites,
)


class Quit(Exception):
    """The person wants to stop."""


class _Refused(Exception):
    """Why an answer cannot be used."""


class _Menu(NamedTuple):
    labels: Sequence[str]
    allowed: Sequence[bool]
    details: Sequence[str] | None = None  # With these, each choice gets a line of its own.
    probs: Sequence[float] | None = None
    suggestion: int | None = None
    #: The choices that are hidden entities.
    hidden: Collection[int] = ()

    def keys(self) -> list[str]:
        """What to type for each choice: its number, unless labels are numbers that differ.

        Hidden entities come last, so that they cannot change what another key means.
        """
        shown = [index for index in range(len(self.labels)) if index not in self.hidden]
        labels = [self.labels[index] for index in shown]
        keys = [str(number) for number in range(len(self.labels))]
        pairs = zip(labels, keys, strict=False)
        clash = any(_as_int(label) is not None and label != key for label, key in pairs)
        if clash and len(set(labels)) == len(labels):
            keys = [*labels, *(f"?{number}" for number in range(len(self.hidden)))]
        key_of = dict(zip([*shown, *sorted(self.hidden)], keys, strict=True))
        return [key_of[index] for index in range(len(self.labels))]

    def show(self, question: str) -> str:
        entries = []
        for index, key in sorted(enumerate(self.keys()), key=lambda each: each[0] in self.hidden):
            if self.allowed[index]:
                label = "" if key == self.labels[index] else self.labels[index]
                chance = "" if self.probs is None else f"{self.probs[index]:.0%}"
                detail = self.details[index] if self.details else ""
                entries.append(" ".join(filter(None, [f"[{key}]", label, detail, chance])))
        separator = "\n  " if self.details else "  "
        default = self._default()
        hint = "" if default is None else f"(Enter: {self.labels[default]}) "
        return f"{question}\n  {separator.join(entries)}\n{hint}> "

    def _default(self) -> int | None:
        """What Enter picks: the agent's choice, or the only legal one."""
        legal = [index for index, allowed in enumerate(self.allowed) if allowed]
        return legal[0] if self.suggestion is None and len(legal) == 1 else self.suggestion

    def parse(self, answer: str) -> int:
        keys = self.keys()
        default = None if answer else self._default()
        matches = self._matches(answer, keys) if default is None else [default]
        legal = [index for index in matches if self.allowed[index]]
        if len(legal) == 1:
            return legal[0]
        quit_if_asked(answer)
        if not matches:
            # Masked labels count too, so that a letter means the same on every step.
            matches = self._started_by(answer)
            legal = [index for index in matches if self.allowed[index]]
            if len(matches) == 1 and legal:
                return legal[0]
        if legal:
            raise _Refused(f'"{answer}" fits several choices; type the number of one.')
        if matches:
            raise _Refused(f'"{self.labels[matches[0]]}" is masked: it is not allowed now.')
        options = ", ".join(key for key, allowed in zip(keys, self.allowed, strict=True) if allowed)
        raise _Refused(
            f"{_quoted(answer)} is not a choice; type {options} or a label, or q to quit."
        )

    def _started_by(self, answer: str) -> list[int]:
        start = _loose(answer)
        if not start or any(map(str.isdigit, start)):  # "mine 1" is not short for "mine 12".
            return []
        return [index for index, label in enumerate(self.labels) if _loose(label).startswith(start)]

    def _matches(self, answer: str, keys: list[str]) -> list[int]:
        as_number = _as_int(answer)
        for key in (answer,) if as_number is None else (answer, str(as_number)):
            if key and key in keys:
                return [keys.index(key)]
        exact = [index for index, label in enumerate(self.labels) if label == answer]
        loose = [i for i, label in enumerate(self.labels) if _loose(label) == _loose(answer)]
        return (exact or loose) if answer else []


class _Numbers(NamedTuple):
    space: Any
    suggestion: Sequence[float] | None

    def show(self, question: str) -> str:
        bounds = describe_dimensions(self.space.labels, self.space.low, self.space.high)
        suggested = "" if self.suggestion is None else " ".join(map(number, self.suggestion))
        return f"{question}\n  {bounds}\n{f'(Enter: {suggested}) ' if suggested else ''}> "

    def parse(self, answer: str) -> Sequence[float]:
        if not answer and self.suggestion is not None:
            return self.suggestion
        quit_if_asked(answer)
        space = self.space
        try:
            values = [float(word) for word in answer.replace(",", " ").split()]
        except ValueError:
            values = []
        if len(values) != len(space) or not all(map(isfinite, values)):
            labels = ", ".join(space.labels)
            raise _Refused(f"{_quoted(answer)} is not one number for each of {labels}.")
        for label, value, low, high in zip(
            space.labels, values, space.low, space.high, strict=True
        ):
            if not low <= value <= high:
                raise _Refused(f"{printable(label)} must be from {number(low)} to {number(high)}.")
        return values


def ask_for_actions(
    obs: Observation,
    obs_space: ObsSpace,
    action_space: Mapping[str, ActionSpace],
    advice: Mapping[str, Action],
) -> dict[str, Action]:
    """One prompt per actor. If nobody can act, it waits for Enter."""
    buffers = {}
    for name, space in action_space.items():
        if obs.actions.get(name) is not None:
            answers = _ask_for_action(obs, obs_space, name, space, advice.get(name))
            if answers:
                dtype = np.float32 if isinstance(space, CONTINUOUS_SPACES) else np.int64
                values = np.array(answers, dtype).reshape(len(answers), -1)
                buffers[name] = wrap(values, np.array([len(answers)], np.int64))
    if not buffers:
        quit_if_asked(read_answer("Nobody acts. Press Enter to go on.\n> "))
    return action_index_to_actions(obs_space, action_space, buffers, obs)


def _ask_for_action(
    obs: Observation, obs_space: ObsSpace, name: str, space: Any, advice: Any
) -> list[Any]:
    mask: Any = obs.actions[name]
    types, rows = entity_types(obs_space), getattr(mask, "mask", None)
    if isinstance(space, GLOBAL_SPACES):
        questions = [f"Choose {printable(name)}"]
        rows = None if rows is None else [single_row(rows)]
    else:
        actors = select(obs, types, mask, "actor")
        questions = [
            f"Choose {printable(name)} for {who}" for who in _introduce(obs, obs_space, actors)
        ]
    if not questions:
        return []
    if isinstance(space, CONTINUOUS_SPACES):
        values = None if advice is None else np.reshape(advice.values, (-1, len(space))).tolist()
        return [
            _ask(question, _Numbers(space, suggestion))
            for question, suggestion in zip(questions, _each(name, values, questions), strict=True)
        ]
    details, picks, hidden = None, None, set()
    if isinstance(space, SelectEntityActionSpace):
        actees = select(obs, types, mask, "actee")
        if not actees:
            return []
        labels, details = _describe_actees(obs, obs_space, actees)
        hidden = {i for i, each in enumerate(actees) if not is_visible(obs, each.type, each.row)}
        if advice is not None:
            index_of = {actee.id: index for index, actee in enumerate(actees)}
            picks = [index_of.get(actee) for actee in advice.actees]
    else:
        labels = list(map(printable, space.index_to_label))
        if advice is not None:
            picks = [advice.index] if isinstance(space, GLOBAL_SPACES) else list(advice.indices)
    probs = getattr(advice, "probs", None)
    if probs is not None:
        fits = np.size(probs) == len(questions) * len(labels)
        probs = np.reshape(probs, (len(questions), -1)).tolist() if fits else None
    menus = zip(*(_each(name, each, questions) for each in (rows, probs, picks)), strict=True)
    anything = [True] * len(labels)
    return [
        _ask(question, _Menu(labels, anything if row is None else row, details, odds, pick, hidden))
        for question, (row, odds, pick) in zip(questions, menus, strict=True)
    ]


def _each(name: str, values: Any, questions: list[str]) -> Any:
    """One value per actor, or None for each."""
    if values is not None and len(values) != len(questions):
        raise InvalidAction(
            f'action "{name}" has {len(questions)} actors, but the agent chose for {len(values)}'
        )
    return [None] * len(questions) if values is None else values


def _introduce(obs: Observation, space: ObsSpace, actors: list[EntityRef]) -> Iterator[str]:
    """Each actor's type and row, its id and the labels of its categories."""
    sprites = {(sprite.type, sprite.row): sprite for sprite in visible_sprites(obs, space)}
    for actor in actors:
        sprite = sprites.get((actor.type, actor.row))
        if sprite is None:
            yield "a hidden entity"
            continue
        name = f"{printable(actor.type)} {actor.row}"
        # A set, since a NumPy integer that is compared with a tuple gives an array.
        if actor.id not in {(actor.type, actor.row), actor.type}:
            name += f" (id {printable(actor.id)})"
        categories = space.entities[actor.type].categories or {}
        yield printable(", ".join([name, *(f"{each}={sprite.texts[each]}" for each in categories)]))


def _describe_actees(
    obs: Observation, space: ObsSpace, actees: list[EntityRef]
) -> tuple[list[str], list[str]]:
    shown = {(s.type, s.row): named_features(s) for s in visible_sprites(obs, space)}
    labels, details = [], []
    for actee in actees:
        features = shown.get((actee.type, actee.row))
        labels.append("(hidden)" if features is None else printable(actee.id))
        named = features is None or printable(actee.type) in labels[-1]
        details.append(" ".join(filter(None, ["" if named else printable(actee.type), features])))
    return labels, details


def _ask(question: str, form: _Menu | _Numbers) -> Any:
    while True:
        try:
            return form.parse(read_answer(form.show(question)))
        except _Refused as reason:
            say(str(reason), fg="red")


def read_answer(prompt: str) -> str:
    above, newline, last_line = prompt.rpartition("\n")
    in_terminal = sys.stdin.isatty() and sys.stdout.isatty()
    if in_terminal:
        with suppress(ImportError):
            import_module("readline")  # With it, `input` edits the line and recalls earlier ones.
    # readline must know the last line, to draw it again.
    click.echo(above + newline if in_terminal else prompt, nl=False)
    try:
        # A file of answers saved on Windows may start with a byte order mark.
        answer = (input(last_line) if in_terminal else input()).strip().lstrip("\ufeff")
    except EOFError:
        click.echo()
        raise Quit from None
    except UnicodeDecodeError:
        answer = "\ufffd"
    if not sys.stdin.isatty():
        say(answer)  # As the terminal would have.
    return answer


def quit_if_asked(answer: str) -> None:
    if answer.casefold() in ("q", "quit"):
        raise Quit


def _quoted(answer: str) -> str:
    """An arrow key types control characters, which would move the cursor if they were echoed."""
    return f'"{answer}"' if answer.isprintable() else ascii(answer)


def _as_int(text: str) -> int | None:
    try:
        return int(text)
    except ValueError:
        return None


def _loose(label: str) -> str:
    """Without case, quotes and brackets, so that `mine 2` finds `('Mine', 2)`."""
    return " ".join(label.casefold().translate(str.maketrans("()'\",", "     ")).split())
