"""Run measurements side by side, each side in its own virtual environment and process."""

import importlib
import json
import os
import platform
import subprocess
import sys
import venv
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

HERE = Path(__file__).resolve().parent.parent
RELEASE = "307bbdc"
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


def release_folder():
    """The files of the last release, from git's history."""
    folder = HERE / ".venvs" / f"release-{RELEASE}"
    if not folder.exists():
        command = ["git", "archive", "--format=zip", RELEASE, "entity_gym"]
        archive = subprocess.run(command, cwd=HERE.parent, stdout=subprocess.PIPE, check=True)
        ZipFile(BytesIO(archive.stdout)).extractall(folder)
    return folder


class Side:
    """A process that runs the functions of the modules in `timers`, and sleeps in between."""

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


def unconnected(sides, *call, **options):
    """Seconds per game step if all sides run a timer at once and never talk to each other. That is
    the most that the machine's cores can give."""
    for side in sides:
        side.start(*call, **options)
    return max(side.result() for side in sides) / len(sides)


def _serve():
    # Ray's actors import the games too, and get their path from the environment.
    sys.path[0] = str(HERE)
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.getenv("PYTHONPATH"), str(HERE)]))
    replies, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin:
        path, args, kwargs = json.loads(line)
        module, _, function = path.partition(".")
        result = getattr(importlib.import_module(f"timers.{module}"), function)(*args, **kwargs)
        print(json.dumps(result), file=replies, flush=True)


if __name__ == "__main__":
    _serve()
