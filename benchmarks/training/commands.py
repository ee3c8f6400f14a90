"""Run the commands of today's code or of the last release, each on one thread."""

import csv
import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from time import perf_counter

from harness import HERE, release_folder

_COLUMNS = ("steps", "seconds", "mean_return")


def run(*arguments, release=False, until=None, folder=None):
    """The command's output, and the seconds that it took.

    :param until: Asked every second whether to stop the command.
    :param folder: The working directory, for a command with relative paths.
    """
    # `-m` looks in the working directory first, so that must be the code's folder too.
    home = release_folder() if release else HERE.parent
    threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
    with TemporaryFile("w+") as output, TemporaryFile("w+") as errors:
        start = perf_counter()
        with subprocess.Popen(
            [sys.executable, "-m", "entity_gym", *map(str, arguments)],
            cwd=folder or home,
            env={**os.environ, **threads, "PYTHONPATH": str(home)},
            stdout=output,
            stderr=errors,
        ) as process:
            try:
                failed = _wait(process, until)
                seconds = perf_counter() - start
            finally:
                process.terminate()
        output.seek(0), errors.seek(0)
        if failed:
            sys.exit(f"{' '.join(process.args)} failed in {home}:\n{errors.read()}")
        return output.read(), seconds


def _wait(process, until):
    """The exit status, or 0 if it is time to stop."""
    while True:
        try:
            return process.wait(1 if until else None)
        except subprocess.TimeoutExpired:
            if until():
                return 0


@cache
def warm_up(release):
    """So that no timed command pays for compiling Python or C."""
    with TemporaryDirectory() as folder:
        run("train", "--env", "MineSweeper", "--steps", 1, "--out", folder, release=release)


def train_for(seconds, out, *options, release=False):
    """Stops after about that long by the run's own clock. Returns the whole command's seconds."""

    def is_over():
        return any(row["seconds"] >= seconds for row in metrics(out)[-1:])

    return run("train", *options, "--out", out, release=release, until=is_over)[1]


def evaluate(folder, episodes, seed, *options, release=False):
    """On other episodes than those of the training."""
    how = "--episodes", episodes, "--seed", 1000 + seed, "--json", *options
    result = json.loads(run("eval", folder, *how, release=release)[0])
    return {name: result[name] for name in ("mean_return", "standard_error")}


def metrics(folder):
    """A run's rows so far. One in which no episode ended has no `mean_return`."""
    path = Path(folder, "metrics.csv")
    # The last line is empty, or else still being written.
    lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [{n: float(row[n]) for n in _COLUMNS if row.get(n)} for row in csv.DictReader(lines)]


def samples_per_second(rows):
    """As the trainer logs them. The first update warms up, and is left out."""
    if len(rows) < 2:
        sys.exit("a run was too short to have a rate; give it more seconds")
    first, last = rows[0], rows[-1]
    return (last["steps"] - first["steps"]) / (last["seconds"] - first["seconds"])
