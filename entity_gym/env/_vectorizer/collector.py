"""Keep Python's cycle collector out of a step.

A step builds thousands of small containers that live until the next one. The collector would
promote them and then scan the whole heap, so that the time per environment grew with their number.
"""

import gc
import os
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")

_paused = False


def call_without_collector(function: Callable[..., T], *arguments: Any) -> T:
    global _paused
    if not gc.isenabled():
        return function(*arguments)
    try:
        _paused = True
        gc.disable()
        return function(*arguments)
    finally:
        gc.enable()
        _paused = False


def _resume_in_child() -> None:
    if _paused:
        gc.enable()


if hasattr(os, "register_at_fork"):
    # A process that a game forks during a step never reaches the `finally` above.
    os.register_at_fork(after_in_child=_resume_in_child)
