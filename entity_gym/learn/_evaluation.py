"""Measure a policy's mean return."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from entity_gym._play import BatchPlayer, FunctionPlayer, Versus, require_same_spaces
from entity_gym._util import at_least
from entity_gym.env import VecActions, VecEnv, VecObs
from entity_gym.env._internal import derive_seed
from entity_gym.errors import InvalidArgument
from entity_gym.learn._agent import PolicyPlayer
from entity_gym.learn._games import RunningGames
from entity_gym.learn._policy import Policy

Opponent = Callable[[VecObs], VecActions]


@dataclass(frozen=True)
class Evaluation:
    """What :func:`evaluate` found. An episode is a whole game, with all its players."""

    #: The mean total reward, over the episodes and the players that the policy played.
    mean_return: float
    #: The standard error of that mean; ``None`` for one episode.
    standard_error: float | None
    #: The mean number of steps.
    mean_length: float
    #: The number of episodes.
    episodes: int
    #: How many of them ``max_steps`` stopped. They count with their return so far.
    unfinished: int
    #: The mean return of each player.
    player_returns: list[float]


def evaluate(
    policy: Policy,
    vec: VecEnv,
    episodes: int,
    *,
    seed: int | None = None,
    greedy: bool = False,
    max_steps: int = 10_000,
    opponent: Opponent | BatchPlayer | None = None,
) -> Evaluation:
    """Play exactly ``episodes`` episodes. This resets ``vec``, and leaves it open.

    Each game plays a number of episodes that is fixed beforehand. Taking the first ones to end
    would favour short episodes.

    :param seed: Seeds the actions and ``vec``.
    :param greedy: Take the likeliest action instead of drawing one.
    :param max_steps: Stop an episode that lasts this long.
    :param opponent: A function from a batch to its actions. It plays every player but the first.
    """
    episodes, max_steps = at_least(1, "episodes", episodes), at_least(1, "max_steps", max_steps)
    require_same_spaces(policy, vec.obs_space(), vec.action_space())
    players = vec.num_players
    if opponent is not None and players == 1:
        raise InvalidArgument("an opponent needs a multi-agent game; this one has one player")
    seed = None if seed is None else derive_seed(seed, "evaluation")
    games = RunningGames(vec, seed)
    player: BatchPlayer = PolicyPlayer(policy, None if greedy else np.random.default_rng(seed))
    if opponent is not None:
        others = opponent if isinstance(opponent, BatchPlayer) else FunctionPlayer(opponent)
        player = Versus(player, others, players)
    to_play = np.bincount(
        np.arange(episodes) % (len(vec) // players), minlength=len(vec) // players
    )

    returns, lengths, unfinished = [], [], 0
    totals = np.zeros(len(vec))  # A player who is out keeps its return until the game is over.
    while to_play.any():
        result, progress = games.step(player.decide(games.batch, games.episodes.starting).actions)
        np.copyto(totals, progress.returns, where=progress.played)
        length = progress.lengths.reshape(-1, players).max(axis=1)
        over = np.reshape(result.done, (-1, players)).all(axis=1)
        stopped = ~over & (length >= max_steps) & (to_play > 0)
        counted = (over | stopped) & (to_play > 0)
        returns += totals.reshape(-1, players)[counted].tolist()
        lengths += length[counted].tolist()
        to_play -= counted
        if stopped.any():
            unfinished += int(stopped.sum())
            games.restart(stopped.repeat(players))

    # The players of one game are not independent, so each game is one measurement.
    by_player = np.array(returns)
    own = by_player.mean(axis=1) if opponent is None else by_player[:, 0]
    return Evaluation(
        float(own.mean()),
        float(own.std(ddof=1) / episodes**0.5) if episodes > 1 else None,
        float(np.mean(lengths)),
        len(own),
        unfinished,
        by_player.mean(axis=0).tolist(),
    )
