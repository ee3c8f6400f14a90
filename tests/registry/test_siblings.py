"""A game's file imports the modules beside it."""

import os
import subprocess
import sys

import pytest

from tests.support.cluster import ROOT

IMPORTS = {
    "at the top": "import rules",
    "in a function": "def version():\n    import rules\n    return rules.VERSION",
    "through another": "from helper import rules",
    "by a call": "import importlib\nrules = importlib.import_module('rules')",
    "by a computed name": "rules = __import__('RULES'.lower())",
    "from a plain folder": "from parts import rules",
}
GAME = """
from entity_gym.examples import Xor

def version():
    return rules.VERSION

class G(Xor):
    def __init__(self):
        print(version(), flush=True)
"""


@pytest.fixture(params=IMPORTS)
def in_v1(request, tmp_path):
    for version in ("v1", "v2"):
        (tmp_path / version / "parts").mkdir(parents=True)
        for name, text in {
            "game.py": GAME + IMPORTS[request.param],
            "helper.py": "import rules",
            "rules.py": f"VERSION = {version!r}",
            "parts/rules.py": f"VERSION = {version!r}",
        }.items():
            (tmp_path / version / name).write_text(text)
    (tmp_path / "v2/difflib.py").write_text("raise SystemExit('a module was hidden')")

    def run(code):
        (tmp_path / "v1/script.py").write_text(
            f"from entity_gym import *\nif __name__ == '__main__': {code}"
        )
        return subprocess.run(
            [sys.executable, "script.py"],
            cwd=tmp_path / "v1",
            env={**os.environ, "PYTHONPATH": str(ROOT)},
            capture_output=True,
            text=True,
        )

    return run


@pytest.mark.parametrize("second", ["game.py:G", "game:G"])
def test_the_current_folder_does_not_stand_in_and_a_second_folder_is_refused(in_v1, second):
    result = in_v1(f"make('../v2/game.py:G'); import difflib; make({second!r})")
    assert result.stdout == "v2\n"
    assert "beside it, but this process already uses" in result.stderr


@pytest.mark.parametrize("in_v1", ["at the top"], indirect=True)
def test_workers_agree_and_a_module_that_is_loaded_already_is_refused(in_v1):
    assert in_v1("make_vec('../v2/game.py:G', 1, processes=1).close()").stdout == "v2\n"
    result = in_v1("import rules; make('game.py:G'); make('../v2/game.py:G')")
    assert (result.stdout, 'already uses the "rules"' in result.stderr) == ("v1\n", True)


@pytest.mark.parametrize("in_v1", ["in a function"], indirect=True)
@pytest.mark.parametrize(
    "code", ["make('../v2/game.py:G'); import rules", "make('game:G'); make('../v2/game.py:G')"]
)
def test_a_module_that_others_need_is_not_taken_from_them(in_v1, code):
    result = in_v1(code)
    assert ("v2" in result.stdout, 'already uses the "rules"' in result.stderr) == (False, True)
