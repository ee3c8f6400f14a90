"""The vectorized backends against entity-gym 0.1.10's EnvList. Run it with Python 3.10."""

import argparse
from functools import partial

from harness import OURS, PEER, Report, Side, compare, python_with, unconnected

NUM_ENVS, THREADED_ENVS = 4096, 16384
# Backend, game, steps per run, must reach, aim.
SPEEDUPS = [
    ("numpy", "MineSweeper", 300, 75, 150),
    ("numpy", "MultiSnake", 300, 30, 75),
    ("numpy", "Minefield", 300, 30, 75),
    ("c", "MineSweeper", 300, 500, 1000),
]
# Fewer, since each takes a quarter of a second.
PEER_STEPS = 12
# Its metadata asks for an older NumPy than it needs.
RUST = ["--no-deps", "entity-gym-rs==0.8.0", *PEER, "ragged-buffer==0.4.8"]
RUST += ["msgpack", "msgpack-numpy", "cloudpickle", "tqdm", "click"]
SNAKE = {"board_size": 10, "num_snakes": 1, "max_snake_length": 11, "max_steps": 180}
THREADED = [("MineSweeper", 60, {}), ("MultiSnake", 60, {}), ("DroneArena", 15, {"discrete": True})]


def speedups(peer, ours, options, report):
    print(f"Nanoseconds per game step, {NUM_ENVS:,} games\n{'':<20}  0.1.10    ours   ratio")
    for backend, game, steps, target, aim in SPEEDUPS:
        title = f"{backend} {game}"
        if options.only.lower() in title.lower():
            before, after, ratio = compare(
                partial(peer, "stepping.step_time", game, NUM_ENVS, PEER_STEPS),
                partial(ours, "stepping.backend_step_time", game, backend, NUM_ENVS, steps),
                options.runs,
            )
            print(f"{title:<20}{before * 1e9:8.0f}{after * 1e9:8.0f}{ratio:8.1f}", flush=True)
            report.at_least(f"{title} against 0.1.10's EnvList", ratio, target, aim)


def c_games(ours, options, report):
    def row(title, slower, faster, target, aim):
        if options.only.lower() in title.lower():
            # The runs are short, so there are more of them.
            first, second, ratio = compare(slower, faster, 3 * options.runs)
            print(f"{title}: {first * 1e9:.1f} and {second * 1e9:.1f} ns per game step", flush=True)
            report.at_least(title, ratio, target, aim)

    recording = "MineSweeper", NUM_ENVS, 100
    row(
        "c MineSweeper through the binding against a bare loop",
        partial(ours, "native.bare_time", *recording),
        partial(ours, "native.bound_time", *recording),
        0.6,
        0.85,
    )
    title = "c MultiSnake with one snake against entity-gym-rs"
    if options.only.lower() in title.lower():
        with Side(python_with("rust", RUST)) as rust:
            row(
                title,
                partial(rust, "native.rust_step_time", NUM_ENVS, 30, **SNAKE),
                partial(ours, "native.c_step_time", "MultiSnake", NUM_ENVS, 100, **SNAKE),
                3,
                10,
            )


def threads(start_ours, options, report):
    with start_ours() as ours, start_ours() as first, start_ours() as second:
        for game, steps, config in THREADED:
            title = f"c {game} on 2 threads against two unconnected processes"
            if options.only.lower() in title.lower():
                call = "native.c_step_time", game
                halves = partial(
                    unconnected, [first, second], *call, THREADED_ENVS // 2, steps, **config
                )
                threaded = partial(ours, *call, THREADED_ENVS, steps, threads=2, **config)
                apart, together, ratio = compare(halves, threaded, 9 * options.runs)
                print(f"{title}: {together * 1e9:.1f} and {apart * 1e9:.1f} ns per game step")
                report.at_least(title, ratio, 0.85)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--ragged", choices=["numpy", "native"], default="numpy")
    parser.add_argument("--only", default="", help='part of a title, such as "numpy"')
    options = parser.parse_args()
    report = Report()
    start_ours = partial(Side, python_with("ours", OURS), ENTITY_GYM_RAGGED=options.ragged)
    with Side(python_with("peer", PEER)) as peer, start_ours() as ours:
        speedups(peer, ours, options, report)
        c_games(ours, options, report)
    threads(start_ours, options, report)
    report.finish()


if __name__ == "__main__":
    main()
