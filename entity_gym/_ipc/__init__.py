"""Requests and replies between processes. It knows only small messages and named arrays."""

from entity_gym._ipc.packing import Arrays, Layout, pack, unpack
from entity_gym._ipc.placement import usable_cores
from entity_gym._ipc.process import ProcessWorker
from entity_gym._ipc.worker import Worker, WorkerLost

__all__ = [
    "Arrays",
    "Layout",
    "ProcessWorker",
    "Worker",
    "WorkerLost",
    "pack",
    "unpack",
    "usable_cores",
]
