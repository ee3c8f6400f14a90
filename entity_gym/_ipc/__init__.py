"""Requests and replies between processes. It knows nothing of games."""

from entity_gym._ipc.packing import Packed, pack, pack_parts, unpack
from entity_gym._ipc.process import ProcessWorker
from entity_gym._ipc.scheduling import usable_cores
from entity_gym._ipc.start_methods import context_for
from entity_gym._ipc.worker import Worker, WorkerLost
