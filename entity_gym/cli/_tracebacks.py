"""Start a traceback at the user's own code."""

import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from entity_gym.errors import EntityGymError

_PACKAGE = str(Path(__file__).parent.parent)


@contextmanager
def short_tracebacks() -> Iterator[None]:
    """Leave out the frames that lead to the user's code. Other errors pass unchanged."""
    try:
        yield
    except (EntityGymError, click.ClickException, BrokenPipeError):
        raise
    except Exception as error:
        frames = error.__traceback__
        while frames is not None and not _is_users(frames.tb_frame.f_code.co_filename):
            frames = frames.tb_next
        # A file with a syntax error never gets a frame.
        unparsed = isinstance(error, SyntaxError) and _is_users(error.filename or "")
        if frames is None and not unparsed:
            raise
        # Before Python 3.12, the module `traceback` lacks the hook's "Did you mean".
        sys.excepthook(type(error), error.with_traceback(frames), frames)
        raise click.exceptions.Exit(1) from None


def _is_users(filename: str) -> bool:
    installed = map(sysconfig.get_path, ("stdlib", "purelib", "platlib"))
    path = Path(filename).resolve()
    libraries = (Path(folder).resolve() for folder in (_PACKAGE, *installed))
    return path.is_file() and not any(map(path.is_relative_to, libraries))
