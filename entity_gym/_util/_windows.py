"""Open and lock files on Windows so that they behave as on other systems."""

import sys

if sys.platform == "win32":
    import ctypes
    import msvcrt
    import os
    from ctypes.wintypes import DWORD, HANDLE, LPCWSTR, LPVOID

    _READ, _WRITE, _SHARE_ALL, _EXISTING, _EXISTING_OR_NEW = 0x80000000, 0x40000000, 7, 3, 4
    _LOCKED_BY_ANOTHER = 33
    # Nobody else can read what is locked, so this is one byte far past the end of any file.
    _LOCKED_BYTE = 0, 2**30, 1, 0

    _kernel = ctypes.WinDLL("kernel32", use_last_error=True)
    _kernel.CreateFileW.argtypes = LPCWSTR, DWORD, DWORD, LPVOID, DWORD, DWORD, HANDLE
    _kernel.CreateFileW.restype = HANDLE
    _kernel.LockFile.argtypes = _kernel.UnlockFile.argtypes = HANDLE, DWORD, DWORD, DWORD, DWORD

    def open_movable(path: str, flags: int) -> int:
        access = _WRITE | _READ if flags & os.O_WRONLY else _READ
        creation = _EXISTING_OR_NEW if flags & os.O_CREAT else _EXISTING
        handle = _kernel.CreateFileW(path, access, _SHARE_ALL, None, creation, 0, None)
        if handle == HANDLE(-1).value:
            error = ctypes.WinError(ctypes.get_last_error())
            raise OSError(error.errno, error.strerror, path)
        return msvcrt.open_osfhandle(handle, flags & os.O_APPEND | os.O_NOINHERIT)

    def lock(descriptor: int) -> None:
        if not _kernel.LockFile(msvcrt.get_osfhandle(descriptor), *_LOCKED_BYTE):
            code = ctypes.get_last_error()
            raise BlockingIOError if code == _LOCKED_BY_ANOTHER else ctypes.WinError(code)

    def unlock(descriptor: int) -> None:
        _kernel.UnlockFile(msvcrt.get_osfhandle(descriptor), *_LOCKED_BYTE)
