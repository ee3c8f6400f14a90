"""The vectorized backends against entity-gym 0.1.10's EnvList. Run it with Python 3.10."""

import argparse
from functools import partial
from importlib import import_module

from harness import OURS, PEER, Report, Side, compare, python_with

NUM_ENVS = 4096
# Backend, game, steps per run, must reach, aim.
SPEEDUPS = [
    ("numpy", "MineSweeper", 300, 75, 150),
    ("numpy", "MultiSnake", 300, 30, 75),
    ("numpy", "Minefield", 300, 30, 75),
    ("c", "MineSweeper", 300, 500, 1000),
]
# Fewer, since each takes a quarter of a second.
PEER_STEPS = 12
# Modules beside this one with further rows: `measure(peer, ours, options, report)`.
MORE = ["backends_native"]


def speedups(peer, ours, options, report):
    print(f"Nanoseconds per game step, {NUM_ENVS:,} games\n{'':<20}  0.1.10    ours   ratio")
    for backend, game, steps, target, aim in SPEEDUPS:
        title = f"{backend} {game}"
        if options.only.lower() in title.lower():
            before, after, ratio = compare(
                partial(peer, "stepping.step_time", game, NUM_ENVS, PEER_STEPS),
                partial(ours, "backends_sides.step_time", game, backend, NUM_ENVS, steps),
                options.runs,
            )
            print(f"{title:<20}{before * 1e9:8.0f}{after * 1e9:8.0f}{ratio:8.1f}", flush=True)
            report.at_least(f"{title} against 0.1.10's EnvList", ratio, target, aim)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--ragged", choices=["numpy", "native"], default="numpy")
    parser.add_argument("--only", default="", help='part of a title, such as "numpy"')
    options = parser.parse_args()
    report = Report()
    with (
        Side(python_with("peer", PEER)) as peer,
        Side(python_with("ours", OURS), ENTITY_GYM_RAGGED=options.ragged) as ours,
    ):
        for measure in [speedups, *[import_module(name).measure for name in MORE]]:
            measure(peer, ours, options, report)
    report.finish()


if __name__ == "__main__":
    main()
