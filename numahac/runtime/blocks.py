"""Shared-memory blocks. The process that creates one touches it first, so it lies on its node."""

import contextlib
import mmap
import os
import re
from collections import Counter
from multiprocessing import resource_tracker, shared_memory
from pathlib import Path

import posix_ipc

from numahac.runtime.cgroup import read_text
from numahac.sizes import format_size


def leave_cleanup_to_the_team() -> None:
    """Keep this process from starting a resource tracker. Only for processes of our own.

    Names are unlinked as soon as all have attached, so a tracker would only find them gone.
    """
    resource_tracker.register = lambda name, rtype: None


def create(name: str, size: int) -> mmap.mmap:
    """Create a zeroed block that only this user can open, and place all its pages."""
    block = shared_memory.SharedMemory(name.lstrip("/"), create=True, size=size)
    block.close()
    handle = posix_ipc.SharedMemory(name)
    try:
        os.posix_fallocate(handle.fd, 0, size)  # a full /dev/shm is now an error, not a SIGBUS
        return mmap.mmap(handle.fd, size, flags=mmap.MAP_SHARED | mmap.MAP_POPULATE)
    except OSError as fault:
        raise OSError(fault.errno, f"/dev/shm has no room for {format_size(size)}") from None
    finally:
        handle.close_fd()


def attach(name: str) -> mmap.mmap:
    """Map a block. It stays mapped for as long as any array refers to it."""
    handle = posix_ipc.SharedMemory(name)
    try:
        return mmap.mmap(handle.fd, handle.size)
    finally:
        handle.close_fd()


def unlink(name: str) -> None:
    with contextlib.suppress(posix_ipc.ExistentialError):
        posix_ipc.unlink_shared_memory(name)


def pages_by_node(name: str) -> dict[int, int]:
    """Count the pages of a block that this process has mapped. Empty without NUMA support."""
    pages: Counter[int] = Counter()
    for line in read_text(Path("/proc/self/numa_maps")).splitlines():
        if re.search(rf"/shm{name}\b", line):
            pages.update({int(n): int(count) for n, count in re.findall(r" N(\d+)=(\d+)", line)})
    return dict(pages)
