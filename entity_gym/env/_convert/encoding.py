"""From `Action` objects back to the buffers that a vectorizer takes."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from entity_gym._util import counted
from entity_gym.env._convert.unseen import with_unseen
from entity_gym.env._observation import Observation, ids_in
from entity_gym.env._spaces import (
    CONTINUOUS_SPACES,
    GLOBAL_SPACES,
    ActionSpace,
    ObsSpace,
    SelectEntityActionSpace,
    entity_types,
)
from entity_gym.env.action import Action
from entity_gym.errors import InvalidAction
from entity_gym.ragged import RaggedBufferF32
from entity_gym.ragged._internal import Floats, wrap, wrap_f32

#: For each slot, an observation and the actions that answer it.
_Answers: TypeAlias = Sequence[tuple[Observation, Mapping[str, Action]]]
_ByAction: TypeAlias = dict[str, RaggedBufferF32]


def encode_actions(
    answers: _Answers, obs_space: ObsSpace, action_space: Mapping[str, ActionSpace]
) -> dict[str, Any]:
    """The buffers from which a vectorizer would decode each environment's actions.

    Whatever is answered to an action that nobody takes is ignored.
    """
    for _, actions in answers:
        if not isinstance(actions, Mapping) or not actions.keys() <= action_space.keys():
            raise InvalidAction(f"expected actions by name from {list(action_space)}: {actions!r}")
    return {
        name: _Encoder(name, space, obs_space).actions(answers)
        for name, space in action_space.items()
    }


def encode_probabilities(
    answers: _Answers, obs_space: ObsSpace, action_space: Mapping[str, ActionSpace]
) -> tuple[_ByAction, _ByAction] | tuple[None, None]:
    """The `probs` of answers that `encode_actions` took, as a trace's log-probabilities and logits.

    A slot without them has no rows, and if no slot has any, both results are None.
    """
    log_probs, logits = {}, {}
    for name, space in action_space.items():
        if found := _Encoder(name, space, obs_space).probabilities(answers):
            log_probs[name], logits[name] = found
    return (log_probs, logits) if logits else (None, None)


class _Encoder:
    """Encodes one action."""

    def __init__(self, name: str, space: Any, obs_space: ObsSpace) -> None:
        self._name, self._space = name, space
        self._obs_space, self._types = obs_space, entity_types(obs_space)
        self._is_global = isinstance(space, GLOBAL_SPACES)
        self._continuous = isinstance(space, CONTINUOUS_SPACES)
        self._selects = isinstance(space, SelectEntityActionSpace)

    def actions(self, answers: _Answers) -> Any:
        rows = [self._values(obs, actions.get(self._name)) for obs, actions in answers]
        try:
            values = np.array([row for each in rows for row in each])
            if not self._continuous and len(values) and values.dtype.kind not in "iu":
                raise TypeError(f"indices must be integers, got {values.dtype}")
            values = values.astype(np.float32 if self._continuous else np.int64)
            values = values.reshape(len(values), len(self._space) if self._continuous else 1)
        except (TypeError, ValueError) as error:
            raise InvalidAction(f'action "{self._name}" has the wrong values: {error}') from None
        return wrap(values, np.array(list(map(len, rows)), np.int64))

    def probabilities(self, answers: _Answers) -> tuple[RaggedBufferF32, RaggedBufferF32] | None:
        blocks, taken, lengths = [], [], np.zeros(len(answers), np.int64)
        for slot, (obs, actions) in enumerate(answers):
            action = actions.get(self._name)
            if getattr(action, "probs", None) is None or not (values := self._values(obs, action)):
                continue
            if (block := self._probs(obs, action, len(values))) is not None:
                blocks.append(block)
                taken += values
                lengths[slot] = len(values)
        if not blocks:
            return None
        width = max(block.shape[1] for block in blocks)
        probs = np.concatenate([np.pad(b, ((0, 0), (0, width - b.shape[1]))) for b in blocks])
        with np.errstate(divide="ignore"):
            logits = np.log(probs)
        # An index out of range is for the vectorizer to refuse.
        columns = np.reshape(taken, (-1, 1)).clip(0, width - 1)
        return wrap_f32(np.take_along_axis(logits, columns, 1), lengths), wrap_f32(logits, lengths)

    def _values(self, obs: Observation, action: Any) -> list[Any]:
        """A value per actor, in the order of the mask, whatever order the player chose."""
        mask = obs.actions.get(self._name)
        if mask is None:
            return []
        try:
            if self._is_global:
                if action is None:
                    raise ValueError("it is due, but the answer leaves it out")
                return [action.values if self._continuous else action.index]
            actors = ids_in(obs, self._types, mask, "actor")
            actees = ids_in(obs, self._types, mask, "actee") if self._selects and actors else []
            if not actors or (self._selects and not actees):
                return []
            if action is None or len(action.actors) < len(actors):
                action = with_unseen(obs, self._obs_space, self._name, self._space, action)
            if action is None:
                raise ValueError(f"the answer leaves it out, but it has the actors {actors}")
            if self._selects:
                values = _positions(action.actees, actees, "actee")
            else:
                values = action.values if self._continuous else action.indices
                values = values.tolist() if type(values) is np.ndarray else list(values)
            return _in_order_of(actors, list(action.actors), values)
        except (AttributeError, TypeError, ValueError) as error:
            raise InvalidAction(f'action "{self._name}" does not fit its mask: {error}') from None

    def _probs(self, obs: Observation, action: Any, actors: int) -> Floats | None:
        """Actors x choices, in the order of the mask."""
        mask = obs.actions[self._name]
        width = len(ids_in(obs, self._types, mask, "actee") if self._selects else self._space)
        try:
            if np.size(action.probs) < actors * width:
                action = with_unseen(obs, self._obs_space, self._name, self._space, action)
            probs = np.array(action.probs, np.float32).reshape(actors, width)
            sound = (probs >= 0).all() and (abs(probs.sum(axis=1) - 1) < 0.01).all()
        except (TypeError, ValueError):
            sound = False
        if not sound:
            # Not an error, since an agent plays just as well without them.
            warnings.warn(
                f'the probs of action "{self._name}" are left out: they need a row per actor and a '
                "column per choice, and each row must sum to 1",
                stacklevel=2,
            )
            return None
        if self._is_global:
            return probs
        order = ids_in(obs, self._types, mask, "actor")
        return np.array(_in_order_of(order, list(action.actors), list(probs)))


def _in_order_of(actors: list[Any], answered: list[Any], values: list[Any]) -> list[Any]:
    if len(values) != len(answered):
        raise ValueError(f"it has {counted(len(values), 'value')} for the actors {answered}")
    if answered == actors:
        return values
    _positions(answered, actors, "actor")  # Refuses an unknown actor.
    by_id = dict(zip(answered, values))
    if missing := [actor for actor in actors if actor not in by_id]:
        raise ValueError(f"it has no value for the actors {missing}")
    if len(answered) != len(actors):
        raise ValueError(f"it names an actor twice in {answered}")
    return [by_id[actor] for actor in actors]


def _positions(chosen: Any, ids: list[Any], role: str) -> list[int]:
    position_of = {each: position for position, each in enumerate(ids)}
    try:
        return [position_of[each] for each in chosen]
    except KeyError as error:
        raise ValueError(f"the id {error} is not among its {role}s, {ids}") from None
