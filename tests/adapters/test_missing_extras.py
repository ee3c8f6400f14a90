import subprocess
import sys

import pytest

THIRD_PARTY = ["gymnasium", "stable_baselines3", "sb3_contrib", "pettingzoo", "torch"]


def import_without_extras(module):
    code = f"import sys; sys.modules.update(dict.fromkeys({THIRD_PARTY})); import {module}"
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


@pytest.mark.parametrize("extra", ["gymnasium", "sb3", "pettingzoo", "torch"])
def test_the_error_names_the_extra(extra):
    last_line = import_without_extras(f"entity_gym.adapters.{extra}").stderr.splitlines()[-1]
    assert last_line.startswith("entity_gym.errors.MissingExtra")
    assert last_line.endswith(f'pip install "entity-gym[{extra}]"')


def test_padding_needs_no_extra():
    assert import_without_extras("entity_gym.adapters.padding").stderr == ""
