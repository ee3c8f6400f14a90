"""``entity-gym eval``"""

import json
from dataclasses import asdict
from typing import Any

import click

from entity_gym._play import RANDOM, Evaluation, evaluate_player, random_player
from entity_gym._util import counted
from entity_gym.cli import _learning, _players
from entity_gym.cli._options import Command, env_options
from entity_gym.cli._tracebacks import short_tracebacks
from entity_gym.rendering._internal import say


@click.command("eval", cls=Command, epilog=_players.PLAYER_HELP)
@click.argument("folder", metavar="PLAYER")
@click.option("--episodes", type=click.IntRange(min=1), default=1000, show_default=True)
@_players.json_option
@_players.greedy_option
@_players.max_steps_option
@click.option(
    "--opponent",
    metavar="PLAYER",
    help="For every seat but the first.  [default: the player itself]",
)
@env_options()
@_learning.fastest_backend_option
@_learning.processes_option
@_learning.device_option
@_learning.threads_option
@short_tracebacks()
def evaluate(
    folder: str,
    episodes: int,
    as_json: bool,
    greedy: bool,
    max_steps: int,
    opponent: str | None,
    name: str | None,
    kwargs: dict[str, Any],
    seed: int | None,
    backend: str | None,
    processes: int,
    device: str,
    threads: int,
) -> None:
    """Measure a player's mean return."""
    player, rival = _players.player_from(folder, greedy, device, threads), None
    if opponent == RANDOM:  # Here the word has always gone before a run of that name.
        rival = random_player()
    elif opponent is not None:
        rival = _players.player_from(opponent, False, device, threads)
    name, kwargs = _players.game_for([player, rival], name, kwargs)
    recipe = _learning.fastest_recipe(name, backend, kwargs)
    with _players.games_to_measure(recipe, episodes, processes, seed) as vec:
        result = evaluate_player(player, vec, episodes, seed, max_steps, rival)
    _players.warn_of_unfinished(result.unfinished, episodes, max_steps)
    if as_json:
        click.echo(json.dumps(asdict(result)))
    else:
        say(*_lines(result))


def _lines(result: Evaluation) -> list[str]:
    error = "" if result.standard_error is None else f" +/- {result.standard_error:.2g}"
    lines = [
        f"mean_return {result.mean_return:.4g}{error} over {counted(result.episodes, 'episode')}",
        f"mean_length {result.mean_length:.4g}",
    ]
    whose = ""
    if len(result.player_returns) > 1:
        lines.append("player_returns " + " ".join(f"{each:.4g}" for each in result.player_returns))
        whose = " over all players"
    if result.wins is not None and result.draws is not None:
        losses = result.episodes - result.wins - result.draws
        lines.append(f"wins {result.wins}, draws {result.draws}, losses {losses}")
    return lines + [f"env/{name} {mean:.4g}{whose}" for name, mean in result.metrics.items()]
