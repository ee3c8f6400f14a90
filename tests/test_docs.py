"""Each page's Python blocks run, in order, as one script.

A page that needs optional packages names them in a comment: `<!-- needs: torch, gymnasium -->`.
A block that cannot run alone, such as one that needs a cluster, follows `<!-- not run -->`.
"""

import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"(?<!<!-- not run -->\n)^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
    if BLOCK.search(page.read_text(encoding="utf-8"))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_code_on_the_page_runs(page, tmp_path):
    text = page.read_text(encoding="utf-8")
    for names in re.findall(r"<!-- needs: (.*?) -->", text):
        for name in names.split(", "):
            if find_spec(name) is None:
                pytest.skip(f"needs {name}")
    script = tmp_path / "page.py"
    script.write_text("\n\n".join(BLOCK.findall(text)), encoding="utf-8")
    result = subprocess.run(
        [sys.executable, script], cwd=tmp_path, input="", capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
