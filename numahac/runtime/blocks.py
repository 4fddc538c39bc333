"""Shared-memory blocks. The process that creates one touches it first, so it lies on its node."""

import contextlib
import ctypes
import mmap
import os
import re
import secrets
from collections import Counter
from multiprocessing import resource_tracker, shared_memory
from pathlib import Path

import numpy as np
import posix_ipc

from numahac.arrays import Bytes
from numahac.errors import NoRoomError
from numahac.runtime.cgroup import read_text
from numahac.sizes import format_size

FOLDER = Path("/dev/shm")  # where Linux keeps the names of blocks and semaphores

_POPULATE_WRITE = 23
_CLOSE_ON_EXEC = 1
_libc = ctypes.CDLL(None, use_errno=True)


class VanishedError(OSError):
    """Another process's block cannot be opened, most likely because that process has died."""


def leave_cleanup_to_the_team() -> None:
    """Keep this process from starting a resource tracker. Only for processes of our own.

    Names are unlinked as soon as all have attached, so a tracker would only find them gone.
    """
    resource_tracker.register = lambda name, rtype: None


def _create_file(name: str, size: int) -> int:
    """Create a block that only this user can open, with no pages yet. Return a descriptor."""
    shared_memory.SharedMemory(name.lstrip("/"), create=True, size=size).close()
    return posix_ipc.SharedMemory(name).fd


def _place(descriptor: int, offset: int, size: int) -> None:
    """Give a range its pages, on this node. Touching would do, but kills when there is no room."""
    try:
        os.posix_fallocate(descriptor, offset, size)
    except OSError as fault:
        raise NoRoomError(
            fault.errno, f"no room for {format_size(size)} of shared memory"
        ) from None


def memfd(name: str, size: int = 0) -> int:
    """Create a block that has no name in /dev/shm, and is not limited by its size."""
    descriptor = _libc.memfd_create(name.lstrip("/").encode(), _CLOSE_ON_EXEC)  # os may lack it
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), "cannot create a memfd")
    os.fchmod(descriptor, 0o600)
    os.ftruncate(descriptor, size)
    return descriptor


def _path_of(descriptor: int) -> str:
    return f"/proc/{os.getpid()}/fd/{descriptor}"


def _open(path: str | Path) -> int:
    try:
        return os.open(path, os.O_RDWR)
    except (FileNotFoundError, ProcessLookupError, PermissionError) as fault:
        raise VanishedError(fault.errno, fault.strerror, str(path)) from None


def _map(path: str | Path) -> mmap.mmap:
    with open(_open(path), "r+b") as file:
        return mmap.mmap(file.fileno(), 0)


def create(name: str, size: int, in_memfd: bool) -> mmap.mmap:
    """Create a zeroed block for as long as this process lives, and place all its pages."""
    descriptor = memfd(name, size) if in_memfd else _create_file(name, size)
    if in_memfd:
        (FOLDER / name[1:]).symlink_to(_path_of(descriptor))
    _place(descriptor, 0, size)
    return mmap.mmap(descriptor, size, flags=mmap.MAP_SHARED | mmap.MAP_POPULATE)


class SparseBlock:
    """A block whose owner places pages as it needs them. It has no name, so it cannot leak."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor, self.path = descriptor, _path_of(descriptor)
        self._mapping = mmap.mmap(descriptor, 0)
        self.bytes = np.frombuffer(self._mapping, np.uint8)

    @classmethod
    def create(cls, name: str, size: int, in_memfd: bool) -> "SparseBlock":
        if in_memfd:
            return cls(memfd(name, size))
        name += f".{secrets.token_hex(16)}"  # the rest has been seen in /dev/shm
        descriptor = _create_file(name, size)
        posix_ipc.unlink_shared_memory(name)
        return cls(descriptor)

    @classmethod
    def open(cls, path: str) -> "SparseBlock":
        """Open another member's block, to place a part of it."""
        return cls(_open(path))

    def place(self, offset: int, size: int) -> None:
        if size:
            _place(self._descriptor, offset, size)
            start = offset - offset % mmap.PAGESIZE
            with contextlib.suppress(OSError):  # before Linux 5.14, each page takes a fault instead
                self._mapping.madvise(_POPULATE_WRITE, start, offset + size - start)

    def close(self) -> None:
        os.close(self._descriptor)


def map_path(path: str) -> Bytes:
    """Map a `SparseBlock` of any process of the team, for as long as the array lives."""
    return np.frombuffer(_map(path), np.uint8)


def attach(name: str) -> mmap.mmap:
    """Map a block. It stays mapped for as long as any array refers to it."""
    return _map(FOLDER / name[1:])


def unlink_all(prefix: str) -> None:
    """Remove every block and semaphore whose name starts so."""
    for path in FOLDER.glob(f"*{prefix[1:]}*"):
        path.unlink(missing_ok=True)


def pages_by_node(name: str) -> dict[int, int]:
    """Count the pages of a block that this process has mapped. Empty without NUMA support."""
    pages: Counter[int] = Counter()
    for line in read_text(Path("/proc/self/numa_maps")).splitlines():
        if re.search(rf"{name[1:]}(?![\w-])", line):
            pages.update({int(n): int(count) for n, count in re.findall(r" N(\d+)=(\d+)", line)})
    return dict(pages)
