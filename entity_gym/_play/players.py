"""Players of a batch. An `Agent` answers one observation; a player answers many slots at once."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from entity_gym._play.agents import Agent, checked_answer, hears_of_starts, start_episode
from entity_gym.env import ActionSpace, EnvList, Observation, VecActions, VecEnv, VecObs
from entity_gym.env._internal import (
    encode_actions,
    encode_probabilities,
    observations_of,
    random_actions,
    replaced,
)
from entity_gym.errors import InvalidAction
from entity_gym.ragged import RaggedBufferF32
from entity_gym.ragged._internal import Bools, Floats, Ints


class Decision(NamedTuple):
    """The actions for some slots and, if they were asked for, what a trace records about them."""

    actions: VecActions
    log_probs: Mapping[str, RaggedBufferF32] | None = None
    logits: Mapping[str, RaggedBufferF32] | None = None
    #: The return that the player predicts for each slot, or NaN.
    values: Floats | None = None


class BatchPlayer(ABC):
    """It plays slots of one vectorizer, each for whole episodes, so it can keep state for each."""

    #: Whether decisions are to hold more than the actions.
    for_trace = False

    @abstractmethod
    def decide(self, batch: VecObs, starting: Bools, slots: Ints) -> Decision:
        """The answer to `batch[slots]`, where `slots` rise.

        :param starting: Flags the slots of the batch that show the start of an episode.
        """


def part_of(batch: VecObs, slots: Ints) -> VecObs:
    return batch if len(slots) == len(batch) else batch[slots]


class RandomPlayer(BatchPlayer):
    def __init__(self, action_space: Mapping[str, ActionSpace], rng: np.random.Generator) -> None:
        self._action_space, self._rng = action_space, rng

    def decide(self, batch: VecObs, starting: Bools, slots: Ints) -> Decision:
        return Decision(random_actions(part_of(batch, slots), self._action_space, self._rng))


class FunctionPlayer(BatchPlayer):
    """The function gets whole batches, so that a slot keeps its place from step to step."""

    def __init__(self, function: Callable[[VecObs], VecActions]) -> None:
        self._function = function

    def decide(self, batch: VecObs, starting: Bools, slots: Ints) -> Decision:
        actions = self._function(batch)
        if not isinstance(actions, Mapping):
            raise InvalidAction(f"a function that plays must return actions, got {actions!r}")
        return Decision({name: buffer[slots] for name, buffer in actions.items()})


class AgentsPlayer(BatchPlayer):
    """Each slot has an agent of its own, since an agent may have a memory."""

    def __init__(self, name: str, agent_for_slot: Callable[[int], Agent], vec: VecEnv) -> None:
        self._name, self._agent_for_slot, self._vec = name, agent_for_slot, vec
        self._spaces = vec.obs_space(), vec.action_space()
        # One is built now, so that a mistake shows before anything is played or written.
        self._agents = {0: agent_for_slot(0)}

    def decide(self, batch: VecObs, starting: Bools, slots: Ints) -> Decision:
        # Only a game's own observations have its own ids.
        given = self._vec.last_obs if type(self._vec) is EnvList else None
        observations = observations_of(batch, *self._spaces, slots, given)
        answers, values = [], []
        for slot, obs in zip(slots.tolist(), observations, strict=True):
            is_out = batch.done[slot] and not starting[slot]
            actions, value = ({}, np.nan) if is_out else self._ask(slot, obs, starting[slot])
            answers.append((obs, actions))
            values.append(value)
        try:
            chosen = encode_actions(answers, *self._spaces)
        except InvalidAction as error:
            raise InvalidAction(f"{self._name}: {error}") from None
        if not self.for_trace:
            return Decision(chosen)
        log_probs, logits = encode_probabilities(answers, *self._spaces)
        return Decision(chosen, log_probs, logits, np.array(values, np.float32))

    def _ask(self, slot: int, obs: Observation, is_starting: bool) -> tuple[Any, float]:
        if slot not in self._agents:
            self._agents[slot] = self._agent_for_slot(slot)
        agent = self._agents[slot]
        if is_starting:
            start_episode(agent)
            # A batch puts the end of the slot's last episode here, which may have been another
            # player's. In `record`, an older bot has nothing else to tell it of a new episode.
            if obs.done and (hears_of_starts(agent) or not self.for_trace):
                obs = replaced(obs, reward=0.0, done=False, truncated=False, metrics={})
        return checked_answer(agent.act(obs), f"{self._name}: ")
