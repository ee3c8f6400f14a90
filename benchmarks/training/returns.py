"""Train on the tasks, and hold the worst seed against each target."""

from functools import partial
from statistics import median

from training.commands import evaluate, metrics, run, train_for, warm_up
from training.tasks import HARD, SOLVED

HEADER = f"{'':<30} seed  seconds  release   return"
CLONING_SECONDS, CLONING_SHARE = 300, 0.9


def solved(report, kept, title, seeds):
    """A task that the release solves must still be solved, in no more time."""
    task = SOLVED[title]
    results = [_solved_run(kept, title, seed) for seed in seeds]
    returns = [each["mean_return"] for each in results]
    report.at_least(f"{title}, lowest return", min(returns), task.least)
    if task.most is not None:
        report.at_most(f"{title}, highest return", max(returns), task.most)
    _report_times(report, title, results, task.seconds)


def cloning(report, kept, seeds):
    """Each side clones its own MineSweeper agent. The time includes recording that teacher."""
    results, shares = [], []
    for seed in seeds:
        teacher = _solved_run(kept, "MineSweeper", seed)
        copy = partial(_clone, kept.home / f"MineSweeper-{seed}", seed)
        result = kept.once(f"cloning-{seed}", teacher, partial(_beside_release, copy, 2000, seed))
        results.append(_shown("cloning", seed, result))
        shares.append(result["mean_return"] / teacher["mean_return"])
    report.at_least("cloning, lowest share of the teacher's return", min(shares), CLONING_SHARE)
    _report_times(report, "cloning", results, CLONING_SECONDS)


def hard(report, kept, title, seeds, with_aim):
    task = HARD[title]
    label = _label(title, task.steps)
    lowest = min(_hard_run(kept, title, task.steps, seed)["mean_return"] for seed in seeds)
    report.at_least(f"{label}, lowest return", lowest, task.least, task.aim)
    if with_aim and task.aim_steps:
        # A run of its own, since the learning rate falls over the budget.
        lowest = min(_hard_run(kept, title, task.aim_steps, seed)["mean_return"] for seed in seeds)
        report.note(f"{_label(title, task.aim_steps)}, lowest return", lowest, f"aim {task.least}")


def kept_curves(kept, title, seeds):
    """The metrics of those seeds that have finished."""
    steps = HARD[title].steps
    names = [_name(title, steps, seed) for seed in seeds]
    inputs = _inputs(HARD[title], steps)
    return [metrics(kept.home / name / "today") for name in names if kept.find(name, inputs)]


def release_curve(kept, title, seconds):
    """The metrics of the release with its own settings, stopped if it takes longer."""
    task, name = HARD[title], f"{title}-release"
    if not task.in_release:
        return []

    def measure(folder):
        options = *task.options(release=True), "--seed", 1
        return {"seconds": train_for(seconds, folder / "release", *options, release=True)}

    kept.once(name, [*task.options(), seconds], measure)
    return metrics(kept.home / name / "release")


def _solved_run(kept, title, seed):
    task = SOLVED[title]
    measure = partial(_beside_release, partial(_train, task, None, seed), task.episodes, seed)
    return _shown(title, seed, kept.once(f"{title}-{seed}", _inputs(task, None), measure))


def _hard_run(kept, title, steps, seed):
    task = HARD[title]

    def measure(folder):
        seconds = _train(task, steps, seed, folder / "today")
        return {"seconds": seconds} | evaluate(folder / "today", task.episodes, seed)

    result = kept.once(_name(title, steps, seed), _inputs(task, steps), measure)
    return _shown(_label(title, steps), seed, result)


def _beside_release(learn, episodes, seed, folder):
    """The two are timed back to back and kept together. Who goes first changes with the seed."""
    seconds = {}
    for side in sorted(["today", "release"], reverse=seed % 2 == 0):
        warm_up(side == "release")
        seconds[side] = learn(folder / side, side == "release")
    times = {"seconds": seconds["today"], "release_seconds": seconds["release"]}
    return times | evaluate(folder / "today", episodes, seed)


def _train(task, steps, seed, out, release=False):
    options = [*task.options(release), "--seed", seed, *(["--steps", steps] if steps else [])]
    return run("train", *options, "--out", out, release=release)[1]


def _clone(teachers, seed, out, release):
    trace, size = out.with_suffix(".trace"), ("--steps", 500, "--num-envs", 64)
    commands = [("record", "--agent", teachers / out.name, *size), ("clone", "--out", out)]
    return sum(run(*each, "--seed", seed, trace, release=release)[1] for each in commands)


def _report_times(report, title, results, limit):
    report.at_most(f"{title}, most seconds", max(each["seconds"] for each in results), limit)
    ratio = median(each["seconds"] / each["release_seconds"] for each in results)
    report.at_most(f"{title}, seconds against the release's", ratio, 1)


def _inputs(task, steps):
    return [*task.options(), steps, task.episodes]


def _name(title, steps, seed):
    return f"{title}-{steps}-{seed}" if steps else f"{title}-{seed}"


def _label(title, steps):
    return f"{title} in {steps / 1e6:g} million" if steps else title


def _shown(title, seed, result):
    release = f"{result['release_seconds']:.1f}" if "release_seconds" in result else ""
    mean = f"{result['mean_return']:9.3f} +/- {result['standard_error']:.3f}"
    print(f"{title:<30}{seed:>5}{result['seconds']:9.1f}{release:>9}{mean}", flush=True)
    return result
