"""The errors that Entity Gym raises."""

__all__ = [
    "CheckpointError",
    "DeviceError",
    "EntityGymError",
    "InvalidAction",
    "InvalidArgument",
    "InvalidObservation",
    "InvalidState",
    "MissingCompiler",
    "MissingExtra",
    "NativeError",
    "TraceFormatError",
    "WorkerError",
]


class EntityGymError(Exception):
    """The base class of all errors in this module."""


class InvalidObservation(EntityGymError, AssertionError):
    """An environment returned something that its spaces or the API do not allow."""


class InvalidAction(EntityGymError, ValueError):
    """The actions do not fit the batch that they answer."""


class InvalidArgument(EntityGymError, ValueError):
    """A name, space, filter or setting cannot be used."""


class InvalidState(EntityGymError, RuntimeError):
    """A call came at the wrong time, such as ``act`` before ``reset``."""


class MissingCompiler(EntityGymError, OSError):
    """A C environment has to be compiled, and no C compiler was found."""


class MissingExtra(EntityGymError, ImportError):
    """A feature needs an optional dependency that is not installed."""


class NativeError(EntityGymError, RuntimeError):
    """A C environment does not compile or load, breaks the ABI, or reports a failure."""


class DeviceError(EntityGymError, RuntimeError):
    """Games cannot run on a device: there is no driver, no GPU or too little memory."""


class TraceFormatError(EntityGymError, ValueError):
    """A file is not a trace that this release can read."""


class CheckpointError(EntityGymError, ValueError):
    """A file is not a checkpoint that this release can read."""


class WorkerError(EntityGymError):
    """A worker raised an exception, died or did not answer in time."""
