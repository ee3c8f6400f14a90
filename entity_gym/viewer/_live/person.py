"""What a person's keys and clicks mean for the orders of a step."""

from collections.abc import Hashable, Mapping
from typing import Any

from entity_gym.env import ActionSpace
from entity_gym.viewer._live.controls import Control, controls_of
from entity_gym.viewer._live.held_keys import HeldKeys, Press
from entity_gym.viewer._live.messages import Refused
from entity_gym.viewer._live.orders import NOT_ALLOWED, Habits, Orders
from entity_gym.viewer._live.turn import Choice, Question, Turn


class Person:
    """The methods that take input return whether it completed the orders of a turn-based step."""

    orders: Orders

    def __init__(self, action_space: Mapping[str, ActionSpace], real_time: bool) -> None:
        self.controls = controls_of(action_space)
        self.real_time = real_time
        self._habits: Habits = {}
        self._steered: Hashable = None
        self.let_go()

    def let_go(self) -> None:
        """Release all keys."""
        self._keys, self.holds_adviser = HeldKeys(), False

    def start_episode(self) -> None:
        self._habits, self._steered = {}, None

    def meet(self, turn: Turn) -> None:
        self._turn, self.orders = turn, Orders(turn, self._habits)
        if self.real_time and (steered := turn.index_of(self._steered)) is not None:
            self.orders.select_actor(steered)

    def choices(self) -> dict[Question, Choice]:
        """What a step would do now."""
        choices = self.orders.choices(follow_adviser=self.holds_adviser or not self.real_time)
        for control, for_all in self._keys.acting():
            choices |= self.orders.answers_of(self.controls[control], for_all, choices)
        return choices

    def commit(self) -> dict[Question, Choice]:
        """The choices of the step that is taken now."""
        choices, current = self.choices(), self.orders.current
        self._habits = self.orders.habits_after(choices)
        if current is not None:
            self._steered = self._turn.ids[current.actor]
        self._keys.step_taken()
        return choices

    def click(self, entity: int) -> bool:
        question = self.orders.aimed_at(entity)
        choice = None if question is None else question.choice_of(entity)
        if question is not None and choice is not None:
            return self._answer({question: choice})
        self.orders.select_actor(entity)
        return False

    def choose(self, question: Question, choice: Choice) -> bool:
        if question.is_continuous:  # From one of several sliders, so more may follow.
            self.orders.give(question, choice)
            return False
        return self._answer({question: choice})

    def press(self, control: int, for_all: bool) -> bool:
        pressed = self._control(control)
        if self.real_time:
            self._keys.press(Press(control, for_all))
            return False
        answers = self.orders.answers_of(pressed, for_all, self.choices())
        if not answers:
            raise Refused(NOT_ALLOWED)
        return self._answer(answers)

    def release(self, control: int) -> None:
        self._keys.release(control)

    def describe(self, choices: Mapping[Question, Choice]) -> dict[str, Any]:
        orders, still_open = self.orders, set(self.orders.open_questions())
        return {
            "questions": [
                {
                    "action": each.action,
                    "actor": each.actor,
                    "choice": choice,
                    "advice": each.legal_suggestion,
                    "open": each in still_open,
                    "current": each is orders.current,
                }
                for each, choice in choices.items()
            ],
            "usable": [
                bool(orders.answers_of(control, False, choices)) for control in self.controls
            ],
        }

    def _control(self, position: int) -> Control:
        if position not in range(len(self.controls)):
            raise Refused(f"There is no control {position}.")
        return self.controls[position]

    def _answer(self, answers: Mapping[Question, Choice]) -> bool:
        for question, choice in answers.items():
            self.orders.give(question, choice)
        if self.real_time:
            return False
        self.orders.move_on()
        return not self.orders.open_questions()
