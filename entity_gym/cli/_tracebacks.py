"""Start a traceback at the user's own code."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from entity_gym._util import is_users
from entity_gym.errors import EntityGymError


@contextmanager
def short_tracebacks() -> Iterator[None]:
    """Leave out the frames that lead to the user's code. Other errors pass unchanged."""
    try:
        yield
    except (EntityGymError, click.ClickException, BrokenPipeError):
        raise
    except Exception as error:
        if not show_from_users_code(error):
            raise
        raise click.exceptions.Exit(1) from None


def show_from_users_code(error: BaseException) -> bool:
    """Print the traceback from the user's first frame on. False if there is none."""
    frames = error.__traceback__
    while frames is not None and not is_users(frames.tb_frame.f_code.co_filename):
        frames = frames.tb_next
    # A file with a syntax error never gets a frame.
    unparsed = isinstance(error, SyntaxError) and is_users(error.filename or "")
    if frames is None and not unparsed:
        return False
    # Before Python 3.12, the module `traceback` lacks the hook's "Did you mean".
    sys.excepthook(type(error), error.with_traceback(frames), frames)
    return True
