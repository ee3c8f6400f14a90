"""``entity-gym record``"""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

import click
import numpy as np

from entity_gym import random_actions
from entity_gym._util import counted
from entity_gym.cli._agent_source import build_agent
from entity_gym.cli._learning import environment_of, load_run, names_a_run
from entity_gym.cli._options import backend_option, env_options
from entity_gym.cli._recording import append_option
from entity_gym.cli._trace_files import TraceCommand, trace_to_write, wants_progress_bar
from entity_gym.cli._tracebacks import short_tracebacks
from entity_gym.env import EnvList, VecActions, VecEnv, VecObs
from entity_gym.env._internal import derive_seed, encode_actions
from entity_gym.errors import InvalidAction
from entity_gym.registry._internal import recipe_for
from entity_gym.serialization import SampleRecordingVecEnv
from entity_gym.serialization._internal import progress

#: Gives the actions, and perhaps their log-probabilities and logits.
_Policy = Callable[[VecObs], tuple[VecActions, Any, Any]]


def _random_policy(games: VecEnv, seed: int | None) -> _Policy:
    rng = np.random.default_rng(seed)
    return lambda batch: (random_actions(batch, games.action_space(), rng), None, None)


def _trained_policy(games: VecEnv, folder: str, seed: int | None) -> _Policy:
    from entity_gym.learn import load_policy
    from entity_gym.learn._internal import act_for_trace

    policy, rng = load_policy(folder, games), np.random.default_rng(seed)
    return lambda batch: act_for_trace(policy, batch, rng)


def _agent_policy(games: EnvList, source: str, seed: int | None) -> _Policy:
    """An agent for each slot, since an agent may have a memory."""
    seeds = [None if seed is None else derive_seed(seed, f"agent {i}") for i in range(len(games))]
    agents = [build_agent("--agent", source, each, games) for each in seeds]

    def policy(batch: VecObs) -> tuple[VecActions, None, None]:
        answers = []
        for agent, obs in zip(agents, games.last_obs, strict=True):
            answer = agent.act(obs)
            if not isinstance(answer, tuple) or len(answer) != 2:
                raise InvalidAction(f"act must return (actions, predicted return), got {answer!r}")
            answers.append((obs, answer[0]))
        return encode_actions(answers, games.obs_space(), games.action_space()), None, None

    return policy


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
        if agent is None:
            games = stack.enter_context(recipe.vectorize(num_envs, seed=seed))
            policy = _random_policy(games, seed)
        elif names_a_run(agent):
            games = stack.enter_context(recipe.vectorize(num_envs, seed=seed))
            policy = _trained_policy(games, agent, seed)
        else:  # An Agent answers one observation at a time.
            games = stack.enter_context(EnvList(recipe, num_envs, seed))
            policy = _agent_policy(games, agent, seed)
        with (
            SampleRecordingVecEnv(games, file, subsample, append=append, **header) as vec,
            suppress(KeyboardInterrupt),
            progress(wants_progress_bar(), "Recording", steps, " steps") as bar,
        ):
            batch = vec.reset()
            while played < steps:
                actions, log_probs, logits = policy(batch)
                batch = vec.act(actions, None, log_probs, logits)
                played += 1
                bar.update(1)
    click.echo(
        f"Recorded {counted(played, 'step')} of {counted(num_envs, 'environment')} to {file}"
    )
