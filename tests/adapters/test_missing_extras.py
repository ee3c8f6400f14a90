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


@pytest.mark.parametrize("name", ["gymnasium:CartPole-v1", "pettingzoo:classic.rps_v2"])
def test_only_the_name_of_an_environment_needs_its_extra(name):
    result = import_without_extras(f"entity_gym; entity_gym.make('Xor'); entity_gym.make('{name}')")
    assert result.stderr.endswith(f'pip install "entity-gym[{name.partition(":")[0]}]"\n')
