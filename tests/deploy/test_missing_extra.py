import subprocess
import sys

import pytest


def error_of(code, without, folder):
    code = f"import sys; sys.modules['{without}'] = None; {code}"
    command = [sys.executable, "-c", code]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True).stderr


def test_without_onnxruntime_the_import_names_the_extra(tmp_path):
    error = error_of("import entity_gym.deploy", "onnxruntime", tmp_path)
    assert 'pip install "entity-gym[onnx]"' in error


def test_without_onnxscript_the_command_names_the_extra(tmp_path):
    pytest.importorskip("torch")
    pytest.importorskip("matplotlib")
    code = "from entity_gym.cli import main; main(['export', '.', 'agent.onnx'])"
    assert error_of(code, "onnxscript", tmp_path).startswith('Error: export needs the extra "onnx"')
