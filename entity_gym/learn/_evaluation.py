"""Measure a policy's mean return."""

from __future__ import annotations

from entity_gym._play import Evaluation, evaluate_player
from entity_gym.device import DeviceEnv
from entity_gym.env import VecEnv
from entity_gym.learn._players import PlayerLike, as_player, for_players

__all__ = ["Evaluation", "evaluate"]  # Old pickles look for the class here.


def evaluate(
    policy: PlayerLike,
    vec: VecEnv | DeviceEnv,
    episodes: int,
    *,
    seed: int | None = None,
    greedy: bool = False,
    max_steps: int = 10_000,
    opponent: PlayerLike | None = None,
) -> Evaluation:
    """Play exactly ``episodes`` episodes. This resets ``vec``, and leaves it open.

    Each game plays a number of episodes that is fixed beforehand. Taking the first ones to end
    would favour short episodes.

    :param policy: Any player: a policy, a name as the commands take it, an ``Agent`` or its class,
        or a function from a whole batch to its actions.
    :param seed: Seeds the actions and ``vec``.
    :param greedy: A trained ``policy`` takes the likeliest action instead of drawing one.
    :param max_steps: Stop an episode that lasts this long.
    :param opponent: A player for every seat but the first.
    """
    rival = None if opponent is None else as_player(opponent)
    player = as_player(policy, greedy)
    return evaluate_player(player, for_players(vec), episodes, seed, max_steps, rival)
