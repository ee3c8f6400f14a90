"""Whether the cost of `train` and `clone` follows what is there, at extreme sizes.

It needs the extra "learn", and does not run on Windows.
"""

import argparse
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import HERE, Report, Side, compare

ENCODERS = ["views", "attention"]
#: The units and the items of each game.
FULL, SPARSE = [(1, 999)], [(1, 4)] * 63
start = partial(Side, sys.executable, PYTHONPATH=str(HERE.parent), OMP_NUM_THREADS="1")


def uneven(report, options, folder):
    """One full game must not make the others cost as much."""
    for encoder in options.encoders:
        with start() as side:
            cost = partial(side, "sizes.update_time", encoder, updates=options.updates)
            together, apart, ratio = compare(
                partial(cost, FULL + SPARSE),
                lambda cost=cost: cost(FULL) + cost(SPARSE),
                options.runs,
            )
        print(f"An update, {encoder}: {together:.3f} s together, {apart:.3f} s apart", flush=True)
        report.at_most(f"1 game of 1,000 and 63 of 5, against their sum, {encoder}", ratio, 3)


def actors(report, options, folder):
    """If each actor looked at every other, 4 times the actors would cost 16 times as much."""
    with start() as side:
        cost = partial(side, "sizes.update_time", "views", updates=options.updates)
        many, few, ratio = compare(*(partial(cost, [(n, 0)] * 4) for n in (400, 100)), options.runs)
    print(f"An update: {many:.3f} s with 400 actors, {few:.3f} s with 100", flush=True)
    report.at_most("400 actors against 100, views", ratio, 6, aim=4)


def memory(report, options, folder):
    trace = str(folder / "surges.trace")
    with start() as side:
        side("sizes.record_surges", trace, options.entities, every=400, frames=4000)
    for encoder in options.encoders:
        with start() as side:  # A peak never falls, so each needs a new process.
            before, peak = (each / 1e9 for each in side("sizes.cloning_memory", encoder, trace))
        print(f"Cloning, {encoder}: {peak:.2f} GB, of which {before:.2f} for imports", flush=True)
        report.at_most(f"GB to clone, 1 frame in 400 of {options.entities:,}, {encoder}", peak, 1)


def episodes(report, options, folder):
    counts = options.episodes, options.episodes // 20
    traces = [str(folder / f"{count}.trace") for count in counts]
    with start() as side:
        for trace, count in zip(traces, counts, strict=True):
            side("sizes.record_episodes", trace, count)
        costs = [partial(side, "sizes.minibatch_time", trace) for trace in traces]
        many, few, ratio = compare(*costs, options.runs)
    print(f"A minibatch of cloning: {many * 1e3:.2f} ms against {few * 1e3:.2f} ms", flush=True)
    report.at_most(f"A minibatch at {counts[0]:,} episodes against {counts[1]:,}", ratio, 1.5, 1)


def main():
    parts = {part.__name__: part for part in (uneven, actors, memory, episodes)}
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=parts, default=list(parts))
    add("--encoders", nargs="+", choices=ENCODERS, default=ENCODERS, help='in "uneven", "memory"')
    add("--runs", type=int, default=3)
    add("--updates", type=int, default=3, help='in each run of "uneven" and "actors"')
    add("--entities", type=int, default=10_000, help='in the fullest frames of "memory"')
    add("--episodes", type=int, default=2_000_000, help='in the larger trace of "episodes"')
    options = parser.parse_args()
    if min(options.runs, options.updates, options.entities - 1, options.episodes // 20_000) < 1:
        parser.error("the least values are 1 run, 1 update, 2 entities and 20,000 episodes")
    report = Report()
    with TemporaryDirectory() as folder:
        for name in dict.fromkeys(options.only):
            parts[name](report, options, Path(folder))
    report.finish()


if __name__ == "__main__":
    main()
