"""How a region ends. Its master keeps watch from a thread, so no kernel can delay that."""

import contextlib
import ctypes
import os
import select
import signal
import threading
from collections.abc import Iterator
from typing import NoReturn

from numahac.runtime import faults
from numahac.runtime.wiring import Wiring

_LOOK_SECONDS = 0.1
_SET_PARENT_DEATH_SIGNAL = 1
_STOP = b"\0"  # is no signal's number


class Keeper:
    """A master's means to end its region: if the caller or a worker has gone, or on SIGTERM."""

    def __init__(self, wiring: Wiring, rank: int, caller: int, log: int) -> None:
        self._wiring, self._rank, self._caller, self._log = wiring, rank, caller, log
        self._workers: dict[int, int] = {}  # the rank of each pid
        self.alive = threading.Lock()  # whoever holds it keeps the region from ending

    def fork(self, rank: int) -> bool:
        """Start a worker, which dies with this process. Return whether this is the worker."""
        master = os.getpid()
        if pid := os.fork():
            self._workers[pid] = rank
            return False
        ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, ctypes.c_ulong(signal.SIGKILL))
        if os.getppid() != master:
            os._exit(1)
        return True

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Keep watch, and end the region on any exception. There must be no fork meanwhile."""
        signals, writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(writer)  # a handler in Python would wait for a kernel to return
        signal.signal(signal.SIGTERM, lambda *_: None)
        thread = threading.Thread(target=self._watch, args=[signals])
        thread.start()
        try:
            yield
        except BaseException as fault:
            self._end(fault)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.set_wakeup_fd(-1)
        os.write(writer, _STOP)
        thread.join()
        os.close(signals)
        os.close(writer)

    def _watch(self, signals: int) -> None:
        waiter = select.poll()
        waiter.register(signals, select.POLLIN)
        while os.getppid() == self._caller:
            number = os.read(signals, 1) if waiter.poll(1000 * _LOOK_SECONDS) else b""
            if number == _STOP:
                return
            if number == bytes([signal.SIGTERM]):
                self._end(faults.death(self._wiring, self._rank, os.getpid(), -signal.SIGTERM))
            if fault := self._find_death():
                self._end(fault)
        self._end(None)

    def _find_death(self) -> Exception | None:
        with self.alive:
            for pid, rank in self._workers.items():
                if end := os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                    code = end.si_status if end.si_code == os.CLD_EXITED else -end.si_status
                    return faults.death(self._wiring, rank, pid, code)
        return None

    def _end(self, fault: BaseException | None) -> NoReturn:
        self.alive.acquire()
        try:
            if fault is not None:
                faults.send(self._log, fault)
            for pid in self._workers:
                os.kill(pid, signal.SIGKILL)
            for pid in self._workers:
                os.waitpid(pid, 0)
            self._wiring.unlink()  # in case the team ended before all had attached
        finally:
            os._exit(1)
