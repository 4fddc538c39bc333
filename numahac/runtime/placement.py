"""Ask a team where its processes really run, and where their pages really lie."""

import os
from dataclasses import dataclass

from numahac.runtime import blocks, ring
from numahac.runtime.machine import allowed_cpus
from numahac.runtime.member import Member
from numahac.runtime.team import Team
from numahac.runtime.topology import Topology


@dataclass(frozen=True)
class Placement:
    pid: int
    region: int
    node: int  # the one that the topology asked for
    cpus: tuple[int, ...]
    pages: dict[int, int]  # of its block, by node; empty if the kernel does not say

    @property
    def is_local(self) -> bool:
        return set(self.pages) <= {self.node}


def _report_placement(member: Member) -> None:
    node = member.wiring.topology.regions[member.region].node
    pages = blocks.pages_by_node(member.wiring.name(member.rank))
    member.report_own(Placement(os.getpid(), member.region, node, allowed_cpus(), pages))


def survey(topology: Topology) -> list[Placement]:
    """Start a team, and return each member's placement."""
    team = Team(topology, ring.load_kernels)
    try:
        team.order(_report_placement)
        return team.gather_each()
    finally:
        team.close()
