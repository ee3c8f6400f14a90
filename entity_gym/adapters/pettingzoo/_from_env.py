"""An environment of PettingZoo as a multi-agent game."""

from collections.abc import Mapping, Sequence
from copy import copy, deepcopy
from typing import Any

import numpy as np
from pettingzoo import AECEnv, ParallelEnv

from entity_gym.adapters._incoming import (
    MASK_KEY,
    ActionTranslator,
    Guest,
    Meanings,
    ObservationTranslator,
    shows_mask,
)
from entity_gym.adapters.pettingzoo._turns import AllAtOnce, OneByOne, Turn
from entity_gym.env import ActionSpace, MultiAgentEnvironment, Observation, ObsSpace
from entity_gym.errors import InvalidArgument, InvalidObservation


def from_pettingzoo(
    env: "ParallelEnv[Any, Any, Any] | AECEnv[Any, Any, Any]", structured: bool = False
) -> MultiAgentEnvironment:
    """Wrap a ``ParallelEnv`` or an ``AECEnv`` as a game. Closing the wrapper closes ``env``.

    Player ``i`` is ``env.possible_agents[i]``. Its spaces are converted as by
    :func:`~entity_gym.adapters.gymnasium.from_gymnasium`, which also explains ``structured``. An
    ``action_mask`` in the observation or in the info masks its actions.
    """
    if not isinstance(env, ParallelEnv | AECEnv):
        raise InvalidArgument(f"from_pettingzoo takes a ParallelEnv or an AECEnv, got {env!r}")
    if not len(getattr(env, "possible_agents", ())):
        raise InvalidArgument(f"{env} lists no possible_agents, and each player needs a slot")
    return _FromPettingZoo(env, structured)


class _Player:
    def __init__(self, env: Any, agent: Any, structured: bool, owners: tuple[str, str]) -> None:
        observations, actions = env.observation_space(agent), env.action_space(agent)
        self.agent, self.shows_mask = agent, shows_mask(observations, actions)
        skipped = MASK_KEY if self.shows_mask else None
        self.observations = ObservationTranslator(
            observations, structured, Meanings(), skipped, owners[0]
        )
        self.actions = ActionTranslator(actions, owner=owners[1])
        #: Where its global features lie among those of all players.
        self.columns = slice(0)
        self.acts = False
        #: What it last saw in this episode; None until it joins.
        self.shown: Observation | None = None


class _FromPettingZoo(Guest, MultiAgentEnvironment):
    def __init__(self, env: Any, structured: bool) -> None:
        super().__init__(env)
        self._turns = OneByOne(env) if isinstance(env, AECEnv) else AllAtOnce(env)
        agents = list(env.possible_agents)
        self._agents, self.num_players = set(agents), len(agents)
        actions = {agent: env.action_space(agent) for agent in agents}
        observations = {agent: env.observation_space(agent) for agent in agents}
        views = {each: (own, shows_mask(own, actions[each])) for each, own in observations.items()}
        owners = zip(_owners(views), _owners(actions), strict=True)
        self._players = [
            _Player(env, agent, structured, pair)
            for agent, pair in zip(agents, owners, strict=True)
        ]
        own_spaces = [player.observations.obs_space() for player in self._players]
        self._obs_space = _joined(own_spaces)
        self._blank_grids: dict[str, Any] = {}
        for player, space in zip(self._players, own_spaces, strict=True):
            self._blank_grids |= player.observations.blank_grids()
            if names := space.global_features:
                first = self._obs_space.global_features.index(names[0])
                player.columns = slice(first, first + len(names))

    def obs_space(self) -> ObsSpace:
        return deepcopy(self._obs_space)

    def action_space(self) -> dict[str, ActionSpace]:
        each = (player.actions.action_space for player in self._players)
        return deepcopy({name: space for own in each for name, space in own.items()})

    def reset(self) -> Sequence[Observation]:  # type: ignore[override]
        for player in self._players:
            player.shown = None
        return self._show(self._turns.reset(self._take_seed()))

    def act(  # type: ignore[override]
        self, actions: Sequence[Mapping[str, Any]]
    ) -> Sequence[Observation]:
        pairs = zip(self._players, actions, strict=True)
        chosen = {each.agent: each.actions.translate(own) for each, own in pairs if each.acts}
        return self._show(self._turns.step(chosen))

    def _show(self, turn: Turn) -> list[Observation]:
        if strangers := turn.alive - self._agents:
            raise InvalidObservation(f"the agents {strangers} are not among possible_agents")
        return [self._observe(player, turn) for player in self._players]

    def _observe(self, player: _Player, turn: Turn) -> Observation:
        agent, last = player.agent, player.shown
        alive, player.acts = agent in turn.alive, agent in turn.acting
        if last is not None and last.done:
            if alive:
                raise InvalidObservation(
                    f'"{agent}" had finished and is back; a player who is out must stay out'
                )
            obs = copy(last)
            obs.reward = 0.0
            return obs
        terminated, truncated = turn.terminations.get(agent), turn.truncations.get(agent)
        has_joined = alive or last is not None or terminated or truncated
        value = turn.observations.get(agent) if has_joined else None
        if value is not None:
            obs = self._widened(player, player.observations.translate(value, 0.0, False, False))
        elif alive:
            raise InvalidObservation(f'"{agent}" is among the agents, but has no observation')
        else:
            obs = copy(last or self._widened(player, Observation.empty()))
        obs.reward = float(turn.rewards.get(agent, 0.0))
        obs.done = not (alive if has_joined else turn.alive)
        obs.truncated = bool(obs.done and truncated and not terminated)
        obs.actions = {}
        if player.acts:
            holder: Any = value if player.shows_mask else turn.infos.get(agent) or {}
            obs.actions = player.actions.ask(holder.get(MASK_KEY))
        if has_joined:
            player.shown = copy(obs)  # The caller may change its own.
        return obs

    def _widened(self, player: _Player, obs: Observation) -> Observation:
        """With zeros for the global features and grids that it lacks."""
        if len(obs.global_features) < (width := len(self._obs_space.global_features)):
            features = np.zeros(width, np.float32)
            if len(obs.global_features):
                features[player.columns] = obs.global_features
            obs.global_features = features
        if len(obs.grids) < len(self._blank_grids):
            obs.grids = {**deepcopy(self._blank_grids), **obs.grids}
        return obs


def _owners(spaces: dict[Any, Any]) -> list[str]:
    """For each agent, what starts its names: the first agent with that space, if spaces differ."""
    kinds: list[tuple[Any, str]] = []
    owners = []
    for agent, space in spaces.items():
        owner = next((name for known, name in kinds if _same(known, space)), None)
        if owner is None:
            kinds.append((space, owner := f"{agent}."))
        owners.append(owner)
    return owners if len(kinds) > 1 else [""] * len(spaces)


def _same(first: Any, second: Any) -> bool:
    """`==` ignores the order of a `Dict`, which decides the order of the features."""
    return first is second or (first == second and repr(first) == repr(second))


def _joined(spaces: list[ObsSpace]) -> ObsSpace:
    features = dict.fromkeys(name for space in spaces for name in space.global_features)
    entities = {name: each for space in spaces for name, each in space.entities.items()}
    grids = {name: each for space in spaces for name, each in space.grids.items()}
    agree = all(space.bounds == spaces[0].bounds for space in spaces)
    return ObsSpace(list(features), entities, grids, spaces[0].bounds if agree else None)
