"""What a library was built from, and notes that let a machine without a compiler use it."""

import json
import os
import platform
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from entity_gym.native._cache import cache_folder, digest_of, store
from entity_gym.native._toolchain import words_of

INCLUDE = Path(__file__).parent / "include"
_portable = ContextVar("portable", default=False)


class Build(NamedTuple):
    library: Path
    source: Path
    #: The caller's options, with any further sources. `$CFLAGS` are not among them.
    flags: list[str]
    #: The game's own files, in the order that they were read, and the digest of their contents.
    files: list[Path]
    digest: str | None

    def is_current(self) -> bool:
        unchanged = self.digest is not None and self.digest == digest_of_files(self.files)
        return unchanged and self.library.exists()

    def portable_key(self) -> str:
        """For a name in the cache that changes with the game, but not with the machine."""
        parts = self.digest or self.library.name, _digest_of_settings(self.flags)
        return digest_of(part.encode() for part in parts)


def digest_of_files(files: Iterable[Path]) -> str | None:
    """None if one cannot be read."""
    try:
        return digest_of(file.read_bytes() for file in files)
    except OSError:
        return None


def text_options(flags: list[str]) -> list[str]:
    """The options that change the text of a game, and so matter to another compiler too."""
    kinds = ("-D", "-U", "-I", "-isystem", "-iquote", "-include", "-std=")
    pairs = pairwise(["", *words_of("CC"), *words_of("CFLAGS"), *flags])
    return [option for before, option in pairs if option.startswith(kinds) or before in kinds]


@contextmanager
def portable_builds() -> Iterator[None]:
    """In this context, `compile_library` leaves notes, and reads them if it has no compiler."""
    token = _portable.set(True)
    try:
        yield
    finally:
        _portable.reset(token)


def leave_note(build: Build) -> None:
    if not _portable.get() or build.digest is None or read_note(build.source, build.flags):
        return
    files = [os.path.relpath(file, build.source.parent) for file in build.files]
    note = json.dumps({"library": build.library.name, "files": files, "digest": build.digest})
    store(_note_name(build.source, build.flags), lambda path: path.write_text(note))


def read_note(source: Path, flags: list[str]) -> Build | None:
    """The build of this source that a note names, unless one of its files has changed since."""
    if not _portable.get() or not (path := cache_folder() / _note_name(source, flags)).exists():
        return None
    note = json.loads(path.read_text())
    files = [source.parent / name for name in note["files"]]
    build = Build(cache_folder() / note["library"], source, flags, files, note["digest"])
    return build if build.is_current() else None


def _note_name(source: Path, flags: list[str]) -> str:
    system = repr((sys.platform, platform.machine(), _digest_of_settings(flags)))
    return f"{source.stem}-{digest_of([source.read_bytes(), system.encode()])}.json"


def _digest_of_settings(flags: list[str]) -> str:
    """Of all that decides a build, beside the game's own files and the compiler."""
    # Further sources count by their contents, since their paths differ between machines.
    options = [digest_of_files([Path(flag)]) if os.path.isfile(flag) else flag for flag in flags]
    headers = digest_of_files(sorted(INCLUDE.rglob("*.h")))
    settings = os.environ.get("CFLAGS", ""), text_options([]), options, headers
    return digest_of([repr(settings).encode()])
