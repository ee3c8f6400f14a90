"""enn-trainer on this library against on entity-gym 0.1.10.

Run it with the Python of a virtual environment that `.ci/install-extras` has filled.
"""

import argparse
import os
import sys
from pathlib import Path
from statistics import median

from harness import HERE, Report, Side

GAMES = ["MultiSnake", "MineSweeper"]
OLD_RELEASE, OLD_NUMPY = (Path(sys.prefix, name) for name in ("entity-gym-0.1.10", "numpy-1.26"))


def side(library, threads=1):
    """Both sides have the same Python, torch and NumPy."""
    path = os.pathsep.join(map(str, [library, OLD_NUMPY]))
    return Side(
        sys.executable, PYTHONPATH=path, OMP_NUM_THREADS=str(threads), ENTITY_GYM_RAGGED="native"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--updates", type=int, default=3)
    parser.add_argument("--only", choices=GAMES)
    options = parser.parse_args()
    if not (OLD_RELEASE.exists() and OLD_NUMPY.exists()):
        sys.exit(f"{sys.prefix} lacks entity-gym 0.1.10; run .ci/install-extras on it")
    report = Report()
    with side(OLD_RELEASE) as peer, side(HERE.parent) as ours:
        print(f"{'':<44}  0.1.10    ours  faster")
        for game in [options.only] if options.only else GAMES:
            call = "enn.seconds_per_sample", game, options.updates
            pairs = [(peer(*call), ours(*call)) for _ in range(options.runs)]
            for span, title, shown in (
                ("update", "samples/s", lambda seconds: f"{1 / seconds:8.0f}"),
                ("update.rollout.step", "step span, us/sample", lambda s: f"{s * 1e6:8.1f}"),
            ):
                before, after = (median(pair[i][span] for pair in pairs) for i in (0, 1))
                ratio = median(old[span] / new[span] for old, new in pairs)
                print(f"{game + ', ' + title:<44}{shown(before)}{shown(after)}{ratio:8.2f}")
            report.at_least(f"enn-trainer's step span, {game}", ratio, 2)
    report.finish()


if __name__ == "__main__":
    main()
