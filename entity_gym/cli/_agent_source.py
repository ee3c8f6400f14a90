"""Build the agent that an option names."""

import inspect

from entity_gym._play import Agent
from entity_gym.cli._learning import names_a_run, start_torch
from entity_gym.env import Environment, VecEnv
from entity_gym.env._internal import build_seeded, derive_seed
from entity_gym.errors import InvalidArgument
from entity_gym.registry._internal import load


def build_agent(option: str, source: str, seed: int | None, env: Environment | VecEnv) -> Agent:
    if names_a_run(source):
        start_torch()
        from entity_gym.learn import PolicyAgent, load_policy

        own_seed = None if seed is None else derive_seed(seed, option)
        return PolicyAgent(load_policy(source, env), own_seed)
    if ":" not in source:
        raise InvalidArgument(
            f"{option} takes package.module:Class or file.py:Class, or the folder of a run; "
            f'got "{source}"'
        )
    factory = load(source)
    if inspect.isabstract(factory):
        missing = ", ".join(sorted(vars(factory)["__abstractmethods__"]))
        raise InvalidArgument(f'"{source}" must define {missing}')
    try:
        inspect.signature(factory).bind()
    except TypeError as error:
        raise InvalidArgument(f'"{source}" must need no arguments: {error}') from None
    agent: Agent = build_seeded(factory, seed)
    if not hasattr(agent, "act"):
        raise InvalidArgument(f'"{source}" must give an Agent, got {agent!r}')
    return agent
