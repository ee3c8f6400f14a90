"""EnvList against entity-gym 0.1.10. Run it with Python 3.10; it installs what it needs."""

import argparse
from contextlib import ExitStack
from functools import partial
from operator import truediv
from statistics import geometric_mean, median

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
# The environments, and the factor on their entities.
FEW_GAMES, MANY_GAMES = (256, 1), (2560, 1)
FEW_ENTITIES, MANY_ENTITIES = (64, 10), (64, 100)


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


def growth(start_ours, runs, builders, game, small, large):
    """For each builder, how many times as long a step takes at the large size, in each run."""
    # A process for each size, as in real use: one's heap would slow the other.
    with ExitStack() as stack:
        timers = [
            [
                partial(
                    stack.enter_context(start_ours()),
                    "stepping.batch_time",
                    builder,
                    game,
                    *size,
                    6,
                )
                for size in (large, small)
            ]
            for builder in builders
        ]
        return zip(
            *[[after() / before() for after, before in timers] for _ in range(runs)], strict=True
        )


def scaling(start_ours, runs, report):
    """The worst game counts."""
    against_loop, with_entities = [], []
    print(f"\n{'Growth in time':<20}{'10x environments':>18}{'plain loop':>12}{'10x entities':>14}")
    for game in GAMES:
        builders = ["EnvList", "plain loop"]
        ours, loop = growth(start_ours, 3 * runs, builders, game, FEW_GAMES, MANY_GAMES)
        against_loop.append(median(map(truediv, ours, loop)))
        [entities] = growth(start_ours, runs, ["EnvList"], game, FEW_ENTITIES, MANY_ENTITIES)
        with_entities.append(median(entities))
        print(f"{game:<20}{median(ours):18.1f}{median(loop):12.1f}{with_entities[-1]:14.1f}")
    report.at_most(
        "Growth at 10 times the environments, against a plain loop", max(against_loop), 1.15
    )
    report.at_most("Time at 10 times the entities", max(with_entities), 12)
    for what, *sizes in [
        ("environments", FEW_GAMES, MANY_GAMES),
        ("entities", FEW_ENTITIES, MANY_ENTITIES),
    ]:
        with start_ours() as side:
            peaks = [
                [side("stepping.peak_memory", game, n, 1, scale=s) for n, s in sizes]
                for game in GAMES
            ]
        report.at_most(
            f"Memory at 10 times the {what}", max(after / before for before, after in peaks), 12
        )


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
