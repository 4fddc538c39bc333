"""A process of the team: a region master, or a worker forked from one.

It obeys orders, each a function to call with itself, until its region's `Keeper` ends it.
"""

import ctypes
import gc
import os
import pkgutil
import time
from collections.abc import Callable
from mmap import mmap
from typing import Any, NamedTuple, NoReturn, TypeVar

from numahac.runtime import blocks, crowding, faults, ring
from numahac.runtime.lifetime import Keeper
from numahac.runtime.port import Steps, arrival
from numahac.runtime.topology import Topology
from numahac.runtime.wiring import CALLER, Attachment, Ends, Wiring

Value = TypeVar("Value")

_IDLE_SECONDS = 0.5  # calls in quicker succession reuse the pages of the last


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


def run_region(brief: dict[str, Any]) -> None:
    wiring = Wiring(Topology.from_json(brief["topology"]), brief["secret"])
    rank, *workers = wiring.regions[brief["region"]]
    keeper = Keeper(wiring, rank, brief["caller"], brief["faults"])
    with keeper.watching():  # with no cache, this compiles
        crowding.set_sharing(0, False)
        blocks.leave_cleanup_to_the_team()
        ring.load_kernels()
        pkgutil.resolve_name(brief["preload"])()
        gc.freeze()  # collections would otherwise copy the pages that forks share
    for worker in workers:
        if keeper.fork(worker):
            try:
                os.sched_setaffinity(0, [wiring.cpus[worker]])
                _obey(wiring, worker, wiring.create(worker, brief["in_memfd"]))
            except BaseException as fault:
                faults.send(brief["faults"], fault)
            finally:
                os._exit(1)
    with keeper.watching():
        with keeper.alive:  # else a name could appear after the last unlinking
            block = wiring.create(rank, brief["in_memfd"])
        _obey(wiring, rank, block)


def _obey(wiring: Wiring, rank: int, block: mmap) -> NoReturn:
    try:
        member = Member(wiring, rank, Attachment(wiring, rank, block, None).ends)
        member.report_own(os.getpid())
        while True:
            if not member.port.wait(member.ends.broadcast_of[CALLER].ready, _IDLE_SECONDS):
                _give_memory_back()
            function, arguments = member.next_order()
            function(member, *arguments)
            del function, arguments
    except blocks.VanishedError:
        time.sleep(faults.ECHO_SECONDS)
        raise


def _give_memory_back() -> None:
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # only glibc has it, or needs it
        trim(0)
