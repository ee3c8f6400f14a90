"""``entity-gym record``"""

from contextlib import ExitStack, suppress
from typing import Any

import click

from entity_gym._play import Bot, random_player, versus
from entity_gym._util import counted
from entity_gym.cli._options import backend_option, env_options
from entity_gym.cli._players import PLAYER_HELP, game_for, player_from
from entity_gym.cli._recording import append_option
from entity_gym.cli._trace_files import TraceCommand, trace_to_write, wants_progress_bar
from entity_gym.cli._tracebacks import short_tracebacks
from entity_gym.env import EnvList, VecEnv
from entity_gym.env._internal import EpisodeTracker
from entity_gym.registry._internal import recipe_for
from entity_gym.serialization import SampleRecordingVecEnv
from entity_gym.serialization._internal import progress


@click.command(cls=TraceCommand, epilog=PLAYER_HELP)
@env_options()
@backend_option
@click.option("--steps", type=click.IntRange(min=1), required=True, help="For each environment.")
@click.option("--num-envs", type=click.IntRange(min=1), default=1, show_default=True)
@click.option("--agent", metavar="PLAYER", help="Who plays.  [default: random]")
@click.option(
    "--opponent", metavar="PLAYER", help="For every seat but the first.  [default: as --agent]"
)
@click.option(
    "--subsample", type=click.IntRange(min=1), default=1, help="Keep one frame in this many."
)
@append_option
@click.argument("file", type=trace_to_write)
@short_tracebacks()
def record(
    name: str | None,
    kwargs: dict[str, Any],
    seed: int | None,
    backend: str | None,
    steps: int,
    num_envs: int,
    agent: str | None,
    opponent: str | None,
    subsample: int,
    append: bool,
    file: str,
) -> None:
    """Record an agent's play to FILE. Ctrl-C stops, and keeps what was played."""
    source = random_player() if agent is None else player_from(agent)
    rival = None if opponent is None else player_from(opponent)
    name, kwargs = game_for([source, rival], name, kwargs)
    recipe = recipe_for(name, backend, kwargs)
    header: dict[str, Any] = {"env_name": name, "env_kwargs": recipe.game_kwargs, "seed": seed}
    played = 0
    with ExitStack() as stack:
        # Slower for games in NumPy or C, but a seed has always given a lone bot these games.
        if isinstance(source, Bot) and rival is None:
            games: VecEnv = stack.enter_context(EnvList(recipe, num_envs, seed))
        else:
            games = stack.enter_context(recipe.vectorize(num_envs, seed=seed))
        num_envs = len(games) // games.num_players  # Another library's vectorizer may choose it.
        table = versus(source, rival, games, seed)
        for player in table.players:
            player.for_trace = True
        episodes = EpisodeTracker(len(games), games.num_players)
        with (
            SampleRecordingVecEnv(games, file, subsample, append=append, **header) as vec,
            suppress(KeyboardInterrupt),
            progress(wants_progress_bar(), "Recording", steps, " steps") as bar,
        ):
            batch = vec.reset()
            while played < steps:
                actions, log_probs, logits, values = table.decide(batch, episodes.starting)
                batch = vec.act(actions, None, log_probs, logits, values)
                episodes.step(batch, vec.autoreset)
                played += 1
                bar.update(1)
    click.echo(
        f"Recorded {counted(played, 'step')} of {counted(num_envs, 'environment')} to {file}"
    )
