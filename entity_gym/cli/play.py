"""``entity-gym play``"""

from contextlib import closing
from typing import Any

import click
import numpy as np

from entity_gym._play import Agent, RandomAgent
from entity_gym._util import counted
from entity_gym.cli._options import backend_option, env_options
from entity_gym.cli._players import PLAYER_HELP, agent_of, game_for, player_from
from entity_gym.cli._recording import RecordedView, append_option
from entity_gym.cli._trace_files import TraceCommand, trace_to_write
from entity_gym.cli._tracebacks import short_tracebacks
from entity_gym.cli._web import WebSettings, play_in_browser, web_options
from entity_gym.env._internal import build_seeded, reseed_env
from entity_gym.registry._internal import recipe_for
from entity_gym.runner import CliRunner


@click.command(cls=TraceCommand, epilog=PLAYER_HELP)
@env_options(default="MoveToOrigin")
@backend_option
@click.option("--random", "at_random", is_flag=True, help="Watch a random agent play one episode.")
@click.option(
    "--agent",
    "source",
    metavar="PLAYER",
    help="Watch this player play.",
)
@click.option("--advise", is_flag=True, help="You play, and the agent suggests each action.")
@click.option(
    "--player", type=int, default=0, help="The player that you are in a multi-agent game."
)
@click.option(
    "--opponent",
    metavar="PLAYER",
    help="It plays all the other seats.  [default: a random one]",
)
@click.option("--record", "file", type=trace_to_write, help="Record the episode to this trace.")
@append_option
@web_options
@short_tracebacks()
def play(
    name: str,
    kwargs: dict[str, Any],
    seed: int | None,
    backend: str | None,
    at_random: bool,
    source: str | None,
    advise: bool,
    player: int,
    opponent: str | None,
    file: str | None,
    append: bool,
    web: WebSettings | None,
) -> None:
    """Play an episode in the terminal. Answer with a number or a label; q quits.

    With --web, play in a browser, with keys and mouse.
    """
    if append and file is None:
        raise click.UsageError("--append needs --record FILE")
    if at_random and source is not None:
        raise click.UsageError("give either --random or --agent")
    if advise and source is None:
        raise click.UsageError("--advise needs --agent")
    own, other = (None if each is None else player_from(each) for each in (source, opponent))
    name, kwargs = game_for([own, other], name, kwargs)
    recipe = recipe_for(name, backend, kwargs)
    with closing(build_seeded(recipe, seed)) as env:
        if seed is not None:
            reseed_env(env, seed)
        agent: Agent | None = RandomAgent(env, np.random.default_rng(seed)) if at_random else None
        if own is not None:
            agent = agent_of(own, env, seed, "--agent")
        rival = None if other is None else agent_of(other, env, seed, "--opponent")
        header = {"env_name": name, "env_kwargs": recipe.game_kwargs, "seed": seed}
        if web is not None:
            play_in_browser(web, env, agent, advise, player, rival, file, append, header)
            return
        runner = CliRunner(env, agent, agent is None or advise, player, rival)
        if file is None:
            runner.run()
            return
        with closing(RecordedView(runner._player_view, env, file, append=append, **header)) as view:
            runner._player_view = view
            runner.run()
        click.echo(f"Recorded {counted(view.steps, 'step')} to {file}")
