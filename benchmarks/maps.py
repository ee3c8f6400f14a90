"""What a map costs in a step and in a trace. Run it where the library is installed."""

import argparse
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from games.walled import WallsAsEntities, WallsAsMap, WallsNotShown
from harness import Report
from timers.stepping import time_steps

from entity_gym.env import EnvList
from entity_gym.serialization import SampleRecordingVecEnv

GAMES = 256


def overhead(game):
    """Seconds per game step outside the game's own methods."""
    vec, steps = EnvList(game, GAMES), 50

    def start_counting():
        for env in vec.envs:
            env.seconds = 0.0

    whole = time_steps(vec, steps, start_counting)
    return whole - sum(env.seconds for env in vec.envs) / (steps * GAMES)


def trace_bytes(game):
    with TemporaryDirectory() as folder:
        path = Path(folder, "run.trace")
        with SampleRecordingVecEnv(EnvList(game, GAMES), path) as vec:
            time_steps(vec, 500)
        return path.stat().st_size


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=41)
    report, games = Report(), (WallsNotShown, WallsAsEntities, WallsAsMap)
    runs = [list(map(overhead, games)) for _ in range(parser.parse_args().runs)]
    for game, seconds in zip(games, zip(*runs, strict=True), strict=True):
        print(f"{game.__name__}: {median(seconds) * 1e6:.2f} us of overhead per step")
    lower = median(entities / cells for _, entities, cells in runs)
    print(f"The whole overhead is {lower:.2f} times lower with the map")
    # Of medians, since the difference within one run may be 0 or less.
    bare, entities, cells = map(median, zip(*runs, strict=True))
    report.at_least(
        "Overhead of the walls as entities against the map",
        (entities - bare) / (cells - bare),
        3,
        aim=10,
    )
    without, with_map = map(trace_bytes, (WallsNotShown, WallsAsMap))
    print(f"Traces: {with_map:,} bytes with the map, {without:,} without")
    report.at_most("Trace size with the map against without", with_map / without, 1.5, aim=1.1)
    report.finish()


if __name__ == "__main__":
    main()
