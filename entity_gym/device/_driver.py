"""The calls into NVIDIA's driver. All else that touches a GPU goes through torch."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from cuda.bindings import driver

from entity_gym.device._launch import Launch
from entity_gym.errors import DeviceError

_THREADS_PER_BLOCK = 128
# In bytes per thread. The driver reserves it for every thread that the card can hold.
_ROOM_FOR_ARRAYS = 2048
_ON_THE_CPU = (
    'To run the same kernel without one, pass device="cpu", or in a command '
    """--kwargs '{"device": "cpu"}'"""
)

# By GPU and file. They stay loaded, for the next games of the same kind.
_modules: dict[tuple[int, Path], dict[str, Any]] = {}


def require_gpu(index: int) -> None:
    try:
        [status] = driver.cuInit(0)
    except RuntimeError:  # The bindings found no libcuda.
        status = driver.CUresult.CUDA_ERROR_STUB_LIBRARY
    if status == driver.CUresult.CUDA_ERROR_STUB_LIBRARY:
        raise DeviceError(f"no NVIDIA driver was found, and games on a GPU need one. {_ON_THE_CPU}")
    if status == driver.CUresult.CUDA_ERROR_NO_DEVICE:
        raise DeviceError(
            "the NVIDIA driver finds no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES. "
            + _ON_THE_CPU
        )
    _call(driver.cuInit, 0)
    if index >= (count := _call(driver.cuDeviceGetCount)):
        raise DeviceError(f"there is no GPU {index}; the NVIDIA driver finds {count}")


class Context:
    """A GPU's primary context, which is the one that torch uses."""

    def __init__(self, index: int) -> None:
        self._index = index
        self._context = _call(driver.cuDevicePrimaryCtxRetain, _call(driver.cuDeviceGet, index))

    def load(self, path: Path) -> dict[str, Any]:
        """The kernels in a PTX file, by name. All load now: that is not allowed in a capture."""
        if (self._index, path) not in _modules:
            ptx = path.read_bytes()
            module = self._call(driver.cuModuleLoadData, ptx + b"\0")
            _modules[self._index, path] = {
                name.decode(): self._call(driver.cuModuleGetFunction, module, name)
                for name in re.findall(rb"\.entry (\w+)", ptx)
            }
            if b"\talloca." in ptx:
                self._make_room_for_arrays(_modules[self._index, path].values())
        return _modules[self._index, path]

    def device_address(self, pinned: int) -> int:
        return int(self._call(driver.cuMemHostGetDevicePointer, pinned, 0))

    def launch(self, kernel: Any, launch: Launch, stream: int) -> None:
        """The driver copies `launch`, so the caller may change it at once."""
        blocks = -(-(launch.end - launch.first) // _THREADS_PER_BLOCK)
        shape = blocks, 1, 1, _THREADS_PER_BLOCK, 1, 1
        arguments = (launch,), (None,)
        self._call(driver.cuLaunchKernel, kernel, *shape, 0, driver.CUstream(stream), arguments, 0)

    def _make_room_for_arrays(self, kernels: Iterable[Any]) -> None:
        """The driver grows the stack for a kernel's frame, but not for variable-length arrays."""
        size, limit = (
            driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES,
            driver.CUlimit.CU_LIMIT_STACK_SIZE,
        )
        needed = _ROOM_FOR_ARRAYS + max(
            self._call(driver.cuFuncGetAttribute, size, k) for k in kernels
        )
        if needed > self._call(driver.cuCtxGetLimit, limit):
            self._call(driver.cuCtxSetLimit, limit, needed)

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        # The calling thread may have another GPU's context, or none.
        _call(driver.cuCtxPushCurrent, self._context)
        try:
            return _call(function, *arguments)
        finally:
            driver.cuCtxPopCurrent()


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    status, *results = function(*arguments)
    if status == driver.CUresult.CUDA_ERROR_OUT_OF_MEMORY:
        raise DeviceError(f"the GPU has too little memory left for {function.__name__}")
    if status != driver.CUresult.CUDA_SUCCESS:
        raise DeviceError(f"the NVIDIA driver answered {function.__name__} with {status.name}")
    return results[0] if results else None
