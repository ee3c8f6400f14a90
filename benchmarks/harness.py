"""Run measurements side by side, each side in its own virtual environment and process."""

import importlib
import json
import os
import platform
import subprocess
import sys
import venv
from pathlib import Path
from statistics import median

HERE = Path(__file__).resolve().parent
PEER = ["entity-gym==0.1.10", "numpy==1.26.4"]
OURS = ["-e", f"{HERE.parent}[ragged]", "numpy==1.26.4"]


def python_with(name, requirements):
    """The interpreter of a virtual environment, which is made on first use."""
    if sys.version_info[:2] != (3, 10):
        sys.exit(f"entity-gym 0.1.10 needs Python 3.10; this is {platform.python_version()}")
    home = HERE / ".venvs" / name
    python = home / ("Scripts" if os.name == "nt" else "bin") / "python"
    stamp = home / "requirements.json"
    if not stamp.exists() or json.loads(stamp.read_text()) != requirements:
        venv.create(home, with_pip=True, clear=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *requirements], check=True)
        stamp.write_text(json.dumps(requirements))
    return python


class Side:
    """A process that runs the functions of the modules beside this one, and sleeps in between."""

    def __init__(self, *python, **environment):
        self._process = subprocess.Popen(
            [*python, __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={**os.environ, "OPENBLAS_NUM_THREADS": "1", **environment},
        )

    def __call__(self, function, *args, **kwargs):
        self.start(function, *args, **kwargs)
        return self.result()

    def start(self, function, *args, **kwargs):
        print(json.dumps([function, args, kwargs]), file=self._process.stdin, flush=True)

    def result(self):
        reply = self._process.stdout.readline()
        if not reply:
            sys.exit("a measurement failed")
        return json.loads(reply)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._process.communicate()


def compare(first, second, runs):
    """The median of each measurement, and of `first / second` over runs that take turns.

    Pairing the runs cancels most of the drift in the speed of a shared machine.
    """
    pairs = [(first(), second()) for _ in range(runs)]
    firsts, seconds = zip(*pairs, strict=True)
    return median(firsts), median(seconds), median(a / b for a, b in pairs)


class Report:
    """Prints ratios against their targets, and remembers whether any was missed."""

    def __init__(self):
        self._lines = []
        self._missed = False

    def at_least(self, measure, ratio, target, aim=None):
        goal = f"at least {target}" + (f", aim {aim}" if aim else "")
        self._add(measure, ratio, goal, ratio >= target)

    def at_most(self, measure, ratio, target):
        self._add(measure, ratio, f"at most {target}", ratio <= target)

    def _add(self, measure, ratio, goal, met):
        self._missed |= not met
        self._lines.append(f"{measure:<62}{ratio:7.2f}  {'ok' if met else 'MISSED':<7}{goal}")

    def finish(self):
        print(f"\nPython {platform.python_version()}, {os.cpu_count()} cores")
        print("\n".join(self._lines))
        sys.exit(1 if self._missed else 0)


def _serve():
    replies, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin:
        path, args, kwargs = json.loads(line)
        module, _, function = path.partition(".")
        result = getattr(importlib.import_module(module), function)(*args, **kwargs)
        print(json.dumps(result), file=replies, flush=True)


if __name__ == "__main__":
    _serve()
