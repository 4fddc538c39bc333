"""The exceptions that are ours. Bad input raises plain `ValueError` or `TypeError`."""


class WorkerError(RuntimeError):
    """A process of the team died, or raised an exception that could not be carried over."""


class NoRoomError(OSError):
    """Shared memory ran out."""
