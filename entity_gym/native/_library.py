"""The functions and structures of include/entity_gym/abi.h, and a handle that calls them."""

import ctypes
import operator
import os
import threading
import weakref
from collections.abc import Mapping
from ctypes import c_char_p, c_double, c_int32, c_int64, c_uint64, c_void_p
from hashlib import blake2b
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from entity_gym.errors import InvalidArgument, InvalidObservation, InvalidState, NativeError

ABI_VERSION = 1
OK, NEEDS_ROOM, BAD_ACTIONS = range(3)
#: By the status that reports them.
ERRORS = {3: InvalidArgument, 4: InvalidObservation, 5: NotImplementedError, 6: NativeError}
_INT, _REAL, _FLAG, _TEXT, _DATA = range(5)

# Each function's result, and its arguments after the handle.
_FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "open": (c_int32, c_void_p, c_int64, c_int64, c_int64),
    "text": (c_char_p,),
    "seed": (c_int32, c_uint64),
    "resize": (c_int32, c_int64),
    "order": (c_int32, c_void_p, c_int64),
    "reset": (c_int32, c_void_p, c_void_p),
    "step": (c_int32, c_void_p, c_int32, c_void_p),
    "collect": (c_int32, c_void_p),
    "render": (c_int32, c_void_p, c_int64),
    "save": (c_int32, c_int64, c_void_p, c_void_p),
    "load": (c_int32, c_int64, c_void_p, c_int64),
    "close": (None,),
}

# The libraries that this process has loaded from each path, with their inodes, by their contents.
_loaded: dict[Path, dict[bytes, tuple[int, ctypes.CDLL]]] = {}


class _Setting(ctypes.Structure):
    _fields_ = (
        ("key", c_char_p),
        ("kind", c_int64),
        ("integer", c_int64),
        ("real", c_double),
        ("data", c_char_p),
    )


class Handle:
    """The games of one `eg_abi_open`. They close when this is closed or collected."""

    def __init__(self, path: Path, config: Mapping[str, Any], first_id: int, threads: int) -> None:
        self.path, self.config = path, config
        self._library, self._functions = _load(path)
        #: The text and data among the settings, by key.
        self.data: dict[str, bytes] = {}
        settings = (_Setting * len(config))(*[self._setting(*item) for item in config.items()])
        self._pointer = c_void_p()
        # Calls release the GIL, so another thread could close the games during one.
        # Reentrant, since on Python 3.14 Ctrl-C at the start of a `with` can leave it held.
        self._lock = threading.RLock()
        arguments = ctypes.byref(self._pointer), settings, len(config), first_id, threads
        status = self._functions["open"](*arguments)
        self.close = weakref.finalize(
            self, _close, self._functions["close"], self._pointer, self._lock, os.getpid(), settings
        )
        if status != OK:
            error = self._error("open", status)
            self.close()
            raise error
        self.description = self._text()

    def call(self, function: str, *arguments: Any, allow: int = OK) -> int:
        """Statuses above `allow` raise."""
        with self._lock:
            if not self._pointer:
                raise InvalidState("the environment is closed")
            status: int = self._functions[function](self._pointer, *arguments)
            if not OK <= status <= allow:
                raise self._error(function, status)
        return status

    def regions(self) -> tuple[int, list[tuple[int, int]]]:
        """The address of the shared memory or 0, and the address and size of each region that the
        games may read. Only a library that was built with this release's header can tell."""
        table, shared = ctypes.POINTER(c_int64)(), c_void_p()
        count = self._library["eg__regions"](self._pointer, *map(ctypes.byref, (table, shared)))
        return shared.value or 0, [(table[2 * i], table[2 * i + 1]) for i in range(count)]

    def _error(self, function: str, status: int) -> Exception:
        if status in ERRORS:
            return ERRORS[status](self._text())
        return NativeError(f'eg_abi_{function} of "{self.path}" returned the status {status}')

    def _text(self) -> str:
        text: bytes = self._functions["text"](self._pointer) or b""
        return text.decode(errors="replace")

    def _setting(self, key: str, value: Any) -> _Setting:
        name = key.encode()
        if isinstance(value, bool | np.bool_):
            return _Setting(name, _FLAG, bool(value))
        if isinstance(value, Integral):
            if not -(2**63) <= operator.index(value) < 2**63:
                raise InvalidArgument(f"{key} must fit in 64 bits, got {value}")
            return _Setting(name, _INT, operator.index(value))
        if isinstance(value, Real):
            return _Setting(name, _REAL, 0, float(value))
        if isinstance(value, str | os.PathLike) and b"\0" not in os.fsencode(value):
            self.data[key] = os.fsencode(value)
            return _Setting(name, _TEXT, 0, 0, self.data[key])
        if isinstance(value, bytes | bytearray | np.ndarray):
            array = np.frombuffer(value, np.uint8) if not isinstance(value, np.ndarray) else value
            if not array.dtype.hasobject:
                self.data[key] = array.tobytes()
                return _Setting(name, _DATA, array.nbytes, 0, self.data[key])
        raise InvalidArgument(
            f"{key} must be a number, a flag, text, bytes or an array of numbers, got {value!r}"
        )


def _close(close: Any, pointer: c_void_p, lock: Any, process: int, kept: Any) -> None:
    """`kept` is what the library reads until now."""
    # In a forked child, whoever held the lock at the fork will never release it.
    if lock.acquire(blocking=process == os.getpid()):
        try:
            handle, pointer.value = pointer.value, None
            close(handle)
        finally:
            lock.release()


def _latest_build(path: Path) -> ctypes.CDLL:
    """The system's loader gives an old build again if it knows the name or the inode."""
    builds, inode = _loaded.setdefault(path, {}), path.stat().st_ino
    if (contents := blake2b(path.read_bytes()).digest()) not in builds:
        if any(inode == known for known, _ in builds.values()):
            raise NativeError(
                f'"{path}" was overwritten after this process loaded it; restart Python, and next '
                "time delete the old file first"
            )
        new_name = os.path.join(path.parent, *"." * len(builds), path.name)
        builds[contents] = inode, ctypes.CDLL(new_name)
    return builds[contents][1]


def _load(path: Path) -> tuple[ctypes.CDLL, dict[str, Any]]:
    if not path.is_file():
        raise InvalidArgument(f'there is no file "{path}"')
    try:
        library = _latest_build(path)
    except OSError as error:
        raise NativeError(f'cannot load "{path}" as a shared library: {error}') from None

    def symbol(name: str) -> Any:
        try:
            return getattr(library, f"eg_abi_{name}")
        except AttributeError:
            raise NativeError(
                f'"{path}" lacks the symbol eg_abi_{name}; a C game must end with EG_EXPORT'
            ) from None

    if (version := symbol("version")()) != ABI_VERSION:
        raise NativeError(
            f'"{path}" has ABI version {version}, but this release needs {ABI_VERSION}; compile it '
            "with the header in entity_gym.native.get_include()"
        )
    functions = {name: symbol(name) for name in _FUNCTIONS}
    for name, (result, *arguments) in _FUNCTIONS.items():
        functions[name].restype, functions[name].argtypes = result, [c_void_p, *arguments]
    return library, functions
