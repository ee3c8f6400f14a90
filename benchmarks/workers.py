"""ParallelEnvList and RayEnvList. Run it with Python 3.10 on Linux; it installs what it needs."""

import argparse
from functools import partial

from harness import HERE, OURS, PEER, Report, Side, compare, python_with, unconnected

PARTS = ["speed-up", "peer", "gymnasium", "first-ready", "grown", "memory", "ray"]


def start_ours(*sandbox):
    python = python_with("workers", [*OURS, "gymnasium", "ray"])
    return Side(*sandbox, python, ENTITY_GYM_RAGGED="numpy")


def show(title, first, second, runs):
    before, after, ratio = compare(first, second, runs)
    print(f"{title}: {before * 1e6:.2f} against {after * 1e6:.2f} us per step", flush=True)
    return ratio


def fastest(title, timers):
    best = min(timers, key=lambda num_envs: min(timers[num_envs](), timers[num_envs]()))
    print(f"{title} is fastest with {best} environments")
    return timers[best]


def measure(part, ours, runs, report):
    time = partial(partial, ours, "workers.step_time")
    if part == "speed-up":
        with start_ours() as first, start_ours() as second:
            title = "2 workers against two unconnected processes, 1,024 environments"
            halves = partial(unconnected, [first, second], "workers.step_time", 512, 0, 16)
            report.at_least(title, show(title, halves, time(1024, 2, 16), runs), 0.85)
        title = "2 workers against EnvList, 1,024 environments"
        print(f"  ratio {show(title, time(1024, 0, 8), time(1024, 2, 16), runs):.2f}")
        title = "8 workers against 2, 1,024 environments"
        print(f"  ratio {show(title, time(1024, 2, 16), time(1024, 8, 16), min(runs, 9)):.2f}")
    elif part == "peer":
        title = "Against ParallelEnvList of 0.1.10, 256 environments"
        with Side(python_with("peer", PEER)) as peer:
            theirs = partial(peer, "workers.step_time", 256, 2, 16)
            report.at_least(title, show(title, theirs, time(256, 2, 48), runs), 3, 5)
    elif part == "gymnasium":
        gymnasium = partial(partial, ours, "workers.gymnasium_step_time")
        theirs = fastest("AsyncVectorEnv", {n: gymnasium(n, 3200 // n) for n in (2, 8, 32)})
        best = fastest("ParallelEnvList", {n: time(n, 2, 20000 // n) for n in (256, 1024, 4096)})
        title = "Against Gymnasium's AsyncVectorEnv"
        report.at_least(title, show(title, theirs, best, min(runs, 5)), 3, 10)
    elif part == "first-ready":
        title = "First-ready against lock-step, 4 workers, 16 environments"
        modes = [partial(ours, "workers.stuttering_step_time", 16, 4, 2, k) for k in (4, 1)]
        report.at_least(title, show(title, *modes, min(runs, 3)), 1.3)
    elif part == "grown":
        title = "Grown one resize at a time against built at its size, 128 environments"
        grown = partial(ours, "workers.grown_step_time", 128, 2, 48)
        report.at_most(title, show(title, grown, time(128, 2, 48), runs), 2)
    elif part == "memory":
        early, late = ours("workers.resident_memory", 4, 2, [10_000, 100_000])
        print(f"Resident memory: {early / 2**20:.1f} MiB, then {late / 2**20:.1f} MiB")
        report.at_most("Memory at step 100,000 against 10,000", late / early, 1.02)
    else:
        for num_envs, steps in ((2, 300), (1024, 60)):
            on_ray = time(num_envs, 2, steps, ray=True)
            times = compare(on_ray, time(num_envs, 2, steps), min(runs, 5))[:2]
            ray, local = (each * num_envs * 1e3 for each in times)
            print(f"A step of {num_envs} environments: Ray {ray:.2f} ms, processes {local:.2f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=61)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    report = Report()
    for part in options.only:
        # Ray probes the network as it starts.
        sandbox = [HERE.parent / ".ci" / "without-network"] if part == "ray" else []
        with start_ours(*sandbox) as ours:
            measure(part, ours, options.runs, report)
    report.finish()


if __name__ == "__main__":
    main()
