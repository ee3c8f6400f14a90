"""Keep runs and their results, so that a long benchmark can be done in parts."""

import json
import shutil
import subprocess
from pathlib import Path

from harness import HERE

_MARK = "benchmark.json"


class Kept:
    """Each measurement has a folder of its own in `home`."""

    def __init__(self, home):
        self.home = Path(home).resolve()
        #: The commits that the results handed out were measured on.
        self.commits = set()

    def find(self, name, inputs):
        """The result of a finished measurement with the same inputs, or None."""
        mark = self.home / name / _MARK
        saved = json.loads(mark.read_text()) if mark.exists() else {}
        if "result" not in saved or saved["inputs"] != inputs:
            return None
        self.commits.add(saved["commit"])
        return saved["result"]

    def once(self, name, inputs, measure):
        """Calls `measure` with a new folder, unless its result is kept."""
        if self.find(name, inputs) is None:
            folder = self.home / name
            if (folder / _MARK).exists():  # Never delete what somebody else has put here.
                shutil.rmtree(folder)
            folder.mkdir(parents=True)
            started = {"inputs": inputs, "commit": _commit()}
            (folder / _MARK).write_text(json.dumps(started))
            finished = started | {"result": measure(folder)}
            (folder / _MARK).write_text(json.dumps(finished, indent=2))
        return self.find(name, inputs)


def _commit():
    command = ["git", "describe", "--always", "--dirty"]
    described = subprocess.run(command, cwd=HERE, capture_output=True, text=True).stdout
    return described.strip() or "an unknown commit"
