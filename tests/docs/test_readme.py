"""The README's game, through the README's commands, and the README on a package index."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from email import message_from_bytes
from importlib.util import find_spec
from zipfile import ZipFile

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


@pytest.mark.skipif(os.name != "posix" or not shutil.which("pwsh"), reason="needs sh and pwsh")
def test_powershell_gives_each_program_the_words_that_sh_does(tmp_path):
    venvs = [f"{venv}/{bin}" for venv in (".venv", ".venv-test") for bin in ("bin", "Scripts")]
    for folder in [".", *venvs]:
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        for name in ("python3", "py", "pip", "pytest", "entity-gym"):
            echo = f'#!/bin/sh\nprintf "<%s>" {name.replace("python3", "py")} "$@"; echo\n'
            (tmp_path / folder / name).write_text(echo)
            (tmp_path / folder / name).chmod(0o755)

    def words(script, *shell):
        variables = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
        return subprocess.check_output([*shell, script], cwd=tmp_path, env=variables, text=True)

    for_sh, for_both = re.findall(r"```sh\n(.*?)```", README, re.DOTALL)
    [for_powershell] = re.findall(r"```powershell\n(.*?)```", README, re.DOTALL)
    assert "&&" not in for_powershell + for_both  # The PowerShell of Windows is too old for it.
    expected = words(for_sh + for_both, "sh", "-c")
    assert expected.count("\n") == 14
    assert words(for_powershell + for_both, "pwsh", "-NoProfile", "-Command") == expected


@pytest.mark.parametrize("repository", ["owner/name", ""])
def test_no_link_of_a_wheel_is_relative(tmp_path, repository):
    variables = os.environ | {
        "GITHUB_SERVER_URL": "https://host.example",
        "GITHUB_REPOSITORY": repository,
        "GITHUB_SHA": "abc",
    }
    command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(command, cwd=ROOT, env=variables, check=True, capture_output=True)
    with ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        [name] = (name for name in wheel.namelist() if name.endswith("METADATA"))
        shown = message_from_bytes(wheel.read(name)).get_payload(decode=True).decode()

    def targets(text):
        return re.findall(r'(?:\]\(|src=")([^)"]+)', text)

    def address(path):
        assert (ROOT / path.partition("#")[0]).is_file()
        kind = "raw" if path.endswith((".png", ".gif")) else "blob"
        return f"https://host.example/owner/name/{kind}/abc/{path}"

    assert targets(shown) == (list(map(address, targets(README))) if repository else [])
    assert BLOCK.findall(shown) == BLOCK.findall(README)
