"""How the browser's viewer scales. It needs `pip install playwright`, and chromium on the PATH."""

import argparse
import os
import sys
from functools import partial
from tempfile import TemporaryDirectory

from harness import Report, Side, compare

NUM_ENVS, STEPS = 256, 196  # 50,176 frames.
# Episodes of one length, and of varying length.
GAMES = ["MoveToOrigin", "MineSweeper"]


def drawing(side, runs, folder, report):
    print(f"\n{'ms to draw a step':<20}{'1,000':>9}{'100':>9}")
    for title, placed in {"on a board": True, "in tables": False}.items():
        timers = []
        for entities in (1000, 100):
            path = os.path.join(folder, f"{entities}-{placed}.html")
            side("viewer.write_melee", entities, placed, path)
            timers.append(partial(side, "viewer.draw_time", path))
        many, few, ratio = compare(*timers, runs)
        print(f"{title:<20}{many * 1e3:9.1f}{few * 1e3:9.1f}", flush=True)
        report.at_most(f"Drawing 1,000 entities against 100, {title}", ratio, 10)


def opening(side, runs, folder, report):
    print(f"\n{'A late episode':<30} 10x file  1x file")
    for game in GAMES:
        short, long = (os.path.join(folder, f"{game}.x{scale}") for scale in (1, 10))
        side("traces.record", game, NUM_ENVS, STEPS, short)
        side("traces.record", game, NUM_ENVS, 10 * STEPS, long)
        in_short, steps = side("viewer.last_episode", short)
        in_long, _ = side("viewer.last_episode", long, steps)
        for timer, what, unit, scale in (
            ("viewer.open_time", "Time", "ms", 1e3),
            ("viewer.peak_memory", "Peak memory", "MB", 1e-6),
        ):
            calls = partial(side, timer, long, in_long), partial(side, timer, short, in_short)
            large, small, ratio = compare(*calls, runs)
            print(f"{game:<20}{unit:<10}{large * scale:9.1f}{small * scale:9.1f}", flush=True)
            report.at_most(f"{what} of replay --html at 10 times the file, {game}", ratio, 1.5)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--only", choices=["drawing", "opening"])
    options = parser.parse_args()
    report = Report()
    with TemporaryDirectory() as folder, Side(sys.executable) as side:
        if options.only in (None, "drawing"):
            drawing(side, options.runs, folder, report)
        if options.only in (None, "opening"):
            opening(side, options.runs, folder, report)
    report.finish()


if __name__ == "__main__":
    main()
