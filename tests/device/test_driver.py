"""The calls into NVIDIA's driver, through the real bindings and a stand-in for the driver."""

import ctypes
import os
import re
import subprocess
import sys
from ctypes.util import find_library
from pathlib import Path

import pytest

torch = pytest.importorskip("torch")

from entity_gym.device import DeviceEnv, build_kernel
from entity_gym.device._launch import Answer, Launch
from entity_gym.errors import DeviceError
from tests.device.support import needs_extra

pytestmark = needs_extra
HAS_DRIVER = find_library("cuda") is not None


@pytest.fixture(scope="module")
def with_driver(tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    source = Path(__file__).with_name("libcuda.c")
    options = ["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", folder / "libcuda.so.1"]
    subprocess.run(["cc", source, *options], check=True)

    def run(code, **variables):
        variables = {**os.environ, "LD_LIBRARY_PATH": str(folder), **variables}
        command = [sys.executable, "-c", code]
        return subprocess.run(command, env=variables, capture_output=True, text=True)

    return run


@pytest.mark.skipif(HAS_DRIVER, reason="there is a driver")
def test_no_driver():
    with pytest.raises(DeviceError, match='no NVIDIA driver was found.*device="cpu"'):
        DeviceEnv("MineSweeper", 1)


@pytest.mark.parametrize(
    ("gpus", "wanted", "message"),
    [
        ("0", "cuda", "the NVIDIA driver finds no GPU"),
        ("2", "cuda:2", "there is no GPU 2; the NVIDIA driver finds 2"),
        *[("1", "cuda", "there is a GPU, but torch")] * (torch.version.cuda is None),
    ],
)
def test_no_gpu_to_use(gpus, wanted, message, with_driver):
    code = (
        f"from entity_gym.device import DeviceEnv; DeviceEnv('MineSweeper', 1, device={wanted!r})"
    )
    assert f"DeviceError: {message}" in with_driver(code, GPUS=gpus).stderr


def test_a_launch_has_a_thread_per_game_and_the_callers_stream(with_driver):
    kernel = build_kernel("MineSweeper", orbital_cannon=True)
    code = f"""
from pathlib import Path
from entity_gym.device._driver import Context, require_gpu
from entity_gym.device._launch import Launch
require_gpu(0)
context = Context(0)
kernels = context.load(Path({str(kernel)!r}))
context.launch(kernels["eg_kernel_step"], Launch(first=5, end=262), 77)
context.launch(kernels["eg_kernel_save"], Launch(first=3, end=4), 0)
print(context.device_address(4096))
"""
    result = with_driver(code, GPUS="1")
    assert result.stdout.splitlines() == [
        "eg_kernel_step: 3 x 128 threads on stream 77, games 5 to 262",
        "eg_kernel_save: 1 x 128 threads on stream 0, games 3 to 4",
        "4097",
    ], result.stderr
    assert "the GPU has too little memory left" in with_driver(code, GPUS="1", FULL="1").stderr


def test_variable_length_arrays_get_room_on_the_stack(with_driver, write_game):
    kernel = build_kernel(write_game(step="volatile int a[state->steps]; a[0] = 1;"))
    code = f"""
from pathlib import Path
from entity_gym.device._driver import Context
Context(0).load(Path({str(kernel)!r}))
"""
    assert with_driver(code, GPUS="1").stdout == "limit 0: 2548\n"


def test_the_kernels_argument_has_the_size_of_ours():
    ptx = build_kernel("MineSweeper", orbital_cannon=True).read_text()
    sizes = set(re.findall(r"eg_kernel_\w+_param_0\[(\d+)\]", ptx))
    assert sizes == {str(Launch.answers.offset + 3 * ctypes.sizeof(Answer))}  # 2 actions, 1 spare.
