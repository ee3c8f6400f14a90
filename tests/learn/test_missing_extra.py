import subprocess
import sys

import pytest


@pytest.mark.parametrize("command", ["train --env Xor --out run", "eval .", "play --agent ."])
def test_without_torch_a_command_names_the_extra(command, tmp_path):
    code = "import sys; sys.modules['torch'] = None; from entity_gym.cli import main; main()"
    result = subprocess.run(
        [sys.executable, "-c", code, *command.split()], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 1
    assert result.stderr.startswith("Error: ")
    assert 'pip install "entity-gym[learn]"' in result.stderr
