"""The metrics of a run as TensorBoard's events. Importing this needs the package tensorboard.

TensorBoard's usual writers start a thread, and load TensorFlow if it is installed. Its writer of
records does neither.
"""

from pathlib import Path
from time import time, time_ns

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.summary.writer.record_writer import RecordWriter


def start_events(folder: Path, step: int) -> Path:
    """Start a file of events, which replaces what earlier files say of `step` and later steps."""
    path = folder / f"events.out.tfevents.{time_ns()}"  # They are read in the order of their names.
    _append(
        path,
        Event(wall_time=time(), file_version="brain.Event:2"),
        Event(wall_time=time(), step=step, session_log=SessionLog(status=SessionLog.START)),
    )
    return path


def append_row(path: Path, row: dict[str, float]) -> None:
    event = Event(wall_time=time(), step=int(row["steps"]))
    for name, value in row.items():
        if name != "steps":
            event.summary.value.add(tag=name, simple_value=value)
    _append(path, event)


def _append(path: Path, *events: Event) -> None:
    with path.open("ab") as file:
        for event in events:
            RecordWriter(file).write(event.SerializeToString())
