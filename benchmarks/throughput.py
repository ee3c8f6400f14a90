"""Draw MineSweeper's steps per second on every backend. Run it with Python 3.10."""

import argparse
import os
import platform
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import NamedTuple

from harness import HERE, OURS, PEER, Side, python_with

GAME = "MineSweeper"
SIZES = [4**power for power in range(8)]
# A run takes about as long at every size, within these bounds on its calls of `act`.
FEWEST_CALLS, MOST_CALLS = 8, 300
# A point gets no further run once it has taken this long.
SECONDS_PER_POINT = 4


class Line(NamedTuple):
    label: str
    color: str
    game_steps: int  # Per run.
    backend: str | None = None  # None is 0.1.10.
    parallel: str | None = None  # The keyword of `make_vec` that spreads it over two cores.


LINES = [
    Line("entity-gym 0.1.10", "#666666", 4_000),
    Line("Python", "#0072b2", 12_000, "python"),
    Line("Python, 2 workers", "#0072b2", 12_000, "python", "processes"),
    Line("NumPy", "#007a59", 500_000, "numpy"),
    Line("C", "#c45100", 3_000_000, "c"),
    Line("C, 2 threads", "#c45100", 3_000_000, "c", "threads"),
]


def step_time(peer, ours, line, num_envs):
    calls = min(max(line.game_steps // num_envs, FEWEST_CALLS), MOST_CALLS)
    if line.backend is None:
        return peer("stepping.step_time", GAME, num_envs, calls)
    options = {line.parallel: 2} if line.parallel else {}
    return ours("stepping.backend_step_time", GAME, line.backend, num_envs, calls, **options)


def measure(timer, runs):
    """Steps per second for each line and size. The lines take turns, since the machine drifts."""
    print(f"Steps per second\n{'Games':>6}" + "".join(f"{line.label:>19}" for line in LINES))
    rows = []
    for num_envs in SIZES:
        times, spent = {line: [] for line in LINES}, dict.fromkeys(LINES, 0.0)
        for line in LINES * runs:
            if spent[line] < SECONDS_PER_POINT:
                start = perf_counter()
                times[line].append(timer(line, num_envs))
                spent[line] += perf_counter() - start
        rows.append([1 / median(times[line]) for line in LINES])
        print(f"{num_envs:6}" + "".join(f"{rate:19,.0f}" for rate in rows[-1]), flush=True)
    return list(zip(*rows, strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--output", type=Path, default=HERE.parent / "docs" / "throughput.png")
    options = parser.parse_args()
    plotting = python_with("plot", ["matplotlib"])
    with (
        Side(python_with("peer", PEER)) as peer,
        Side(python_with("ours", OURS), ENTITY_GYM_RAGGED="numpy") as ours,
    ):
        rates = measure(partial(step_time, peer, ours), options.runs)
    machine = f"Python {platform.python_version()}, {os.cpu_count()} cores"
    with Side(plotting) as plot:
        plot(
            "chart.draw",
            LINES,
            SIZES,
            rates,
            f"{GAME}, whole act calls ({machine})",
            str(options.output),
        )
    print(f"Wrote {options.output}")


if __name__ == "__main__":
    main()
