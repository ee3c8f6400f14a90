"""Each page's Python blocks run, in order, as one script.

A page that needs optional packages names them in a comment: `<!-- needs: torch, gymnasium -->`.
A block that cannot run alone, such as one that needs a cluster, follows `<!-- not run -->`.
A C block that follows `<!-- file: game.c -->` is first written to that file, beside the script.
"""

import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.native.support import HAS_COMPILER

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"(?<!<!-- not run -->\n)^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)
C_FILE = re.compile(r"^<!-- file: (\S+) -->\n```c\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
    if BLOCK.search(page.read_text(encoding="utf-8"))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_code_on_the_page_runs(page, tmp_path):
    run_page(page, tmp_path)


def run_page(page, tmp_path):
    text = page.read_text(encoding="utf-8")
    for names in re.findall(r"<!-- needs: (.*?) -->", text):
        for name in names.split(", "):
            if find_spec(name) is None:
                pytest.skip(f"needs {name}")
    code = "\n\n".join(BLOCK.findall(text))
    c_files = C_FILE.findall(text)
    if (c_files or 'backend="c"' in code) and not HAS_COMPILER:
        pytest.skip("needs a C compiler")
    for name, source in c_files:
        (tmp_path / name).write_text(source, encoding="utf-8")
    script = tmp_path / "page.py"
    script.write_text(code, encoding="utf-8")
    result = subprocess.run(
        [sys.executable, script], cwd=tmp_path, input="", capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
