"""A process of the team: a region master, or a worker forked from one.

It obeys orders, each a function to call with itself, until it is killed or its parent has gone.
"""

import contextlib
import gc
import os
import pkgutil
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn, TypeVar

from numahac.runtime import blocks, faults, ring
from numahac.runtime.machine import allowed_cpus
from numahac.runtime.port import Steps, arrival
from numahac.runtime.topology import Topology
from numahac.runtime.wiring import CALLER, Attachment, Ends, Wiring

Value = TypeVar("Value")


class Effort(NamedTuple):
    """What a member did under one order."""

    pairs: int
    messages: int
    remote_bytes: int


class Member:
    def __init__(self, wiring: Wiring, rank: int, ends: Ends) -> None:
        self.wiring, self.rank = wiring, rank
        self.region = wiring.region_of(rank)
        self.master, *self.workers = wiring.regions[self.region]
        self.ends, self.port = ends, ends.port

    @property
    def is_master(self) -> bool:
        return self.rank == self.master

    def next_order(self) -> Any:
        """Wait for what the caller broadcasts next."""
        return self.port.receive(self.ends.broadcast_of[CALLER])

    def report(self, value: Value, combine: Callable[[list[Value]], Value]) -> None:
        """Pass a value up. The master combines its region's, in order of rank, for the caller."""
        self.port.run(self.reporting(value, combine))

    def reporting(self, value: Value, combine: Callable[[list[Value]], Value]) -> Steps[None]:
        if self.is_master:
            values = [value]
            for worker in self.workers:
                values.append((yield from arrival(self.ends.of[worker])))
            self.port.send(combine(values), [self.ends.to[CALLER]])
        else:
            self.port.send(value, [self.ends.to[self.master]])

    def report_own(self, value: object) -> None:
        """Pass a value up unchanged, for `Team.gather_each`."""
        self.report([value], lambda lists: [item for items in lists for item in items])

    def finish(self, pairs: int, remote_bytes: int = 0) -> None:
        """Answer `Team.end_stage`. `remote_bytes` were read or written in other regions' blocks."""
        messages, sent = self.port.take_traffic()
        self.report_own(Effort(pairs, messages, sent + remote_bytes))


def run_region(brief: dict[str, Any]) -> NoReturn:
    wiring = Wiring(Topology.from_json(brief["topology"]), brief["secret"])
    rank, *workers = wiring.regions[brief["region"]]
    parent = brief["caller"]
    children: dict[int, int] = {}  # the rank of each worker's pid

    def watch() -> None:
        if os.getppid() != parent:
            raise SystemExit
        for pid, worker in children.items():
            if status := os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                code = status.si_status if status.si_code == os.CLD_EXITED else -status.si_status
                raise faults.death(wiring, worker, pid, code)

    try:
        # Without this, a woken member would push the caller off its CPU before all are woken.
        with contextlib.suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
        blocks.leave_cleanup_to_the_team()
        ring.load_kernels()
        pkgutil.resolve_name(brief["preload"])()
        gc.freeze()  # collections would otherwise copy the pages that forks share
        master = os.getpid()
        for worker in workers:
            if pid := os.fork():
                children[pid] = worker
                continue
            rank, parent, children = worker, master, {}
            os.sched_setaffinity(0, [wiring.cpus[rank]])
            break
        faults.exit_on_terminate()
        attachment = Attachment(wiring, rank, wiring.create(rank), watch)
        _obey(Member(wiring, rank, attachment.ends))
    except Exception as fault:
        faults.send(brief["faults"], fault)
    finally:
        faults.end_children(list(children))
        wiring.unlink()  # in case the team ended before all had attached
        os._exit(1)


def _obey(member: Member) -> NoReturn:
    member.report_own((os.getpid(), allowed_cpus()))
    while True:
        function, arguments = member.next_order()
        function(member, *arguments)
        del function, arguments
