"""The commands that take a bot to a shipped agent, at a small size."""

import re
import shlex
from importlib.util import find_spec

import pytest

from tests.cli.test_commands import run
from tests.docs.test_pages import BLOCK, ROOT
from tests.native.support import HAS_COMPILER

GUIDE = (ROOT / "docs" / "bots.md").read_text(encoding="utf-8")
SMALL = {
    "play": "--agent random --kwargs '{\"max_steps\": 2}'",
    "compare": "--games 2",
    "record": "--steps 30 --num-envs 4",
    "clone": "--epochs 1",
    "train": "--steps 96 --set num_envs=3 --set rollout_steps=8",
    "export": "",
    "eval": "--episodes 2",
}


@pytest.mark.skipif(
    not (HAS_COMPILER and all(map(find_spec, ["torch", "matplotlib", "onnxscript"]))),
    reason="needs learn, onnx and a C compiler",
)
def test_they_take_a_bot_to_an_exported_agent(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rush.py").write_text(BLOCK.search(GUIDE)[1])
    outputs = {}
    for line in re.findall(r"^entity-gym (.*)$", GUIDE, re.MULTILINE):
        command = line.split()[0]
        result = run(*shlex.split(f"{line} {SMALL[command]}"))  # The later option counts.
        assert result.exit_code == 0, result.output
        outputs[command] = result.output
    assert outputs.keys() == SMALL.keys()
    assert re.search(r"^1 +entity_gym.examples:SkirmishBot", outputs["compare"], re.MULTILINE)
    assert re.search(r"wins 0, draws \d, losses \d", outputs["eval"])
    assert (tmp_path / "better" / "snapshots" / "96").is_dir()
