"""A person's choices for one step: those given so far, and a default for all the others."""

from collections.abc import Hashable, Mapping, Sequence

from entity_gym.viewer._live.controls import Control
from entity_gym.viewer._live.labels import resting_choice
from entity_gym.viewer._live.messages import Refused
from entity_gym.viewer._live.turn import Choice, Question, Turn

#: By action and the id of its actor: the index of a label, or the id of a target.
Habits = Mapping[tuple[str, Hashable], Hashable]
NOT_ALLOWED = "That choice is not allowed now."


class Orders:
    """Every choice that it holds is legal.

    :param habits: What the actors chose on the last step.
    """

    def __init__(self, turn: Turn, habits: Habits) -> None:
        self._turn, self._habits = turn, habits
        self._given: dict[Question, Choice] = {}
        #: The question that keys and clicks answer first.
        self.current = next(iter(self.open_questions() or turn.questions), None)

    def open_questions(self) -> list[Question]:
        questions = self._turn.questions
        return [each for each in questions if each not in self._given and not each.is_forced]

    def choices(self, follow_adviser: bool) -> dict[Question, Choice]:
        return {each: self._choice(each, follow_adviser) for each in self._turn.questions}

    def give(self, question: Question, choice: Choice) -> None:
        if not question.allows(choice):
            raise Refused(NOT_ALLOWED)
        self._given[question], self.current = choice, question

    def move_on(self) -> None:
        """Make the next open question the current one.

        Those of the same actor come first, except for targets, which would hold up the keys.
        """
        assert self.current is not None
        questions, still_open = self._turn.questions, set(self.open_questions())
        after = questions.index(self.current)
        later = [each for each in questions[after:] + questions[:after] if each in still_open]
        own = [each for each in later if each.actor == self.current.actor and not each.actees]
        self.current = [*own, *later, self.current][0]

    def select_actor(self, entity: int) -> None:
        """An entity that does not act changes nothing."""
        questions = [*self.open_questions(), *self._turn.questions]
        self.current = next((each for each in questions if each.actor == entity), self.current)

    def select_next_actor(self, backwards: bool) -> None:
        if self.current is not None:
            actors = list(dict.fromkeys(each.actor for each in self._turn.questions))
            position = actors.index(self.current.actor) + (-1 if backwards else 1)
            self.select_actor(actors[position % len(actors)])

    def aimed_at(self, entity: int) -> Question | None:
        """The selected actor's question that a click answers, if the entity is a legal target.

        An actor is a target only of the current question, so that a click can still select it.
        """
        questions = list(filter(self._is_selected, self._in_order_of_answering()))
        if any(each.actor == entity for each in self._turn.questions):
            questions = questions[:1]
        return next((each for each in questions if each.choice_of(entity) is not None), None)

    def answers_of(
        self, control: Control, for_all: bool, choices: Mapping[Question, Choice]
    ) -> dict[Question, Choice]:
        """What a control makes of `choices`, for those of its actors that may do so."""
        questions = self._steered(control.action, for_all)
        answers = {each: _pressed(each, control, choices[each]) for each in questions}
        return {each: choice for each, choice in answers.items() if each.allows(choice)}

    def habits_after(self, choices: Mapping[Question, Choice]) -> Habits:
        ids = self._turn.ids
        return {
            (each.action, ids[each.actor]): ids[each.actees[choice]] if each.actees else choice
            for each, choice in choices.items()
            if isinstance(choice, int)
        }

    def _steered(self, action: str, for_all: bool) -> list[Question]:
        """If several actors take an action, only the selected one can have its order changed."""
        questions = [each for each in self._in_order_of_answering() if each.action == action]
        if len(questions) > 1:
            questions = [q for q in questions if self._is_selected(q) or q not in self._given]
        return questions if for_all else questions[:1]

    def _is_selected(self, question: Question) -> bool:
        return self.current is not None and question.actor == self.current.actor

    def _in_order_of_answering(self) -> list[Question]:
        """The current question, the others of its actor, the open ones, and then the rest."""
        if self.current is None:
            return []
        questions = dict.fromkeys([self.current, *self.open_questions(), *self._turn.questions])
        return sorted(questions, key=lambda question: not self._is_selected(question))

    def _choice(self, question: Question, follow_adviser: bool) -> Choice:
        if question in self._given:
            return self._given[question]
        if follow_adviser and (suggestion := question.legal_suggestion) is not None:
            return suggestion
        if question.is_continuous:
            return question.at_rest()
        return next(each for each in self._defaults(question) if question.allows(each))

    def _defaults(self, question: Question) -> Sequence[int]:
        """Best first: to do nothing, to do the same again, and to take the first choice."""
        turn, actees = self._turn, question.actees
        last = self._habits.get((question.action, turn.ids[question.actor]))
        choices = range(len(question.allowed))
        if actees:
            target = turn.index_of(last)
            return sorted(choices, key=lambda i: (actees[i] in turn.hidden, actees[i] != target))
        resting = resting_choice(question.space.index_to_label)
        return sorted(choices, key=lambda choice: (choice != resting, choice != last))


def _pressed(question: Question, control: Control, choice: Choice) -> Choice:
    if isinstance(choice, int):
        return control.index
    values = choice.copy()
    values[control.index] = question.end_of(control.index, control.sign)
    return values
