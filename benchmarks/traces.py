"""Traces against entity-gym 0.1.10. Run it with Python 3.10; it installs what it needs."""

import argparse
import os
from functools import partial
from statistics import geometric_mean, median
from tempfile import TemporaryDirectory

from core import EXAMPLES
from harness import OURS, PEER, Report, Side, compare, python_with

NUM_ENVS, STEPS = 256, 196  # 50,176 frames.
# Long episodes, one-step episodes, and episodes of varying length.
MEMORY_GAMES = ["MoveToOrigin", "Xor", "MineSweeper"]
READERS = {
    "iter_episodes": ("iter_episodes", {}),
    "batches": ("batches", {"batch_size": 512, "seed": 0}),
    "batches by return": ("batches", {"batch_size": 512, "seed": 0, "min_return": -1e9}),
}


def files(peer, ours, games, runs, folder, report):
    print(f"\n{'':<20}{'bytes per frame':^24}{'seconds to load version 1':^30}")
    print(f"{'':<20}  0.1.10    ours   ratio  0.1.10    ours   ratio")
    sizes, speeds = [], []
    for game in games:
        old, new = (os.path.join(folder, f"{game}.v{version}") for version in (1, 2))
        before = peer("traces.record", game, NUM_ENVS, STEPS, old) / (NUM_ENVS * STEPS)
        after = ours("traces.record", game, NUM_ENVS, STEPS, new) / (NUM_ENVS * STEPS)
        loads = [partial(side, "traces.load_time", old) for side in (peer, ours)]
        times = compare(*loads, runs)
        sizes.append(before / after)
        speeds.append(times[2])
        figures = before, after, sizes[-1], *times
        print(f"{game:<20}", *(f"{figure:7.3g}" for figure in figures), flush=True)
    report.at_least(
        "Load a version 1 file into episodes, and use them", geometric_mean(speeds), 4, 10
    )
    report.at_least("File size", geometric_mean(sizes), 4, 10)


def recording(ours, games, runs, folder, report):
    print(f"\n{'Recording adds, %':<20} elapsed  processor")
    shares = []
    for game in games:
        call = "traces.added_time", game, NUM_ENVS, STEPS, os.path.join(folder, "timed")
        shares.append(list(map(median, zip(*(ours(*call) for _ in range(runs)), strict=True))))
        print(f"{game:<20}{shares[-1][0] * 100:8.1f}{shares[-1][1] * 100:11.1f}", flush=True)
    elapsed, processor = (
        100 * geometric_mean(1 + share for share in column) - 100
        for column in zip(*shares, strict=True)
    )
    print(f"{'Geometric mean':<20}{elapsed:8.1f}{processor:11.1f}")
    report.at_most("Percent that recording adds to a step (aim 5)", elapsed, 15)


def memory(ours, games, folder, report):
    print(f"\n{'Peak MB':<40} 1x file 10x file")
    ratios = {title: [] for title in READERS}
    for game in games:
        paths = [os.path.join(folder, f"{game}.x{scale}") for scale in (1, 10)]
        for path, steps in zip(paths, (STEPS, 10 * STEPS), strict=True):
            ours("traces.record", game, NUM_ENVS, steps, path)
        for title, (method, options) in READERS.items():
            small, large = (ours("traces.peak_memory", p, method, **options) for p in paths)
            ratios[title].append(large / small)
            print(f"{game:<20}{title:<20}{small / 1e6:8.1f}{large / 1e6:9.1f}", flush=True)
    for title, each in ratios.items():
        report.at_most(f"Peak memory at 10 times the file, {title}", max(each), 1.3)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--ragged", choices=["numpy", "native"], default="numpy")
    parser.add_argument("--only", choices=["files", "recording", "memory"])
    parser.add_argument("--games", nargs="+", choices=EXAMPLES)
    options = parser.parse_args()
    report, games = Report(), options.games or EXAMPLES
    with (
        TemporaryDirectory() as folder,
        Side(python_with("peer", PEER)) as peer,
        Side(python_with("ours", OURS), ENTITY_GYM_RAGGED=options.ragged) as ours,
    ):
        if options.only in (None, "files"):
            files(peer, ours, games, options.runs, folder, report)
        if options.only in (None, "recording"):
            recording(ours, games, options.runs, folder, report)
        if options.only in (None, "memory"):
            memory(ours, options.games or MEMORY_GAMES, folder, report)
    report.finish()


if __name__ == "__main__":
    main()
