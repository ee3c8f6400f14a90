"""The rows of backends.py that only the C backend has."""

from functools import partial

from harness import PEER, Side, compare, python_with

NUM_ENVS, THREADED_ENVS = 4096, 16384
# Its metadata asks for an older NumPy than it needs.
RUST = ["--no-deps", "entity-gym-rs==0.8.0", *PEER, "ragged-buffer==0.4.8"]
RUST += ["msgpack", "msgpack-numpy", "cloudpickle", "tqdm", "click"]
SNAKE = {"board_size": 10, "num_snakes": 1, "max_snake_length": 11, "max_steps": 180}
THREADED = [("MineSweeper", 60, {}), ("MultiSnake", 60, {}), ("DroneArena", 15, {"discrete": True})]


def measure(peer, ours, options, report):
    def row(title, slower, faster, target, aim):
        if options.only.lower() in title.lower():
            # The runs are short, so there are more of them.
            first, second, ratio = compare(slower, faster, 3 * options.runs)
            print(f"{title}: {first * 1e9:.1f} and {second * 1e9:.1f} ns per game step", flush=True)
            report.at_least(title, ratio, target, aim)

    recording = "MineSweeper", NUM_ENVS, 100
    row(
        "c MineSweeper through the binding against a bare loop",
        partial(ours, "native_sides.bare_time", *recording),
        partial(ours, "native_sides.bound_time", *recording),
        0.6,
        0.85,
    )
    title = "c MultiSnake with one snake against entity-gym-rs"
    if options.only.lower() in title.lower():
        with Side(python_with("rust", RUST)) as rust:
            row(
                title,
                partial(rust, "native_sides.rust_step_time", NUM_ENVS, 30, **SNAKE),
                partial(ours, "native_sides.c_step_time", "MultiSnake", NUM_ENVS, 100, **SNAKE),
                3,
                10,
            )
    for game, steps, config in THREADED:
        timed = partial(ours, "native_sides.c_step_time", game, THREADED_ENVS, steps, **config)
        row(f"c {game} on 2 threads against 1", timed, partial(timed, threads=2), 1.5, 1.8)
