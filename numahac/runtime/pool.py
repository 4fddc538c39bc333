"""Keeps one team warm between calls, lends it to one thread at a time, and ends it when idle."""

import atexit
import contextlib
import os
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from numahac import background
from numahac.runtime.topology import Topology

if TYPE_CHECKING:
    from numahac.runtime.team import Team

IDLE_SECONDS = 60.0


class _Pool:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.team: Team | None = None
        self.timer: threading.Timer | None = None

    def stop_timer(self) -> None:
        if self.timer:
            self.timer.cancel()
            self.timer = None

    def close(self) -> None:
        with self.lock:
            self.stop_timer()
            team, self.team = self.team, None
            if team:
                team.close()

    def expire(self) -> None:
        with self.lock:
            if self.timer is threading.current_thread():  # else a call came first
                self.close()

    def close_unless_lent(self) -> None:
        """An exit must not wait for abandoned work. Members notice that their caller has gone."""
        if self.lock.acquire(blocking=False):
            self.close()
            self.lock.release()

    def forget(self) -> None:
        """After a fork, the team is the parent's."""
        if self.team:
            self.team.let_go()
        self.lock, self.team, self.timer = threading.RLock(), None, None


_pool = _Pool()
atexit.register(_pool.close_unless_lent)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.forget)


def shutdown() -> None:
    """End the worker processes now, instead of after a minute without work.

    Examples
    --------
    >>> shutdown()
    """
    _pool.close()


def is_warm(topology: Topology) -> bool:
    team = _pool.team
    return team is not None and team.wiring.topology == topology


@contextlib.contextmanager
def borrow(
    topology: Topology, preload: Callable[[], None], keep: bool, in_memfd: bool
) -> Iterator["Team"]:
    """Lend a team. An exception ends it, as its rings may then hold half a message."""
    from numahac.runtime.team import Team  # needs POSIX IPC, which not every system has

    with _pool.lock:
        background.checkpoint()
        _pool.stop_timer()
        if not (_pool.team and is_warm(topology) and _pool.team.is_whole()):
            _pool.close()
            _pool.team = Team(topology, preload, in_memfd)
        try:
            with background.guarded(_pool.team.check), _pool.team.explaining():
                preload()  # it may have served another engine, and members must not all compile
                yield _pool.team
        except BaseException:
            _pool.close()
            raise
        if not keep:
            _pool.close()
            return
        _pool.timer = threading.Timer(IDLE_SECONDS, _pool.expire)
        _pool.timer.daemon = True
        _pool.timer.start()
