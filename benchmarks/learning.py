"""What `entity-gym train` and `clone` reach with the shipped settings, and how soon.

Each time is the wall time of the whole command. The comparison of samples/s needs the Python of a
virtual environment that `.ci/install-extras` has filled; the rest needs only the extra "learn".
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import NamedTuple

import enn
from harness import HERE, Report, Side


class Task(NamedTuple):
    env: str
    seconds: int
    least: float
    most: float | None = None
    kwargs: str = "{}"
    episodes: int = 2000


# The best return is 1, except in RockPaperScissors. That of MineSweeper is its share of wins.
TASKS = {
    "MultiArmedBandit": Task("MultiArmedBandit", 60, 0.95, episodes=500),
    "Xor": Task("Xor", 60, 0.95),
    "NotHotdog": Task("NotHotdog", 60, 0.95),
    "Count": Task("Count", 60, 0.95),
    "FloorIsLava": Task("FloorIsLava", 60, 0.95),
    "RockPaperScissors": Task("RockPaperScissors", 60, 0.9, 1.1, episodes=10_000),
    "cheat": Task("RockPaperScissors", 60, 1.9, kwargs='{"cheat": true}'),
    "CherryPick": Task("CherryPick", 300, 0.95, episodes=500),
    "MineSweeper": Task("MineSweeper", 600, 0.9),
}
CLONING_SECONDS, CLONING_SHARE = 300, 0.9
SPEED_GAMES = ["MineSweeper", "MultiSnake"]


def command(*arguments):
    """Its output, and the seconds that it took."""
    start = perf_counter()
    result = subprocess.run(
        [sys.executable, "-m", "entity_gym", *map(str, arguments)],
        env={**os.environ, "PYTHONPATH": str(HERE.parent)},
        capture_output=True,
        text=True,
    )
    if result.returncode:
        sys.exit(result.stderr)
    return result.stdout, perf_counter() - start


def measure(title, run, seed, episodes, seconds):
    output, _ = command("eval", run, "--episodes", episodes, "--seed", 1000 + seed, "--json")
    result = json.loads(output)
    mean, error = result["mean_return"], result["standard_error"]
    print(f"{title:<20}{seed:>5}{seconds:9.1f}{mean:9.3f} +/- {error:.3f}", flush=True)
    return mean


def training(report, title, folder, seeds):
    """Returns each seed's mean return."""
    task, returns, times = TASKS[title], {}, []
    for seed in seeds:
        run = folder / f"{title}-{seed}"
        env = "--env", task.env, "--kwargs", task.kwargs
        times.append(command("train", *env, "--out", run, "--seed", seed)[1])
        returns[seed] = measure(title, run, seed, task.episodes, times[-1])
    report.at_least(f"{title}, lowest return", min(returns.values()), task.least)
    if task.most is not None:
        report.at_most(f"{title}, highest return", max(returns.values()), task.most)
    report.at_most(f"{title}, most seconds", max(times), task.seconds)
    return returns


def cloning(report, folder, teachers):
    """The time includes recording the teacher."""
    shares, times = [], []
    for seed, teacher in teachers.items():
        agent, trace, run = (
            folder / f"{name}-{seed}" for name in ("MineSweeper", "trace", "clone")
        )
        size = "--steps", 500, "--num-envs", 64
        _, recording = command("record", "--agent", agent, *size, "--seed", seed, trace)
        times.append(recording + command("clone", trace, "--out", run, "--seed", seed)[1])
        shares.append(measure("cloning", run, seed, 2000, times[-1]) / teacher)
    report.at_least("cloning, lowest share of the teacher's return", min(shares), CLONING_SHARE)
    report.at_most("cloning, most seconds", max(times), CLONING_SECONDS)


def speed(report, runs, updates, threads):
    """Both have the same threads, and enn-trainer's default network, batches and epochs.

    Neither validates observations. The target is for the backend that `train` picks; the row of
    the Python backend shows the ratio where both sides step a Python game.
    """
    print(f"\n{'samples/s':<36}enn-trainer     ours  faster")
    ours = Side(sys.executable, PYTHONPATH=str(HERE.parent), OMP_NUM_THREADS=str(threads))
    with enn.side(enn.OLD_RELEASE, threads) as peer, ours:
        for game in SPEED_GAMES:
            rounds = [
                {
                    # Ours does not validate each observation, so theirs must not either.
                    "peer": peer("enn.seconds_per_sample", game, updates, False)["update"],
                    "python": ours("learning.seconds_per_sample", game, updates, "python"),
                    "fastest": ours("learning.seconds_per_sample", game, updates),
                }
                for _ in range(runs)
            ]
            for backend in ("python", "fastest"):
                before, after = (1 / median(each[s] for each in rounds) for s in ("peer", backend))
                ratio = median(each["peer"] / each[backend] for each in rounds)
                print(f"{f'{game}, {backend} backend':<36}{before:11.0f}{after:9.0f}{ratio:8.2f}")
            report.at_least(f"samples/s against enn-trainer, {game}", ratio, 2, aim=4)


def main():
    everything = [*TASKS, "cloning", "speed"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=everything, default=everything)
    parser.add_argument("--seeds", type=int, default=3, help="how many: 1, 2 and so on")
    parser.add_argument("--runs", type=int, default=5, help="of the comparison of samples/s")
    parser.add_argument("--updates", type=int, default=4, help="in each of those runs")
    parser.add_argument("--threads", type=int, default=1, help="torch's, in those runs")
    options = parser.parse_args()
    if min(options.seeds, options.runs, options.threads, options.updates - 1) < 1:
        parser.error("--seeds, --runs and --threads must be at least 1, and --updates at least 2")
    if "speed" in options.only and not (enn.OLD_RELEASE.exists() and enn.OLD_NUMPY.exists()):
        sys.exit(f"{sys.prefix} lacks entity-gym 0.1.10; run .ci/install-extras, or use --only")

    report, seeds = Report(), range(1, options.seeds + 1)
    wanted = {*options.only, "MineSweeper"} if "cloning" in options.only else set(options.only)
    with TemporaryDirectory() as name:
        if titles := [title for title in TASKS if title in wanted]:
            print(f"{'':<20} seed  seconds   return")
        returns = {title: training(report, title, Path(name), seeds) for title in titles}
        if "cloning" in wanted:
            cloning(report, Path(name), returns["MineSweeper"])
    if "speed" in wanted:
        speed(report, options.runs, options.updates, options.threads)
    report.finish()


if __name__ == "__main__":
    main()
