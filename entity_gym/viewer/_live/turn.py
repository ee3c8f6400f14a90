"""One step as the player meets it: who has to choose, among what, and what the agent would do."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import isfinite, nan
from typing import Any, TypeAlias

import numpy as np

from entity_gym._play import Agent, checked_answer
from entity_gym.env import (
    Action,
    ActionSpace,
    CategoricalActionMask,
    Observation,
    ObsSpace,
    batch_obs,
)
from entity_gym.env._internal import (
    CONTINUOUS_SPACES,
    GLOBAL_ENTITY,
    completed,
    encode_actions,
    encode_probabilities,
    entity_types,
    select,
    whole_answer,
)
from entity_gym.errors import InvalidAction
from entity_gym.ragged._internal import values_of
from entity_gym.rendering._internal import is_visible
from entity_gym.viewer._live.messages import Refused

#: The index of a label, a position in the list of actees, or a value for each dimension.
Choice: TypeAlias = int | list[float]


@dataclass(eq=False)
class Question:
    """What one actor has to choose for one action."""

    action: str
    space: Any
    #: An entity index.
    actor: int
    #: A flag per choice. A continuous action has none.
    allowed: Sequence[bool]
    #: For a select-entity action, the entity index of each choice.
    actees: Sequence[int]
    #: The agent's choice, which may be masked.
    suggestion: Choice | None

    @property
    def is_continuous(self) -> bool:
        return isinstance(self.space, CONTINUOUS_SPACES)

    @property
    def is_forced(self) -> bool:
        return sum(self.allowed) == 1

    @property
    def legal_suggestion(self) -> Choice | None:
        return self.suggestion if self.allows(self.suggestion) else None

    def allows(self, choice: object) -> bool:
        if not self.is_continuous:
            return type(choice) is int and 0 <= choice < len(self.allowed) and self.allowed[choice]
        if not isinstance(choice, list) or len(choice) != len(self.space):
            return False
        largest = float(np.finfo(np.float32).max)
        return all(
            type(value) in (int, float) and abs(value) <= largest and low <= value <= high
            for value, low, high in zip(choice, self.space.low, self.space.high, strict=True)
        )

    def choice_of(self, entity: int) -> int | None:
        """The choice that selects an entity, if it is allowed."""
        choice = self.actees.index(entity) if entity in self.actees else None
        return choice if self.allows(choice) else None

    def at_rest(self) -> list[float]:
        """The continuous values that are nearest to 0."""
        values: list[float] = np.clip(0.0, self.space.low, self.space.high).tolist()
        return values

    def end_of(self, dimension: int, sign: int) -> float:
        """A bound of a dimension. If it is infinite, a step of 1 stands in."""
        bound: float = (self.space.high if sign > 0 else self.space.low)[dimension]
        return bound if isfinite(bound) else self.at_rest()[dimension] + sign


class Turn:
    """It asks the agent, which must see each observation exactly once."""

    def __init__(
        self,
        obs: Observation,
        obs_space: ObsSpace,
        action_space: Mapping[str, ActionSpace],
        agent: Agent | None,
    ) -> None:
        self.obs = obs
        self.batch = batch_obs([obs], obs_space, action_space)
        entities = select(obs, entity_types(obs_space), CategoricalActionMask(), "actor")
        #: By entity index. The last is the actor of global actions.
        self.ids: list[Hashable] = [*(each.id for each in entities), GLOBAL_ENTITY]
        self._indices = {each: index for index, each in enumerate(self.ids)}
        self.hidden = {
            index for index, each in enumerate(entities) if not is_visible(obs, each.type, each.row)
        }
        self.advice: Mapping[str, Action] = {}
        self.value = nan
        if agent is not None and not obs.done:
            self._ask(agent, obs_space, action_space)
        answers = [(obs, self.advice)]
        answered = {name: space for name, space in action_space.items() if name in self.advice}
        suggested = encode_actions(answers, obs_space, answered)
        log_probs, logits = encode_probabilities(answers, obs_space, answered)
        #: The agent's probabilities, as a trace stores them.
        self.log_probs, self.logits = log_probs, logits
        self.questions: list[Question] = []
        if not obs.done:
            for name, space in action_space.items():
                self.questions += self._questions(name, space, suggested.get(name))

    def index_of(self, entity_id: Hashable) -> int | None:
        return self._indices.get(entity_id)

    def question_of(self, action: str, actor: int) -> Question:
        for question in self.questions:
            if question.action == action and question.actor == actor:
                return question
        raise Refused("That entity does not take that action now.")

    def suggestions(self) -> dict[Question, Choice]:
        return {each: each.suggestion for each in self.questions if each.suggestion is not None}

    def _ask(
        self, agent: Agent, obs_space: ObsSpace, action_space: Mapping[str, ActionSpace]
    ) -> None:
        answer = agent.act(completed(self.obs, obs_space, action_space))
        actions, self.value = checked_answer(answer)
        self.advice = whole_answer(actions, self.obs, obs_space, action_space)

    def _questions(self, name: str, space: Any, suggested: Any) -> Iterator[Question]:
        """`suggested` is the agent's buffer for the action, or None."""
        mask: Any = self.batch.action_masks[name]
        actors = values_of(mask.actors).ravel().tolist()
        actees = values_of(mask.actees).ravel().tolist() if hasattr(mask, "actees") else []
        shape = len(actors), len(getattr(space, "index_to_label", actees))
        flags = getattr(mask, "mask", None)
        allowed = np.ones(shape, np.bool_) if flags is None else values_of(flags).reshape(shape)
        if suggested is None:
            suggestions = []
        elif isinstance(space, CONTINUOUS_SPACES):
            suggestions = np.clip(values_of(suggested), space.low, space.high).tolist()
        else:
            suggestions = values_of(suggested).ravel().tolist()
            if wrong := [each for each in suggestions if each not in range(shape[1])]:
                raise InvalidAction(
                    f'action "{name}" has {shape[1]} choices, but the agent chose {wrong[0]}'
                )
        if suggestions and len(suggestions) != len(actors):
            raise InvalidAction(
                f'action "{name}" has {len(actors)} actors, but the agent chose for '
                f"{len(suggestions)}"
            )
        for row, actor in enumerate(actors):
            suggestion = suggestions[row] if suggestions else None
            yield Question(name, space, actor, allowed[row].tolist(), actees, suggestion)
