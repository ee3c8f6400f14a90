import subprocess
import sys


def test_without_onnxruntime_the_import_names_the_extra():
    code = "import sys; sys.modules['onnxruntime'] = None; import entity_gym.deploy"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "MissingExtra" in result.stderr
    assert 'pip install "entity-gym[onnx]"' in result.stderr
