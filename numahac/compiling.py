"""Make numba's compiling safe beside other processes, other users, forks and Ctrl-C."""

import atexit
import contextlib
import functools
import os
import stat
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from llvmlite.binding import ffi
from numba.core import caching
from numba.core.compiler_lock import global_compiler_lock

from numahac import background

if sys.platform != "win32":
    import fcntl
    import grp
    import pwd

_OWN_FOLDER = "user" if sys.platform == "win32" else f"user-{os.geteuid()}"


def _is_own_group(group: int) -> bool:
    """Many systems give each user a group, and let that write to all the user's folders."""
    try:
        entry, name = grp.getgrgid(group), pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        return False
    return entry.gr_name == name and set(entry.gr_mem) <= {name}


@functools.cache
def is_private(folder: str) -> bool:
    """Say whether only this user and root can put files in `folder`, or replace it."""
    if sys.platform == "win32":  # its modes say nothing
        return True
    path, owners = Path(folder).resolve(), (os.geteuid(), Path("/").stat().st_uid)
    for each in (path, *path.parents):
        status = each.stat()
        is_open = status.st_mode & stat.S_IWOTH or (
            status.st_mode & stat.S_IWGRP and not _is_own_group(status.st_gid)
        )
        guards_entries = each != path and status.st_mode & stat.S_ISVTX  # as /tmp does
        if status.st_uid not in owners or (is_open and not guards_entries):
            return False
    return True


def _only_private(locator: Any) -> type:
    """Cached kernels are pickles and machine code, so whoever can write them can run anything."""
    # Whoever can write to the package's __pycache__ can already replace its bytecode.
    is_trusted = locator is caching.InTreeCacheLocator

    class Private(locator):
        def get_cache_path(self) -> str:
            return os.path.join(super().get_cache_path(), _OWN_FOLDER)

        def ensure_cache_path(self) -> None:
            os.makedirs(self.get_cache_path(), 0o700, exist_ok=True)
            super().ensure_cache_path()
            if not (is_trusted or is_private(self.get_cache_path())):
                raise PermissionError  # numba then tries its next folder

    return Private


class _Folders(caching.CompileResultCacheImpl):
    _locator_classes = tuple(map(_only_private, caching.CompileResultCacheImpl._locator_classes))


class _Cache(caching.FunctionCache):
    _impl_class = _Folders

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk need not fail the job
            super().save_overload(signature, result)


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        if sys.platform != "win32":
            with contextlib.suppress(OSError):  # some network file systems have no locks
                fcntl.flock(stack.enter_context(path.open("ab")), fcntl.LOCK_EX)
        yield


def cache_on_disk(dispatcher: Any) -> None:
    """Cache a kernel, and let one process at a time load or compile it.

    Unlocked, two signatures could be saved under one file name, and each process would compile.
    Kernels do not call each other in circles, so neither do these locks wait in one.
    """
    function, compile_unlocked = dispatcher.py_func, dispatcher.compile
    try:
        dispatcher._cache = cache = _Cache(function)
    except (RuntimeError, OSError):  # no folder will do
        return

    def compile_locked(signature: Any) -> Any:
        name = f"{function.__module__}.{function.__name__}.lock"
        with global_compiler_lock, _locked(Path(cache.cache_path, name)):
            return compile_unlocked(signature)

    dispatcher.compile = compile_locked


def compile_in_background(dispatcher: Any) -> None:
    """Keep Ctrl-C out of numba, where it may wait for LLVM or be swallowed by a callback."""
    compile_here = dispatcher._compile_for_args

    def compile_aside(*arguments: Any, **keywords: Any) -> Any:
        background.checkpoint()
        return background.run(lambda: compile_here(*arguments, **keywords), needs_memory=False)

    dispatcher._compile_for_args = compile_aside


@atexit.register
def _keep_abandoned_work_out_of_llvm() -> None:
    """LLVM's destructors are about to run."""
    if background.abandoned():
        ffi.lib._lock.__enter__()


if hasattr(os, "register_at_fork"):  # a child must not inherit the lock of a thread that it lacks
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )
