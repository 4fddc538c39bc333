"""Write files whole or not at all, and find out beforehand whether that will work."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from numahac.cli.reading.formats import STANDARD_STREAM


def check_destinations(paths: Sequence[Path], inputs: Sequence[Path]) -> None:
    targets = [os.path.realpath(path) for path in paths]
    for path, target in zip(paths, targets, strict=True):
        if targets.count(target) > 1:
            raise ValueError(f"two outputs would both go to {path}")
        if _is_stream(path):
            continue
        if path.is_dir():
            raise ValueError(f"cannot write {path}: it is a folder")
        if path.exists() and any(_is_same_file(path, source) for source in inputs):
            raise ValueError(f"cannot write {path}: it is an input")
        if path.exists() and not os.access(path, os.W_OK):
            raise ValueError(f"cannot write {path}: it is read-only")
        with _naming(path), _draft(path) as draft:
            draft.touch()


def write_all(contents: Mapping[Path, bytes]) -> None:
    """Replace no file until all are written."""
    with ExitStack() as stack:
        drafts = {}
        for path in (path for path in contents if not _is_stream(path)):
            with _naming(path):
                drafts[path] = stack.enter_context(_draft(path))
                drafts[path].write_bytes(contents[path])
                if path.exists():
                    shutil.copymode(path, drafts[path])
        for path, draft in drafts.items():
            draft.replace(path.resolve())
    for path, content in contents.items():
        if path == STANDARD_STREAM:
            rest = memoryview(content)
            while rest:  # under PYTHONUNBUFFERED, a write may take only a part
                rest = rest[sys.stdout.buffer.write(rest) :]
            sys.stdout.buffer.flush()
        elif path not in drafts:
            with path.open("ab") as stream:
                stream.write(content)


def _is_stream(path: Path) -> bool:
    """Tell whether it is a device or a pipe, which must be written to and not replaced."""
    is_special = path.exists() and not path.is_file() and not path.is_dir()
    return is_special or path in (STANDARD_STREAM, Path("/dev/stdout"))


def _is_same_file(path: Path, source: Path) -> bool:
    try:
        status = os.fstat(sys.stdin.fileno()) if source == STANDARD_STREAM else source.stat()
    except OSError:
        return False
    return os.path.samestat(path.stat(), status)


@contextmanager
def _draft(path: Path) -> Iterator[Path]:
    """Yield a place for a new file, on the file system where it will end up."""
    target = Path(os.path.realpath(path))
    with tempfile.TemporaryDirectory(prefix=".numahac-", dir=target.parent) as folder:
        yield Path(folder, target.name)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise ValueError(f"cannot write {path}: its folder does not exist") from None
    except OSError as fault:
        raise ValueError(f"cannot write {path}: {fault.strerror}") from None
