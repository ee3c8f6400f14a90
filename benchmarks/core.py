"""EnvList against entity-gym 0.1.10. Run it with Python 3.10; it installs what it needs."""

import argparse
from functools import partial
from statistics import geometric_mean

from harness import OURS, PEER, Report, Side, compare, python_with

GAMES = ["ListRows", "ArrayRows", "Masks", "ActorIds", "SelectEntity"]
EXAMPLES = [
    "MoveToOrigin",
    "CherryPick",
    "PickMatchingBalls",
    "Minefield",
    "MultiSnake",
    "MultiArmedBandit",
    "NotHotdog",
    "Xor",
    "Count",
    "FloorIsLava",
    "MineSweeper",
    "RockPaperScissors",
    "TreasureHunt",
]
# Title, function, games, environments, steps, with ValidatingEnv, must reach, aim.
COMPARISONS = [
    ("Overhead, 256 environments", "overhead", GAMES, 256, 20, False, 5, 10),
    ("Examples, 256 environments", "step_time", EXAMPLES, 256, 32, False, 3, 5),
    ("Overhead, 4 environments", "overhead", GAMES, 4, 320, False, 1, 2),
    ("Examples, 4 environments", "step_time", EXAMPLES, 4, 320, False, 1, 2),
    ("Validated overhead, 256 environments", "overhead", GAMES, 256, 20, True, 2, 3),
    ("Validated examples, 256 environments", "step_time", EXAMPLES, 256, 32, True, 2, 3),
    ("Validated overhead, 4 environments", "overhead", GAMES, 4, 320, True, 2, 3),
    ("Validated examples, 4 environments", "step_time", EXAMPLES, 4, 320, True, 2, 3),
]
# Title, environments and entity scale before and after, and what steps them.
SCALINGS = [
    ("256 to 2,560 environments", (256, 1), (2560, 1), ["EnvList", "make_vec", "plain loop"]),
    ("100 to 1,000 entities", (64, 10), (64, 100), ["EnvList"]),
]


def against_peer(peer, ours, runs, only, report):
    for title, function, games, num_envs, steps, validate, target, aim in COMPARISONS:
        if only.lower() not in title.lower():
            continue
        print(f"\n{title}: microseconds per environment step\n{'':<20}  0.1.10    ours   ratio")
        ratios = []
        for game in games:
            call = f"stepping.{function}", game, num_envs, steps
            sides = [partial(side, *call, validate=validate) for side in (peer, ours)]
            before, after, ratio = compare(*sides, runs)
            ratios.append(ratio)
            print(f"{game:<20}{before * 1e6:8.2f}{after * 1e6:8.2f}{ratio:8.2f}", flush=True)
        report.at_least(title, geometric_mean(ratios), target, aim)


def growth(start_ours, runs, builder, game, small, large):
    # A process for each size, as in real use: one's heap would slow the other.
    with start_ours() as first, start_ours() as second:
        timers = [
            partial(side, "stepping.batch_time", builder, game, *size, 6)
            for side, size in ((first, large), (second, small))
        ]
        return compare(*timers, runs)[2]


def scaling(start_ours, runs, report):
    """The worst game counts."""
    for title, small, large, builders in SCALINGS:
        for builder in builders:
            times = [growth(start_ours, runs, builder, game, small, large) for game in GAMES]
            print(f"{title}, {builder}: time", *[f"{ratio:.1f}" for ratio in times], flush=True)
            if builder != "plain loop":
                report.at_most(f"Time, {title}, {builder}", max(times), 12)
        with start_ours() as side:
            peaks = [
                [side("stepping.peak_memory", game, n, 1, scale=s) for n, s in (small, large)]
                for game in GAMES
            ]
        report.at_most(f"Memory, {title}", max(after / before for before, after in peaks), 12)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--ragged", choices=["numpy", "native"], default="numpy")
    parser.add_argument("--only", default="", help='part of a title, or "scaling"')
    options = parser.parse_args()
    report = Report()
    start_ours = partial(Side, python_with("ours", OURS), ENTITY_GYM_RAGGED=options.ragged)
    with Side(python_with("peer", PEER)) as peer, start_ours() as ours:
        against_peer(peer, ours, options.runs, options.only, report)
    if options.only in ("", "scaling"):
        scaling(start_ours, options.runs, report)
    report.finish()


if __name__ == "__main__":
    main()
