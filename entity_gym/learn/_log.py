"""The metrics of a run, as a table, as a curve and for TensorBoard.

People open and edit these files, so training never depends on them: any failure is a warning.
"""

import csv
import io
import re
import warnings
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from itertools import zip_longest
from math import nan
from pathlib import Path
from time import monotonic

import numpy as np

from entity_gym._util import needs_extra, printable, replacing, set_aside
from entity_gym.errors import InvalidState

METRICS, CURVE = "metrics.csv", "curve.png"
#: The name of the pool of a run's earlier policies, as an opponent.
PAST = "past"
_HEADLINES = ("mean_return", "held_out_accuracy", "held_out_loss")
_WINS = "wins/"

# Training waits while the curve is drawn.
_SECONDS_BETWEEN_CURVES = 10

_Row = dict[str, float]


def headlines(names: Collection[str]) -> list[str]:
    """What the progress display and the curve show, of the metrics that a run has."""
    wins = [name for name in names if name.startswith(_WINS) and name != _WINS + PAST]
    return [name for name in _HEADLINES if name in names] + wins


def shares_of(results: Mapping[str, list[int]]) -> _Row:
    """The metrics for games against opponents, from a 1, 0 or -1 for each."""
    return {
        prefix + opponent: games.count(result) / len(games)
        for opponent, games in results.items()
        for prefix, result in ((_WINS, 1), ("draws/", 0))
    }


