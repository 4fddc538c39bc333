"""Choose a reader by the file's name, and import only that one."""

import mmap
import sys
import zipfile
import zlib
from pathlib import Path

from numahac.cli.reading.dataset import Dataset, Request
from numahac.extras import needs_extra

STANDARD_STREAM = Path("-")

_DAMAGE = (EOFError, zipfile.BadZipFile, zlib.error)


def read(path: Path, request: Request) -> Dataset:
    """Read `path`, or raise a ValueError that names it, the cause, and the flag that helps."""
    try:
        with needs_extra("cli"):
            return _read(path, request)
    except _DAMAGE as fault:
        cause = f"it is damaged, or not what its name says: {fault}"
    except UnicodeError as fault:
        cause = f"it cannot be decoded ({fault}); name its encoding, as in --encoding cp1252"
    except ValueError as fault:
        cause = str(fault)
    except OSError as fault:
        cause = fault.strerror or str(fault)
    raise ValueError(f"{describe(path)}: {cause}")


def describe(path: Path) -> str:
    return "standard input" if path == STANDARD_STREAM else str(path)


def _read(path: Path, request: Request) -> Dataset:
    suffix = path.suffix.lower()
    if suffix in (".npy", ".npz"):
        from numahac.cli.reading.arrays import read_npy, read_npz

        return (read_npy if suffix == ".npy" else read_npz)(path, request)
    if suffix in (".parquet", ".pq"):
        from numahac.cli.reading.parquet import read_parquet

        return read_parquet(path, request)
    if suffix in (".xlsx", ".xlsm"):
        from numahac.cli.reading.workbook import read_workbook

        return read_workbook(path, request)
    from numahac.cli.reading.text import read_text

    return read_text(_content(path), request)


def _content(path: Path) -> bytes | mmap.mmap:
    if path == STANDARD_STREAM:
        return sys.stdin.buffer.read()
    with path.open("rb") as file:
        if path.suffix.lower() == ".gz":
            import pyarrow as pa

            return pa.input_stream(file, compression="gzip").read()
        if path.stat().st_size and file.seekable():
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return file.read()
