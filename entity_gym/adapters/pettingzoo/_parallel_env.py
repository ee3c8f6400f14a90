"""A multi-agent game as a `ParallelEnv` of PettingZoo."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import numpy as np
from gymnasium import Space
from pettingzoo import ParallelEnv

from entity_gym.adapters._gym_spaces import FixedView
from entity_gym.adapters._rendering import checked_render_mode, render_metadata
from entity_gym.adapters.padding import MaxEntities, PaddedBatch
from entity_gym.env import Environment, EnvList, VecEnv, VecObs
from entity_gym.env._internal import innermost
from entity_gym.errors import InvalidAction, InvalidArgument, InvalidState
from entity_gym.ragged._internal import Array

_ByAgent = dict[str, Any]


def to_pettingzoo(
    env: Environment, max_entities: MaxEntities, *, render_mode: str | None = None, **padding: Any
) -> "ParallelEnv[str, dict[str, Array], Any]":
    """Wrap a multi-agent game as a ``ParallelEnv``. Closing the wrapper closes ``env``.

    The agents are ``player_0``, ``player_1`` and so on. Each has the spaces and the
    ``info["action_mask"]`` that :func:`~entity_gym.adapters.gymnasium.to_gymnasium` would give.

    :param render_mode: ``"rgb_array"`` or ``None``.
    :param padding: The keywords of :class:`~entity_gym.adapters.padding.Padding`.
    """
    if not isinstance(env, Environment):
        raise InvalidArgument(
            f"to_pettingzoo takes a MultiAgentEnvironment, got {type(env).__name__}"
        )
    vec = EnvList(lambda: env, 1, autoreset=False)
    view = FixedView(vec, max_entities, padding)
    return _PettingZooEnv(env, vec, view, checked_render_mode(render_mode))


class _PettingZooEnv(ParallelEnv[str, dict[str, Array], Any]):
    def __init__(
        self, env: Environment, vec: VecEnv, view: FixedView, render_mode: str | None
    ) -> None:
        self._env, self._vec, self._view = env, vec, view
        self._slots = {f"player_{slot}": slot for slot in range(len(self._vec))}
        self._awaiting_actions: PaddedBatch | None = None
        self._has_actors: Any = None
        self.metadata = {**render_metadata(), "name": type(innermost(env)).__name__}
        self.render_mode = render_mode
        self.possible_agents, self.agents = list(self._slots), []
        # Copies, since a space has a random stream of its own.
        observations: Space[Any] = view.observation_space
        self.observation_spaces = {agent: deepcopy(observations) for agent in self._slots}
        self.action_spaces = {agent: deepcopy(view.action_space) for agent in self._slots}

    def observation_space(self, agent: str) -> Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Space[Any]:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[_ByAgent, _ByAgent]:
        if seed is not None:
            self._env.reseed(seed)
            self._view.grids.forget_first_batch()
        self._awaiting_actions = None
        batch = self._view.grids.reset(self._vec)
        self.agents = list(self._slots)
        return self._show(batch)

    def step(self, actions: _ByAgent) -> tuple[_ByAgent, _ByAgent, _ByAgent, _ByAgent, _ByAgent]:
        if self._awaiting_actions is None or not self.agents:
            raise InvalidState("cannot step: no episode is running; call reset")
        batch = self._vec.act(self._awaiting_actions.unpad(self._batched(actions)))
        self._awaiting_actions = None
        observations, infos = self._show(batch)
        rewards, terminations, truncations = (
            {agent: column.item(self._slots[agent]) for agent in self.agents}
            for column in (batch.reward, batch.done & ~batch.truncated, batch.truncated)
        )
        self.agents = [agent for agent in self.agents if not batch.done[self._slots[agent]]]
        return observations, rewards, terminations, truncations, infos

    def render(self) -> Array | None:
        return None if self.render_mode is None else self._env.render()

    def close(self) -> None:
        self._vec.close()

    def _batched(self, actions: _ByAgent) -> dict[str, Array]:
        if not isinstance(actions, Mapping) or not actions.keys() <= self._slots.keys():
            given = list(actions) if isinstance(actions, Mapping) else type(actions).__name__
            raise InvalidAction(f"expected a dict by the agents {list(self._slots)}, got {given}")
        shapes = {name: space.shape or () for name, space in self._view.actions.items()}
        columns: dict[str, list[Array]] = {name: [] for name in shapes}
        for agent, slot in self._slots.items():
            acts = self._has_actors[slot]
            if acts and actions.get(agent) is None:
                raise InvalidAction(f'"{agent}" has actors but got no action')
            chosen = self._view.by_name(actions[agent]) if acts else None
            for name, shape in shapes.items():
                values = np.zeros(shape, np.int8) if chosen is None else np.asarray(chosen[name])
                if values.shape != shape:
                    raise InvalidAction(
                        f'"{agent}": action "{name}" needs shape {shape}, got {values.shape}'
                    )
                columns[name].append(values)
        return {name: np.stack(column) for name, column in columns.items()}

    def _show(self, batch: VecObs) -> tuple[_ByAgent, _ByAgent]:
        padded = self._view.pad(batch)
        sources = {slot: (padded, slot) for slot in self._slots.values()}
        if batch.final is not None:
            final = self._view.pad(batch.final)
            sources |= {slot: (final, row) for row, slot in enumerate(batch.final.env_ids.tolist())}
        self._awaiting_actions = padded
        self._has_actors = np.any([each.any(axis=1) for each in padded.actors.values()], axis=0)
        shown = {agent: sources[self._slots[agent]] for agent in self.agents}
        return (
            {agent: self._view.observation(*source) for agent, source in shown.items()},
            {agent: {"action_mask": self._view.sample_mask(*shown[agent])} for agent in shown},
        )
