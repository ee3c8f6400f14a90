"""`train --device cuda` on MultiSnake with the shipped settings. It needs "learn" and "cuda".

With `--device cpu` it runs the same commands on a `DeviceEnv` on the CPU, and has no targets.
"""

import argparse
import json
from functools import partial
from math import inf
from statistics import mean
from tempfile import TemporaryDirectory

from harness import HERE, Report, compare
from training.commands import evaluate, metrics, train_for
from training.rates import rate

# The backend, then what must be reached and the aim: in millions of samples/s, and as many times
# the release. The latter are the former over the 49,000 that the release reaches on an H200.
RATES = {"cuda": ((2, 15), (40, 300)), "c": ((0.5, 2), (10, 40))}
#: The release's fastest settings on a GPU.
RELEASE_SETTINGS = ["num_envs=8192", "minibatch_size=16384", "epochs=1", "steps=100000000"]
#: A budget for which `train` picks the largest batches that suit the card.
RATE_STEPS = 200_000_000
GOAL, AIM, SECONDS = 0.9, 0.99, 60
#: One update's mean return is too noisy to say that a level is reached.
WINDOW = 5


def game(backend, device):
    kwargs = json.dumps({"device": device} if backend == "cuda" and device == "cpu" else {})
    return "--env", "MultiSnake", "--backend", backend, "--kwargs", kwargs, "--device", device


def rates(report, options):
    settings = [part for each in RELEASE_SETTINGS * options.on_gpu for part in ("--set", each)]
    release = partial(rate, options.seconds, *game("c", options.device), *settings, release=True)
    for backend, (millions, times) in RATES.items():
        title = f"Samples/s with the {backend} backend"
        ours = partial(rate, options.seconds, *game(backend, options.device), "--steps", RATE_STEPS)
        # The release comes from git's history, which a copy of the files lacks.
        if (HERE.parent / ".git").exists():
            after, before, ratio = compare(ours, release, options.runs)
            print(f"{title}: {after:,.0f}, {ratio:.1f} times the release's {before:,.0f}")
            if options.on_gpu:
                report.at_least(f"{title}, against the release", ratio, *times)
        else:
            after = mean(ours() for _ in range(options.runs))
            print(f"{title}: {after:,.0f}; without git's history, the release is not run")
        if options.on_gpu:
            report.at_least(f"{title}, in millions", after / 1e6, *millions)


def seconds_to(level, rows, whole_command):
    """All that the command took beyond the run's own clock counts as start-up."""
    scored = [row for row in rows if "mean_return" in row]
    for end in range(WINDOW, len(scored) + 1):
        if mean(row["mean_return"] for row in scored[end - WINDOW : end]) >= level:
            return whole_command - rows[-1]["seconds"] + scored[end - 1]["seconds"]
    return inf


def learning(report, options):
    results = []
    for seed in options.seeds:
        with TemporaryDirectory() as folder:
            arguments = *game("cuda", options.device), "--seed", seed
            seconds = train_for(options.limit, folder, *arguments)
            goal, aim = (seconds_to(level, metrics(folder), seconds) for level in (GOAL, AIM))
            final = evaluate(folder, 2000, seed, "--backend", "c", "--kwargs", "{}")["mean_return"]
        reached = f"{GOAL} after {goal:.0f} s, {AIM} after {aim:.0f} s"
        print(f"Seed {seed}: {reached}; eval gives {final:.3f} after {seconds:.0f} s", flush=True)
        results.append((goal, aim, final))
    if options.on_gpu:
        goals, aims, finals = zip(*results, strict=True)
        report.at_most(f"Most seconds to {GOAL}, start-up included", max(goals), SECONDS)
        report.note(f"Most seconds to {AIM}, start-up included", max(aims), f"aim {SECONDS}")
        report.at_least("Lowest return by eval, on the C backend", min(finals), GOAL, AIM)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--runs", type=int, default=1, help="for each rate")
    parser.add_argument("--seconds", type=float, default=10, help="of each of those runs")
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3], help="which ones")
    parser.add_argument("--limit", type=float, default=SECONDS, help="a seed's seconds of training")
    options = parser.parse_args()
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    options.on_gpu = options.device != "cpu"
    report = Report()
    rates(report, options)
    learning(report, options)
    report.finish()


if __name__ == "__main__":
    main()
