"""The README's game, through the README's commands."""

import re
import shlex
from importlib.util import find_spec

import pytest

from tests.cli.test_commands import run
from tests.docs.test_pages import BLOCK, ROOT

README = (ROOT / "README.md").read_text(encoding="utf-8")


@pytest.mark.skipif(not (find_spec("torch") and find_spec("matplotlib")), reason="needs learn")
def test_the_commands_take_the_game_to_a_good_agent(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "hunt.py").write_text(BLOCK.search(README)[1])
    outputs = {}
    for line in re.findall(r"^entity-gym (.*)$", README, re.MULTILINE):
        result = run(*shlex.split(line, comments=True), typed="0\n")
        assert result.exit_code == 0, result.output
        outputs[line.split()[0]] = result.output
    assert list(outputs) == ["check", "play", "train", "eval", "record", "replay", "clone"]
    assert float(re.search(r"mean_return (\S+)", outputs["eval"])[1]) > 0.8
