"""A bell: the named POSIX semaphore on which one process sleeps, and which others ring."""

import ctypes
import time

import posix_ipc

_libc = ctypes.CDLL(None, use_errno=True)
_libc.sem_open.restype = ctypes.c_void_p
_libc.sem_timedwait.argtypes = ctypes.c_void_p, ctypes.c_void_p
_libc.sem_close.argtypes = (ctypes.c_void_p,)
_Timespec = ctypes.c_long * 2


def create(name: str) -> None:
    try:
        posix_ipc.Semaphore(name, posix_ipc.O_CREX, mode=0o600).close()
    except OSError as fault:
        raise OSError(
            fault.errno, f"cannot create a semaphore in /dev/shm: {fault.strerror}"
        ) from None


class Bell:
    """Opens a bell, or raises `posix_ipc.ExistentialError`.

    The sleep goes to the C library directly, because `Semaphore.acquire` discards what a signal
    handler raises: a caller's `sys.exit()` on SIGTERM would be lost.
    """

    def __init__(self, name: str) -> None:
        self._semaphore = posix_ipc.Semaphore(name)
        self._handle = _libc.sem_open(name.encode(), 0)
        if not self._handle:
            raise OSError(ctypes.get_errno(), f"cannot open the semaphore {name}")
        self.ring = self._semaphore.release

    def sleep(self, seconds: float) -> None:
        """Return once the bell rings, the time runs out or a signal comes."""
        deadline = _Timespec(*divmod(time.time_ns() + int(seconds * 1e9), 10**9))
        _libc.sem_timedwait(self._handle, deadline)

    def close(self) -> None:
        _libc.sem_close(self._handle)
        self._semaphore.close()
