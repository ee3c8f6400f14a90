"""A decision of an exported Skirmish agent against PolicyAgent. Needs the extras learn and onnx."""

import argparse
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import torch
from harness import Report, compare

from entity_gym import make_vec
from entity_gym.deploy import OnnxAgent
from entity_gym.examples import Skirmish, SkirmishBot
from entity_gym.learn import Config, PolicyAgent, export, load_policy, train


def brief_policy(seed):
    """A decision costs the same however well the policy plays."""
    with make_vec("Skirmish", 8, backend="python") as vec:
        return train(vec, Config.for_env("Skirmish", seed=seed, steps=1024))


def episode(seed):
    """What the first player is shown in a game between two bots."""
    game, bots, shown = Skirmish(), [SkirmishBot(), SkirmishBot()], []
    game.reseed(seed)
    both = game.reset()
    while not both[0].done:
        shown.append(both[0])
        both = game.act([bot.act(obs)[0] for bot, obs in zip(bots, both, strict=True)])
    return shown


def seconds_per_decision(agent, observations):
    agent.start_episode()
    start = perf_counter()
    for obs in observations:
        agent.act(obs)
    return (perf_counter() - start) / len(observations)


def exported_agent(policy, seed):
    with TemporaryDirectory() as folder:
        export(policy, path := Path(folder, "agent.onnx"))
        return OnnxAgent(path, seed)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--run", help="the folder of a run to time, in place of new policies")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--runs", type=int, default=15)
    options, report = parser.parse_args(), Report()
    torch.set_num_threads(1)
    for seed in range(options.seeds):
        policy = load_policy(options.run, Skirmish()) if options.run else brief_policy(seed)
        agents, shown = (PolicyAgent(policy, seed), exported_agent(policy, seed)), episode(seed)
        timers = [partial(seconds_per_decision, agent, shown) for agent in agents]
        slow, fast, ratio = compare(*timers, options.runs)
        print(f"Seed {seed}: PolicyAgent {slow * 1e3:.2f} ms, OnnxAgent {fast * 1e3:.2f} ms")
        report.at_least(f"Seed {seed}: PolicyAgent's time against OnnxAgent's", ratio, 2, aim=10)
    report.finish()


if __name__ == "__main__":
    main()