class Log:
    def __init__(self, folder: Path) -> None:
        self._folder, self._table, self._curve = folder, folder / METRICS, folder / CURVE
        self._rows: list[_Row] = []
        self._columns: dict[str, None] = {}
        #: The size of the table after the last write, or None if it must be written anew.
        self._size: int | None = None
        #: The table holds something that is not in `_rows`, and must not be overwritten.
        self._is_foreign = False
        self._failed: set[Path] = set()
        self._draw_at = monotonic() + _SECONDS_BETWEEN_CURVES
        self._has_tensorboard = find_spec("tensorboard") is not None
        self._events: Path | None = None
        #: TensorBoard is to forget what it has of this step and later ones.
        self._first_step = 0

    def resume(self, steps: int) -> None:
        """Take over the table, without the rows after `steps` that a killed run has left."""
        self._first_step = steps + 1
        try:
            rows = _parse(self._table.read_bytes().decode("utf-8-sig"))
        except FileNotFoundError:
            return
        except (csv.Error, OSError, ValueError):
            rows, self._is_foreign = [], True
        self._rows = [row for row in rows if row["steps"] <= steps]
        self._columns = dict.fromkeys(name for row in self._rows for name in row)
        self._write()
        if self._rows:
            # TensorBoard's fast loader forgets later steps only when it sees an earlier one again.
            self._first_step = int(self._rows[-1]["steps"])
            self._write_event(self._rows[-1])

    def append(self, row: _Row) -> None:
        row = {printable(name): value for name, value in row.items()}
        self._rows.append(row)
        has_new_columns = not row.keys() <= self._columns.keys()
        self._columns |= dict.fromkeys(row)
        self._write(None if has_new_columns else row)
        self._write_event(row)
        if monotonic() >= self._draw_at:
            self._draw()

    def close(self) -> None:
        if self._rows:
            if self._size is None:
                self._write()
            self._draw()

    def _write(self, new_row: _Row | None = None) -> None:
        """Add one row to the table if that will do, or else write all."""
        expected, self._size = self._size, None
        with self.warning_of_failure(self._table):
            size = self._table.stat().st_size if self._table.exists() else 0
            self._is_foreign |= expected not in (None, size)
            if self._is_foreign:
                set_aside(str(self._table))
                self._is_foreign = False
            if new_row is not None and size == expected:
                with self._table.open("ab") as file:
                    file.write(self._as_csv([new_row], header=False))
            else:
                with replacing(self._table) as file:
                    file.write(self._as_csv(self._rows, header=True))
            self._size = self._table.stat().st_size

    def _write_event(self, row: _Row) -> None:
        if self._has_tensorboard:
            with self.warning_of_failure(self._folder / "events.out.tfevents.*"):
                self._has_tensorboard = False  # An import that fails is not worth repeating.
                from entity_gym.learn._events import append_row, start_events

                self._has_tensorboard = True
                self._events = self._events or start_events(self._folder, self._first_step)
                append_row(self._events, row)

    @contextmanager
    def warning_of_failure(self, path: Path) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Also whatever a broken tensorboard or matplotlib raises.
            if path not in self._failed:
                self._failed.add(path)
                is_locked = isinstance(error, InvalidState)
                reason = "it is in use" if is_locked else getattr(error, "strerror", None) or error
                message = f'cannot write "{path}" ({reason}); training does not need it'
                warnings.warn(message, RuntimeWarning, stacklevel=1)

    def _as_csv(self, rows: list[_Row], header: bool) -> bytes:
        text = io.StringIO()
        writer = csv.DictWriter(text, self._columns, lineterminator="\n")
        if header and self._columns:
            writer.writeheader()
        writer.writerows({name: f"{value:.12g}" for name, value in row.items()} for row in rows)
        return text.getvalue().encode()

    def _draw(self) -> None:
        shown = headlines(self._columns) or ["loss" if "loss" in self._columns else "value_loss"]
        wins = [name for name in shown if name.startswith(_WINS)]
        panels = [wins] if wins else []
        panels += [[name] for name in shown if name not in wins][:1]
        with self.warning_of_failure(self._curve):
            with needs_extra("learn", "The curve"):
                from matplotlib.figure import Figure  # Slow to import, and only a run needs it.

            # Fixed margins, since a layout that finds its own draws everything twice.
            figure = Figure(figsize=(6.4, 3.6 * len(panels)))
            for number, names in enumerate(reversed(panels)):
                axes = figure.add_axes(
                    (0.14, (number + 0.14) / len(panels), 0.83, 0.8 / len(panels))
                )
                lines = []
                for name in names:
                    points = [(row["steps"], row[name]) for row in self._rows if name in row]
                    x, y = np.reshape(points, (-1, 2)).T
                    lines += axes.plot(x, y, marker=".", markersize=3, linewidth=1)
                axes.set(xlabel="steps", ylabel=names[0].replace("_", " "))
                axes.grid(alpha=0.3)
                if names is wins:
                    axes.set(ylabel="share of games won", ylim=(-0.03, 1.03))
                    legend = axes.legend(lines, [name.removeprefix(_WINS) for name in wins])
                    for text in legend.get_texts():
                        text.set_parse_math(False)
            with replacing(self._curve) as file:
                figure.savefig(file, format="png", dpi=120)
        self._draw_at = monotonic() + _SECONDS_BETWEEN_CURVES


def _parse(text: str) -> list[_Row]:
    """A table as it was written, or as a spreadsheet has saved it. Raises ValueError for others."""
    if not (start := re.match(r'"?steps"?([,;\t])', text)):
        raise ValueError("it is not a table of metrics")
    table = csv.reader(io.StringIO(text, newline=""), delimiter=start[1], skipinitialspace=True)
    header, *lines = table
    if lines and len(lines[-1]) < len(header) and not text.endswith(("\n", "\r")):
        del lines[-1]  # A run was killed as it wrote this.
    # Where commas do not part the cells, they are decimal commas.
    comma = "." if start[1] != "," else ","
    rows = []
    for line in filter(any, lines):
        cells = {name: cell for name, cell in zip_longest(header, line, fillvalue="") if cell}
        if re.search(r"[.,]\d{3}$", line[0]):
            raise ValueError("its numbers are grouped by thousands, so they are ambiguous")
        rows.append({name: float(cell.replace(",", comma)) for name, cell in cells.items()})
    # Rising whole numbers, unless they were sorted or rounded.
    steps = [row.get("steps", nan) for row in rows]
    if (
        any("" in row for row in rows)
        or any(each % 1 for each in steps)
        or steps != sorted({*steps})
    ):
        raise ValueError("its cells are not those of a run")
    return rows
