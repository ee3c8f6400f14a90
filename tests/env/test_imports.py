import subprocess
import sys


def test_importing_env_loads_no_other_third_party_package():
    code = (
        "import sys, numpy; before = set(sys.modules); import entity_gym.env\n"
        "new = {name.split('.')[0] for name in set(sys.modules) - before}\n"
        "print(*new - sys.stdlib_module_names)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert set(loaded) - {"numpy", "ragged_buffer", "__mp_main__"} == {"entity_gym"}
