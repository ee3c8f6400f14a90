"""``entity-gym record``"""

from contextlib import ExitStack, suppress
from typing import Any

import click
import numpy as np

from entity_gym._play import AgentsPlayer, BatchPlayer, RandomPlayer
from entity_gym._util import counted
from entity_gym.cli._agent_source import build_agent
from entity_gym.cli._learning import environment_of, load_run, names_a_run
from entity_gym.cli._options import backend_option, env_options
from entity_gym.cli._recording import append_option
from entity_gym.cli._trace_files import TraceCommand, trace_to_write, wants_progress_bar
from entity_gym.cli._tracebacks import short_tracebacks
from entity_gym.env import EnvList, VecEnv
from entity_gym.env._internal import EpisodeTracker, derive_seed
from entity_gym.registry._internal import recipe_for
from entity_gym.serialization import SampleRecordingVecEnv
from entity_gym.serialization._internal import progress


def _player(games: VecEnv, source: str | None, seed: int | None) -> BatchPlayer:
    if source is None:
        return RandomPlayer(games.action_space(), np.random.default_rng(seed))
    if names_a_run(source):
        from entity_gym.learn import load_policy
        from entity_gym.learn._internal import PolicyPlayer

        return PolicyPlayer(load_policy(source, games), np.random.default_rng(seed), for_trace=True)
    assert isinstance(games, EnvList)
    # An agent for each slot, since an agent may have a memory.
    seeds = [None if seed is None else derive_seed(seed, f"agent {i}") for i in range(len(games))]
    return AgentsPlayer([build_agent("--agent", source, each, games) for each in seeds], games)


@click.command(cls=TraceCommand)
@env_options()
@backend_option
@click.option("--steps", type=click.IntRange(min=1), required=True, help="For each environment.")
@click.option("--num-envs", type=click.IntRange(min=1), default=1, show_default=True)
@click.option(
    "--agent",
    metavar="DIR",
    help="A trained policy, by default on its own environment; or an Agent, as "
    "package.module:Class or file.py:Class.  [default: a random one]",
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
    subsample: int,
    append: bool,
    file: str,
) -> None:
    """Record an agent's play to FILE. Ctrl-C stops, and keeps what was played."""
    if agent is not None and names_a_run(agent):
        name, kwargs = environment_of(load_run(agent), name, kwargs)
    if name is None:
        raise click.UsageError("Missing option '--env'.")
    recipe = recipe_for(name, backend, kwargs)
    header: dict[str, Any] = {"env_name": name, "env_kwargs": recipe.game_kwargs, "seed": seed}
    played = 0
    with ExitStack() as stack:
        if agent is None or names_a_run(agent):
            games = stack.enter_context(recipe.vectorize(num_envs, seed=seed))
        else:  # An Agent answers one observation at a time.
            games = stack.enter_context(EnvList(recipe, num_envs, seed))
        num_envs = len(games) // games.num_players  # Another library's vectorizer may choose it.
        player = _player(games, agent, seed)
        episodes = EpisodeTracker(len(games), games.num_players)
        with (
            SampleRecordingVecEnv(games, file, subsample, append=append, **header) as vec,
            suppress(KeyboardInterrupt),
            progress(wants_progress_bar(), "Recording", steps, " steps") as bar,
        ):
            batch = vec.reset()
            while played < steps:
                actions, log_probs, logits = player.decide(batch, episodes.starting)
                batch = vec.act(actions, None, log_probs, logits)
                episodes.step(batch, vec.autoreset)
                played += 1
                bar.update(1)
    click.echo(
        f"Recorded {counted(played, 'step')} of {counted(num_envs, 'environment')} to {file}"
    )
