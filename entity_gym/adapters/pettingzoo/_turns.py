"""PettingZoo's two kinds of environment behind one way to step."""

from collections import defaultdict
from collections.abc import Mapping
from copy import deepcopy
from typing import Any, NamedTuple

from entity_gym.errors import InvalidState


class Turn(NamedTuple):
    """What a parallel step returns, by agent, and who plays on."""

    observations: Mapping[Any, Any]
    rewards: Mapping[Any, Any]
    terminations: Mapping[Any, Any]
    truncations: Mapping[Any, Any]
    infos: Mapping[Any, Any]
    alive: set[Any]
    acting: set[Any]


class AllAtOnce:
    """Steps a `ParallelEnv`."""

    def __init__(self, env: Any) -> None:
        self._env = env

    def reset(self, seed: int | None) -> Turn:
        observations, infos = self._env.reset(seed=seed)
        alive = set(self._env.agents)
        return Turn(observations, {}, {}, {}, infos, alive, alive)

    def step(self, actions: dict[Any, Any]) -> Turn:
        observations, rewards, terminations, truncations, infos = self._env.step(actions)
        alive = _alive(self._env.agents, terminations, truncations)
        return Turn(observations, rewards, terminations, truncations, infos, alive, alive)


class OneByOne:
    """Steps an `AECEnv`, and takes the empty steps that remove its finished agents."""

    def __init__(self, env: Any) -> None:
        self._env = env

    def reset(self, seed: int | None) -> Turn:
        self._env.reset(seed=seed)
        return self._next_turn()._replace(rewards={})

    def step(self, actions: dict[Any, Any]) -> Turn:
        self._env.step(actions[self._env.agent_selection])
        return self._next_turn()

    def _next_turn(self) -> Turn:
        env = self._env
        rewards: dict[Any, float] = defaultdict(float)
        observations, terminations, truncations = {}, {}, {}
        while True:
            for agent, reward in env.rewards.items():
                rewards[agent] += reward
            alive = _alive(env.agents, env.terminations, env.truncations)
            for agent in env.agents:
                if agent not in alive and agent not in observations:
                    observations[agent] = deepcopy(env.observe(agent))
                    terminations[agent] = env.terminations[agent]
                    truncations[agent] = env.truncations[agent]
            if not alive or (selected := env.agent_selection) in alive:
                break
            env.step(None)
            if selected in env.agents:
                raise InvalidState(f'"{selected}" has finished, but step(None) did not remove it')
        observations |= {agent: env.observe(agent) for agent in env.agents if agent in alive}
        acting = {env.agent_selection} if alive else set()
        # A finished agent can be paid until its empty step, so it stays in the game till then.
        staying = set(env.agents) if alive else set()
        return Turn(observations, rewards, terminations, truncations, env.infos, staying, acting)


def _alive(agents: Any, terminations: Any, truncations: Any) -> set[Any]:
    return {agent for agent in agents if not (terminations.get(agent) or truncations.get(agent))}
