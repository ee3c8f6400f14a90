"""The players that options name, and the game that they play."""

import os
from collections.abc import Iterable
from itertools import chain, count
from typing import Any

import click

from entity_gym._play import Agent, Bot, Player, load_player, start_episode
from entity_gym._util import counted
from entity_gym.cli._learning import environment_of, start_torch
from entity_gym.env import Action, Environment, Observation, VecEnv
from entity_gym.env._internal import Vectorizer, derive_seed
from entity_gym.registry._internal import Recipe
from entity_gym.rendering._internal import warn

PLAYER_HELP = (
    'A PLAYER is "random", the folder of a run, an exported .onnx file, or an Agent as '
    "file.py:Class or package.module:Class. A trained one brings its own environment."
)

# The games that run side by side in a measurement.
_MOST_GAMES = 128

greedy_option = click.option(
    "--greedy", is_flag=True, help="A trained player takes its likeliest action, and draws none."
)
max_steps_option = click.option(
    "--max-steps",
    type=click.IntRange(min=1),
    default=10_000,
    show_default=True,
    help="Stop an episode that lasts this long.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")


def player_from(source: str, greedy: bool = False, device: str = "cpu", threads: int = 1) -> Player:
    if os.path.isdir(os.path.expanduser(source)):
        start_torch(threads)
    return load_player(source, greedy, device)


def game_for(
    players: Iterable[Player | None], name: str | None, kwargs: dict[str, Any]
) -> tuple[str, dict[str, Any]]:
    """The name and arguments of the first trained player's game, but for those that are given."""
    for player in players:
        if player is not None and player.is_trained:
            return environment_of(player, name, kwargs)
    if name is None:
        raise click.UsageError("Missing option '--env'.")
    return name, kwargs


def games_to_measure(recipe: Recipe, wanted: int, processes: int, seed: int | None) -> VecEnv:
    """Workers must be told at the start that a game is to rest once it has played its share."""
    options = {}
    if processes:
        with recipe.vectorize(1, seed=0) as probe:
            options = {"autoreset": False} if isinstance(probe, Vectorizer) else {}
    return recipe.vectorize(min(wanted, _MOST_GAMES), processes, seed=seed, **options)


def agent_of(player: Player, env: Environment, seed: int | None, option: str) -> Agent:
    """The agent for an option of `play`."""
    if isinstance(player, Bot):
        return _BotForEachSeat(player, env, seed)
    return player.agent(env, None if seed is None else derive_seed(seed, option))


class _BotForEachSeat(Agent):
    """A bot may have a memory, so each seat that it is copied to gets a new one."""

    def __init__(self, bot: Bot, env: Environment, seed: int | None) -> None:
        later = (None if seed is None else derive_seed(seed, seat) for seat in count())
        self._first = bot.agent(env, seed)
        self._agents = chain([self._first], (bot.agent(env, each) for each in later))

    def act(self, obs: Observation) -> tuple[dict[str, Action], float]:
        return self._first.act(obs)

    def start_episode(self) -> None:
        start_episode(self._first)

    def _for_another_player(self) -> Agent:
        return next(self._agents)


def warn_of_unfinished(unfinished: int, episodes: int, max_steps: int) -> None:
    if unfinished:
        warn(
            f"{unfinished} of {counted(episodes, 'episode')} had not ended after "
            f"--max-steps {max_steps}, and count with their return so far"
        )
