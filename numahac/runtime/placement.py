"""Ask a team where its processes really run, and where their pages really lie."""

import contextlib
import os
from dataclasses import dataclass

from numahac.errors import NoRoomError
from numahac.runtime import blocks, ring
from numahac.runtime.machine import allowed_cpus
from numahac.runtime.member import Member
from numahac.runtime.team import Team
from numahac.runtime.topology import Topology

_TRIAL_BYTES = 1 << 20


@dataclass(frozen=True)
class Placement:
    pid: int
    region: int
    node: int  # the one that the topology asked for
    cpus: tuple[int, ...]
    pages: dict[int, int]  # of its block, by node; empty if the kernel does not say
    matrix_pages: dict[int, int]  # of a trial block, made as those of a stored matrix are

    @property
    def is_local(self) -> bool:
        return {*self.pages, *self.matrix_pages} <= {self.node}


def _report_placement(member: Member, in_memfd: bool) -> None:
    node = member.wiring.topology.regions[member.region].node
    name = member.wiring.name(member.rank)
    trial = blocks.SparseBlock.create(f"{name}-trial", _TRIAL_BYTES, in_memfd)
    trial.place(0, _TRIAL_BYTES)
    trial.bytes[:] = 1
    pages = map(blocks.pages_by_node, (name, f"{name}-trial"))
    trial.close()
    member.report_own(Placement(os.getpid(), member.region, node, allowed_cpus(), *pages))


def survey(topology: Topology, in_memfd: bool = False) -> list[Placement]:
    """Start a team, and return each member's placement."""
    try:
        with contextlib.closing(Team(topology, ring.load_kernels, in_memfd)) as team:
            team.order(_report_placement, in_memfd)
            return team.gather_each()
    except NoRoomError:
        if in_memfd:
            raise
    return survey(topology, in_memfd=True)
