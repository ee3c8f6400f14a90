"""Measure a player's mean return."""

from dataclasses import dataclass, field

from entity_gym._play.matches import outcomes, play_episodes
from entity_gym._play.sources import Player
from entity_gym._play.table import versus
from entity_gym._util import at_least, plain_name
from entity_gym.env import VecEnv
from entity_gym.env._internal import derive_seed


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
    #: The mean of each of the game's own metrics, over all players: an opponent's count too.
    #: They cover at least one episode of each game, and a game may add to them after ``max_steps``.
    #: Behind a wrapper or in workers, give the games ``autoreset=False``, or those that are done
    #: early go on and add more episodes to these means.
    metrics: dict[str, float] = field(default_factory=dict)
    #: With an opponent, the episodes in which the policy had the higher return, and the same one.
    wins: int | None = None
    draws: int | None = None

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update({"metrics": {}} | state)  # Older pickles have none.


def evaluate_player(
    player: Player,
    vec: VecEnv,
    episodes: int,
    seed: int | None,
    max_steps: int,
    opponent: Player | None,
) -> Evaluation:
    """The opponent, if there is one, plays every seat but the first."""
    episodes, max_steps = at_least(1, "episodes", episodes), at_least(1, "max_steps", max_steps)
    seed = None if seed is None else derive_seed(seed, "evaluation")
    table = versus(player, opponent, vec, seed)
    played = play_episodes(vec, table, episodes, seed, max_steps)
    is_own = table.seating[: vec.num_players] == 0

    # The players of one game are not independent, so each game is one measurement.
    own = played.returns[:, is_own].mean(axis=1)
    results = None if opponent is None else outcomes(played.returns, is_own).tolist()
    return Evaluation(
        float(own.mean()),
        float(own.std(ddof=1) / episodes**0.5) if episodes > 1 else None,
        float(played.lengths.mean()),
        episodes,
        int(played.unfinished.sum()),
        played.returns.mean(axis=0).tolist(),
        {plain_name(name): float(each.mean) for name, each in played.metrics.items() if each.count},
        results and results.count(1),
        results and results.count(0),
    )
