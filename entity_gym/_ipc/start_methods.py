"""Choose how worker processes start."""

import multiprocessing
import sys
from multiprocessing import forkserver
from typing import Any

from entity_gym.errors import InvalidArgument, InvalidState


def context_for(start_method: str | None) -> Any:
    if multiprocessing.current_process().daemon:
        raise InvalidState(
            "a daemon process, such as a worker of a Pool or of a ParallelEnvList, cannot start "
            "workers; use an EnvList here, or start this process with daemon=False"
        )
    methods = multiprocessing.get_all_start_methods()
    if start_method is None:
        # On macOS, system libraries may crash in a process that was forked.
        may_fork = "forkserver" in methods and sys.platform != "darwin"
        start_method = "forkserver" if may_fork else "spawn"
    if start_method not in methods:
        raise InvalidArgument(f"start_method must be one of {methods}, got {start_method!r}")
    if start_method == "forkserver" and _server_imports_main():
        # All workers would get copies of the generators that the game's modules make on import.
        # Without that import the server saves no time, so nothing is lost.
        start_method = "spawn"
    return multiprocessing.get_context(start_method)


def _server_imports_main() -> bool:
    """It does unless the program has called `set_forkserver_preload`, which has no getter."""
    server = getattr(forkserver, "_forkserver", None)
    return "__main__" in getattr(server, "_preload_modules", ["__main__"])
