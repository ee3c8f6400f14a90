"""The folder of a run: its checkpoint, settings and metrics. Also the progress display."""

from __future__ import annotations

import os
import sys
from contextlib import ExitStack
from pathlib import Path
from time import monotonic
from typing import Any

from tqdm import tqdm

from entity_gym._play import CHECKPOINT
from entity_gym._util import printable, try_lock
from entity_gym.errors import InvalidArgument
from entity_gym.learn._checkpoint import Checkpoint, write_checkpoint
from entity_gym.learn._config import Config
from entity_gym.learn._config_file import CONFIG, write_config
from entity_gym.learn._log import CURVE, METRICS, Log, headlines

_SECONDS_BETWEEN_LINES = 5


class Run:
    """Saves and shows a run's progress. On exit it saves the last state given to `record`.

    With `out=None`, it writes no files.
    """

    def __init__(self, out: str | os.PathLike[str] | None, resume: bool, shown: bool) -> None:
        if out is None and resume:
            raise InvalidArgument("resume needs out, the folder of the run")
        self._writes, self._resume, self._shown = out is not None, resume, shown
        self.folder = Path(out or ".")
        self._log = Log(self.folder)
        self._unsaved: dict[str, Any] | None = None
        self._unsaved_config: Config | None = None
        #: The settings that a resumed run had before.
        self._previous_config: Config | None = None
        self._headlines: dict[str, str] = {}
        self._bar: Any = None
        self._cleanup = ExitStack()

    def __enter__(self) -> Run:
        if self._writes and not self._resume:
            self._require_no_run()
        elif self._writes and self.folder.is_dir():
            self._lock()
        return self

    def start(self, state: Checkpoint, total_steps: int) -> None:
        """Create or reopen the run's files. Call it after the setup, so a mistake leaves no run."""
        self._total, self._started = total_steps, monotonic() - state.seconds
        self._saved_at = self._printed_at = monotonic()
        self._first_steps, self._first_seconds = state.steps, state.seconds
        if self._writes:
            arrays, self._unsaved_config = state.arrays(), state.policy.config
            if self._resume:
                self._previous_config = Checkpoint.load(self.folder).policy.config
                self._log.resume(state.steps)
            else:
                self._make_folder()
            if state.method == "ppo":  # Cloning cannot resume, so an early save is of no use.
                self._unsaved = arrays
                self._save()
        if self._shown and sys.stderr.isatty():
            bar = tqdm(total=total_steps, initial=state.steps, unit=" samples", unit_scale=True)
            self._bar = self._cleanup.enter_context(bar)

    def record(self, state: Checkpoint, metrics: dict[str, float]) -> dict[str, float]:
        """Log a whole update, and save a checkpoint if one is due. Returns the row of metrics."""
        state.seconds = monotonic() - self._started
        row = {"steps": state.steps, "seconds": round(state.seconds, 3), **metrics}
        if self._writes:
            self._log.append(row)
            # Ctrl-C may come halfway through the next update, when the live weights are of no use.
            self._unsaved = state.arrays()
            if monotonic() - self._saved_at >= state.policy.config.checkpoint_seconds:
                self._save()
        if self._shown:
            self._show(state, row)
        return row

    def __exit__(self, *exception: object) -> None:
        with self._cleanup:
            self._save()
            self._log.close()

    def _require_no_run(self) -> None:
        for name in (CHECKPOINT, METRICS, CURVE):
            if os.path.lexists(self.folder / name):
                raise InvalidArgument(
                    f'"{self.folder}" already holds a run ({name}); choose another folder, or '
                    "continue a PPO run with --resume"
                )

    def _make_folder(self) -> None:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InvalidArgument(f'cannot make "{self.folder}": {error.strerror}') from None
        self._lock()
        self._require_no_run()

    def _lock(self) -> None:
        if sys.platform == "win32":  # Windows cannot open a folder to lock it.
            return
        descriptor = os.open(self.folder, os.O_RDONLY)
        self._cleanup.callback(os.close, descriptor)
        if not try_lock(descriptor, self._cleanup):
            self._cleanup.close()
            raise InvalidArgument(f'another process is training in "{self.folder}"')

    def _save(self) -> None:
        if self._unsaved is not None:
            write_checkpoint(self._unsaved, self.folder)
            self._unsaved, self._saved_at = None, monotonic()
            if config := self._unsaved_config:
                self._unsaved_config = None
                with self._log.warning_of_failure(self.folder / CONFIG):
                    write_config(config, self.folder / CONFIG, self._previous_config)

    def _show(self, state: Checkpoint, row: dict[str, float]) -> None:
        self._headlines |= {printable(name): f"{row[name]:.4g}" for name in headlines(row)}
        text = ", ".join(f"{name} {value}" for name, value in self._headlines.items())
        if self._bar is not None:
            self._bar.set_postfix_str(text, refresh=False)
            self._bar.update(min(state.steps, self._total) - self._bar.n)
        elif state.steps >= self._total or monotonic() - self._printed_at > _SECONDS_BETWEEN_LINES:
            self._printed_at = monotonic()
            share = min(state.steps / self._total, 1)
            done = f"{share:4.0%}, {state.steps:,} samples in {state.seconds:.0f} s"
            if seconds := state.seconds - self._first_seconds:
                done += f", {(state.steps - self._first_steps) / seconds:,.0f} samples/s"
            print(f"{done}: {text}" if text else done, file=sys.stderr, flush=True)
