"""``entity-gym compare``"""

import json
import secrets
from dataclasses import asdict
from math import comb
from typing import Any

import click

from entity_gym._play import Standings, Tournament
from entity_gym.cli import _learning, _players
from entity_gym.cli._options import Command, env_options
from entity_gym.cli._trace_files import wants_progress_bar
from entity_gym.cli._tracebacks import short_tracebacks
from entity_gym.rendering._internal import say, table
from entity_gym.serialization._internal import progress


@click.command(cls=Command, epilog=_players.PLAYER_HELP)
@click.argument("sources", metavar="PLAYER PLAYER...", nargs=-1)
@click.option(
    "--games", type=click.IntRange(min=1), default=200, show_default=True, help="For each pair."
)
@_players.json_option
@_players.greedy_option
@_players.max_steps_option
@env_options()
@_learning.fastest_backend_option
@_learning.processes_option
@_learning.device_option
@_learning.threads_option
@short_tracebacks()
def compare(
    sources: tuple[str, ...],
    games: int,
    as_json: bool,
    greedy: bool,
    max_steps: int,
    name: str | None,
    kwargs: dict[str, Any],
    seed: int | None,
    backend: str | None,
    processes: int,
    device: str,
    threads: int,
) -> None:
    """Rank players. Every pair plays on the same seeds, with the seats swapped."""
    if len(sources) < 2:
        raise click.UsageError("give at least two players")
    players = [_players.player_from(each, greedy, device, threads) for each in sources]
    name, kwargs = _players.game_for(players, name, kwargs)
    recipe = _learning.fastest_recipe(name, backend, kwargs)
    seed = secrets.randbits(63) if seed is None else seed
    with _players.games_to_measure(recipe, games - games // 2, processes, seed) as vec:
        total = games * (len(players) if vec.num_players == 1 else comb(len(players), 2))
        with progress(wants_progress_bar(), "Playing", total, " games") as bar:
            standings = Tournament(vec, seed, max_steps, bar.update).standings(players, games)
    _players.warn_of_unfinished(standings.unfinished, total, max_steps)
    if as_json:
        click.echo(json.dumps(asdict(standings)))
    else:
        say(*table(_rows(standings)), "Each cell has the wins, draws and losses of its row.")


def _rows(standings: Standings) -> list[list[str]]:
    """The best player first."""
    wins, draws, ratings = standings.wins, standings.draws, standings.ratings
    order = sorted(range(len(ratings)), key=lambda player: -ratings[player])
    rows = [["", "Player", "Rating", *(f"against {rank + 1}" for rank in range(len(order)))]]
    for rank, a in enumerate(order):
        rating = f"{round(ratings[a]):+5d} +/- {standings.rating_errors[a]:.0f}"
        results = ["" if a == b else f"{wins[a][b]}-{draws[a][b]}-{wins[b][a]}" for b in order]
        rows.append([str(rank + 1), standings.players[a], rating, *results])
    return rows
