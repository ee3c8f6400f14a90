"""Today's code against the last release. Run it with Python 3.10; it installs what it needs."""

import argparse
from functools import partial
from statistics import geometric_mean

from core import COMPARISONS, GAMES
from harness import OURS, Report, Side, compare, python_with, release_folder

BATCHED_GAMES = ["MineSweeper", "MultiSnake", "Minefield"]
C_GAMES = ["MineSweeper", "MultiSnake"]
#: By title, the calls to time. Each is the name of a timer and its arguments.
STEPPING = {
    title: [(f"stepping.{timer}", game, num_envs, steps, validate) for game in games]
    for title, timer, games, num_envs, steps, validate, *_ in COMPARISONS
}
STEPPING["make_vec, 2,560 environments"] = [
    ("stepping.batch_time", "make_vec", game, 2560, 1, 4) for game in GAMES
]
for backend, games in (("numpy", BATCHED_GAMES), ("c", C_GAMES)):
    for num_envs in (16, 4096):
        STEPPING[f"{backend} backend, {num_envs:,} environments"] = [
            ("stepping.backend_step_time", game, backend, num_envs, 100) for game in games
        ]
for num_envs, steps in ((4, 200), (256, 32), (1024, 12)):
    STEPPING[f"2 workers, {num_envs:,} environments"] = [("workers.step_time", num_envs, 2, steps)]
PARENT = "The parent's time for each further worker"


def cost_of_a_worker(side):
    few, many = (side("workers.parent_time", 256, workers, 40) for workers in (2, 16))
    return (many - few) / 14


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=9)
    parser.add_argument("--ragged", choices=["numpy", "native"], default="numpy")
    parser.add_argument("--only", default="", help="part of a title")
    options = parser.parse_args()
    report, only = Report(), options.only.lower()
    start = partial(Side, python_with("ours", OURS), ENTITY_GYM_RAGGED=options.ragged)
    start_release = partial(start, PYTHONPATH=str(release_folder()))
    for title, calls in STEPPING.items():
        if only in title.lower():
            # A row with few games takes more runs of each.
            runs = options.runs * max(1, 5 // len(calls))
            with start_release() as old, start() as new:
                ratios = [compare(partial(old, *c), partial(new, *c), runs)[2] for c in calls]
            print(f"{title}: times as fast", *[f"{ratio:.2f}" for ratio in ratios], flush=True)
            report.at_least(title, geometric_mean(ratios), 1)
    if only in PARENT.lower():
        with start_release() as old, start() as new:
            costs = [partial(cost_of_a_worker, side) for side in (new, old)]
            now, before, ratio = compare(*costs, options.runs)
        print(f"{PARENT}: {now * 1e6:.0f} us, against {before * 1e6:.0f} us in the release")
        report.at_most(PARENT, ratio, 0.5, aim=0.2)
    report.finish()


if __name__ == "__main__":
    main()
