"""Notice that a pinned member has to share its CPU with another program, and ease that.

The other may be in another container, where we cannot see it; but the kernel counts how long each
process has waited to run.
"""

import contextlib
import os
import time
from collections.abc import Sequence
from pathlib import Path

from numahac.runtime.cgroup import read_text
from numahac.runtime.machine import this_machine

_SAMPLE_SECONDS = 0.04  # of wanting to run
_CROWDED = 0.3  # of that time, spent waiting
_SHARING_SECONDS = 2.0  # then a member tries again to have its CPU to itself
_LOOK_SECONDS = 0.005  # between two looks, for each member; a look takes a hundredth of that


def set_sharing(pid: int, shares: bool) -> None:
    """Set a member's scheduling policy, which also tells it whether to spin.

    Under SCHED_BATCH, a woken member does not push the caller off its CPU before all are woken.
    But then it also waits out a busy program's time slice, as it does each time that it yields.
    """
    with contextlib.suppress(OSError):  # some sandboxes refuse, and a death is reported elsewhere
        os.sched_setscheduler(pid, os.SCHED_OTHER if shares else os.SCHED_BATCH, os.sched_param(0))


def is_sharing() -> bool:
    return os.sched_getscheduler(0) != os.SCHED_BATCH


def _times(pid: int) -> tuple[float, float, float]:
    """Return the seconds that a member has run and has waited to, and that the caller has run."""
    ran, waited, *_ = read_text(Path(f"/proc/{pid}/schedstat")).split() or (0, 0)
    return int(ran) / 1e9, int(waited) / 1e9, time.process_time()


class Seating:
    """The CPUs that each member may run on, and whether it shares them."""

    def __init__(self, pids: Sequence[int], cpus: Sequence[int]) -> None:
        self._pids, self._cpus, machine = pids, cpus, this_machine()
        self.affinities: list[tuple[int, ...]] = [(cpu,) for cpu in cpus]
        self._homes = {cpu: machine.home_of(cpu) for cpu in machine.allowed_cpus}
        self._spare = sorted(self._homes.keys() - set(cpus))
        # Members that the topology puts on one CPU wait for each other, and never spin.
        self._seen = {
            rank: _times(pids[rank]) for rank, cpu in enumerate(cpus) if cpus.count(cpu) == 1
        }
        self._sharing_until: dict[int, float] = {}
        self._may_move, self._next_look = False, 0.0

    def allow_moves(self, may_move: bool) -> None:
        """Say whether a crowded member may use the spare CPUs of its node too."""
        self._may_move = may_move
        for rank, cpu in enumerate(self._cpus):
            if not may_move and len(self.affinities[rank]) > 1:
                self._seat(rank, [cpu])

    def relieve(self) -> None:
        if (now := time.monotonic()) < self._next_look:
            return
        self._next_look = now + _LOOK_SECONDS * len(self._seen)
        for rank, before in self._seen.items():
            pid = self._pids[rank]
            times = _times(pid)
            ran, waited, own = (new - old for new, old in zip(times, before, strict=True))
            if ran + waited < _SAMPLE_SECONDS:
                continue
            self._seen[rank], too_long = times, _CROWDED * (ran + waited)
            if self._may_move and waited > too_long:
                self._widen(rank)
            if waited - own > too_long:  # more than the caller can have caused
                self._sharing_until[rank] = now + _SHARING_SECONDS
            set_sharing(pid, now < self._sharing_until.get(rank, 0.0))

    def _widen(self, rank: int) -> None:
        """Two jobs that each take part of a machine choose the same CPUs. Linux can part them."""
        cpu = self._cpus[rank]
        spare = [other for other in self._spare if self._homes[other] == self._homes.get(cpu)]
        self._seat(rank, [cpu, *spare])

    def _seat(self, rank: int, cpus: list[int]) -> None:
        with contextlib.suppress(ProcessLookupError):  # its death is reported elsewhere
            os.sched_setaffinity(self._pids[rank], cpus)
            self.affinities[rank] = tuple(sorted(cpus))
