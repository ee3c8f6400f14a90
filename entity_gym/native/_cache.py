"""The user's cache of libraries and kernels."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterable
from hashlib import blake2b
from pathlib import Path

from entity_gym.errors import EntityGymError, NativeError


def cache_folder() -> Path:
    if chosen := os.environ.get("ENTITY_GYM_CACHE"):
        return Path(chosen).expanduser().absolute()
    usual = "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
    return Path(os.environ.get("XDG_CACHE_HOME") or usual).expanduser().absolute() / "entity-gym"


def cached(name: str, write: Callable[[Path], object]) -> Path:
    """The cache's file of this name. If it is missing, `store` makes it."""
    path = cache_folder() / name
    return path if os.path.exists(path) else store(name, write)


def store(name: str, write: Callable[[Path], object]) -> Path:
    """Put a file in the cache. `write` gets a path to fill, in a folder that it may litter."""
    folder = cache_folder()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            write(draft := Path(scratch, name))
            # In one step, so that a process that starts at the same time sees all or nothing.
            os.replace(draft, folder / name)
    except EntityGymError:
        raise
    except OSError as error:
        # Windows does not replace a library that such a process has built and loaded already.
        if not (isinstance(error, PermissionError) and os.path.isfile(folder / name)):
            raise NativeError(
                f'cannot write to the cache "{folder}" ({error.strerror}); set ENTITY_GYM_CACHE to '
                "a directory of yours"
            ) from None
    return folder / name


def digest_of(parts: Iterable[bytes]) -> str:
    return blake2b(b"".join(blake2b(part).digest() for part in parts), digest_size=12).hexdigest()
