"""A test that takes `device` runs on the CPU, and also on a GPU where there is one."""

from functools import cache
from importlib.util import find_spec

import pytest

from tests.native.support import needs_compiler


@cache
def has_gpu():
    if find_spec("torch") is None:
        return False
    import torch

    return torch.cuda.is_available()


def pytest_generate_tests(metafunc):
    if "device" in metafunc.fixturenames:
        metafunc.parametrize("device", ["cpu", "cuda"] if has_gpu() else ["cpu"])


def pytest_collection_modifyitems(items):
    """Leave out, rather than skip, what needs a GPU: the checks fail on a test that never runs."""
    for item in list(items):
        if item.path.parent.name == "device":
            item.add_marker(needs_compiler)
        if item.get_closest_marker("gpu") and not has_gpu():
            items.remove(item)


@pytest.fixture
def write_game(tmp_path):
    from tests.device.support import small_game

    def write(name="game.c", **parts):
        (tmp_path / name).write_text(small_game(**parts))
        return tmp_path / name

    return write
