"""What `entity-gym train` and `clone` reach with the shipped settings, and how soon.

Each time is the wall time of the whole command. All of it takes hours; with --keep and --only, it
can be done in parts. "enn", "RedBlueDoors" and "Breakout" need the Python of a virtual environment
that `.ci/install-extras` has filled; the rest needs only the extra "learn".
"""

import argparse
import sys
from tempfile import TemporaryDirectory

import enn
from harness import HERE, Report
from training import curves, rates, returns
from training.kept import Kept
from training.tasks import HARD, SOLVED

GROUPS = {"solved": [*SOLVED, "cloning"], "hard": list(HARD)}
EVERYTHING = [*GROUPS["solved"], *HARD, "curves", "speed", "enn"]


def parse():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=[*GROUPS, *EVERYTHING], default=EVERYTHING)
    add("--seeds", nargs="+", type=int, default=[1, 2, 3], help="which ones")
    add("--keep", metavar="DIR", help="keep the runs there, and repeat none that has finished")
    add("--aims", action="store_true", help="also train with the smaller budgets that are aims")
    add("--chart", default=HERE.parent / "docs" / "learning.png", help='the file for "curves"')
    add("--release-seconds", type=float, default=60, help="the most for a curve of the release")
    add("--runs", type=int, default=3, help='of each comparison in "speed" and "enn"')
    add("--seconds", type=float, default=10, help='of each run in "speed"')
    add("--updates", type=int, default=4, help='in each run of "enn"')
    add("--threads", type=int, default=1, help='torch\'s, in "enn"')
    options = parser.parse_args()
    if min(options.runs, options.threads, options.updates - 1) < 1:
        parser.error("--runs and --threads must be at least 1, and --updates at least 2")
    options.only = {title for each in options.only for title in GROUPS.get(each, [each])}
    if "enn" in options.only and not (enn.OLD_RELEASE.exists() and enn.OLD_NUMPY.exists()):
        sys.exit(f"{sys.prefix} lacks entity-gym 0.1.10; run .ci/install-extras, or use --only")
    return options


def learn(report, kept, options):
    if options.only & {*GROUPS["solved"], *HARD}:
        print(returns.HEADER)
    for title in filter(options.only.__contains__, EVERYTHING):
        if title in SOLVED:
            returns.solved(report, kept, title, options.seeds)
        elif title in HARD:
            returns.hard(report, kept, title, options.seeds, options.aims)
        elif title == "cloning":
            returns.cloning(report, kept, options.seeds)


def draw(kept, options):
    panels = {
        title: (task.least, runs, returns.release_curve(kept, title, options.release_seconds))
        for title, task in HARD.items()
        if (runs := returns.kept_curves(kept, title, options.seeds))
    }
    if not panels:
        sys.exit('there is no run to draw; add "hard" to --only, or give --keep')
    curves.draw(panels, options.chart)
    print(f"Drew {', '.join(panels)} in {options.chart}")


def main():
    options, report = parse(), Report()
    with TemporaryDirectory() as scratch:
        kept = Kept(options.keep or scratch)
        learn(report, kept, options)
        if "curves" in options.only:
            draw(kept, options)
        if options.keep and kept.commits:
            print(f"The runs in {options.keep} are of {', '.join(sorted(kept.commits))}")
    if "speed" in options.only:
        rates.against_release(report, options.runs, options.seconds)
    if "enn" in options.only:
        rates.against_enn(report, options.runs, options.updates, options.threads)
    report.finish()


if __name__ == "__main__":
    main()
