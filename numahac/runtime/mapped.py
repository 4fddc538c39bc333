"""Find the file behind a memory-mapped array, so that other processes can map it too."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from numahac.runtime.cgroup import read_text


class FileSpan(NamedTuple):
    path: str
    inode: int
    offset: int
    shape: tuple[int, ...]
    dtype: str

    def is_there(self) -> bool:
        return os.path.isfile(self.path) and os.stat(self.path).st_ino == self.inode

    def map(self) -> np.ndarray[Any, Any]:
        array = np.memmap(self.path, self.dtype, "r", self.offset, self.shape)
        if not self.is_there():
            raise OSError(f"{self.path} was replaced while it was being clustered")
        return array


def file_behind(array: np.ndarray[Any, Any]) -> FileSpan | None:
    """Return where a C-ordered array lies in a file, if others would see the same values there."""
    if array.flags.owndata:
        return None
    address = array.__array_interface__["data"][0]
    for line in read_text(Path("/proc/self/maps")).splitlines():
        extent, rights, offset, _, inode, *path = line.split(maxsplit=5)
        start, stop = (int(end, 16) for end in extent.split("-"))
        if start <= address < address + array.nbytes <= stop and rights.endswith("s") and path:
            at = int(offset, 16) + address - start
            span = FileSpan(path[0], int(inode), at, array.shape, array.dtype.str)
            return span if span.is_there() else None
    return None
