"""Samples per second, against the last release and against enn-trainer."""

import sys
from functools import partial
from statistics import median
from tempfile import TemporaryDirectory

import enn
from harness import HERE, Side, compare

from training.commands import metrics, samples_per_second, train_for

RELEASE_GAMES = ["MultiSnake", "DroneArena"]
ENN_GAMES = ["MineSweeper", "MultiSnake"]


def rate(seconds, *options, release=False):
    """That of the start of a run."""
    with TemporaryDirectory() as folder:
        train_for(seconds, folder, *options, "--seed", 1, release=release)
        return samples_per_second(metrics(folder))


def against_release(report, runs, seconds):
    """Each side has its own shipped settings, and one thread."""
    print(f"\n{'samples/s':<36}    release     ours  faster")
    for game in RELEASE_GAMES:
        ours = partial(rate, seconds, "--env", game)
        after, before, ratio = compare(ours, partial(ours, release=True), runs)
        print(f"{game:<36}{before:11.0f}{after:9.0f}{ratio:8.2f}", flush=True)
        report.at_least(f"samples/s against the release, {game}", ratio, 4, aim=10)


def against_enn(report, runs, updates, threads):
    """Both have the same threads, and enn-trainer's default network, batches and epochs.

    Neither validates observations. The target is for the backend that `train` picks; the row of
    the Python backend shows the ratio where both sides step a Python game.
    """
    print(f"\n{'samples/s':<36}enn-trainer     ours  faster")
    ours = Side(sys.executable, PYTHONPATH=str(HERE.parent), OMP_NUM_THREADS=str(threads))
    with enn.side(enn.OLD_RELEASE, threads) as peer, ours:
        for game in ENN_GAMES:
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
