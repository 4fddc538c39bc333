"""Who is who in a team, which rings join them, and in whose block each ring lies.

Members are ranked along the chain, region by region; a region's first member is its master.
"""

import hashlib
import itertools
import time
from collections import Counter
from collections.abc import Callable
from mmap import mmap
from typing import NamedTuple

import posix_ipc

from numahac.runtime import bell, blocks
from numahac.runtime.port import Inlet, Outlet, Port
from numahac.runtime.ring import ring_at, ring_bytes
from numahac.runtime.topology import Topology

CALLER = -1
RING_CAPACITY = 512 * 1024


# Kinds of link. The last two chain every member, for the bidirectional handshake.
DIRECT, BROADCAST, RIGHTWARD, LEFTWARD = range(4)


class Link(NamedTuple):
    writer: int
    readers: tuple[int, ...]
    kind: int
    host: int
    offset: int


class Wiring:
    """Computed alike by every process, from the topology and the team's secret name."""

    def __init__(self, topology: Topology, secret: str) -> None:
        self.topology, self.secret = topology, secret
        self.cpus = [cpu for region in topology.regions for cpu in region.cpus]
        ends = [0, *itertools.accumulate(len(region.cpus) for region in topology.regions)]
        self.regions = [range(*bounds) for bounds in itertools.pairwise(ends)]
        self.masters = ends[:-1]
        self.links: list[Link] = []
        self.block_bytes: Counter[int] = Counter()
        self._add(CALLER, tuple(range(len(self.cpus))), host=0, kind=BROADCAST)
        for master, *workers in self.regions:
            if workers:
                self._add(master, tuple(workers), host=master, kind=BROADCAST)
            for worker in workers:
                self._add(worker, (master,), host=worker)
        neighbours = [*itertools.pairwise(self.masters), *((CALLER, m) for m in self.masters)]
        for left, right in neighbours:
            self._add(left, (right,), host=right)
            self._add(right, (left,), host=right if left == CALLER else left)
        ranks = range(len(self.cpus))
        for kind, chain in ((RIGHTWARD, ranks), (LEFTWARD, reversed(ranks))):
            for writer, reader in itertools.pairwise([CALLER, *chain]):
                self._add(writer, (reader,), host=reader, kind=kind)

    def _add(self, writer: int, readers: tuple[int, ...], host: int, kind: int = DIRECT) -> None:
        self.links.append(Link(writer, readers, kind, host, self.block_bytes[host]))
        self.block_bytes[host] += ring_bytes(RING_CAPACITY, len(readers))

    def _code(self, text: str) -> str:
        return hashlib.blake2s(text.encode(), key=self.secret.encode(), digest_size=12).hexdigest()

    @property
    def _prefix(self) -> str:
        return f"/numahac-{self._code('team')}"

    def name(self, rank: int, kind: str = "block") -> str:
        """Return the name of a process's block or bell. Seeing one gives no other away."""
        return f"{self._prefix}-{self._code(f'{kind} {rank}')}-{rank}"

    def region_of(self, rank: int) -> int:
        """The caller is not pinned; it counts as in the first region."""
        return next((index for index, ranks in enumerate(self.regions) if rank in ranks), 0)

    def create(self, rank: int, in_memfd: bool) -> mmap:
        """Create a member's block, then its bell: others wait for that before they attach."""
        block = blocks.create(self.name(rank), self.block_bytes[rank], in_memfd)
        for owner in (CALLER, rank) if rank == 0 else (rank,):
            bell.create(self.name(owner, "bell"))
        return block

    def unlink(self) -> None:
        blocks.unlink_all(self._prefix)


class Ends:
    """One process's ends of its links. A list of outlets is empty if nobody listens."""

    def __init__(self, port: Port, outlets: dict[Link, Outlet], inlets: dict[Link, Inlet]) -> None:
        self.port = port
        self.to = {link.readers[0]: end for link, end in outlets.items() if link.kind == DIRECT}
        self.broadcast, self.rightward, self.leftward = (
            [end for link, end in outlets.items() if link.kind == kind]
            for kind in (BROADCAST, RIGHTWARD, LEFTWARD)
        )
        self.of, self.broadcast_of = (
            {link.writer: end for link, end in inlets.items() if link.kind == kind}
            for kind in (DIRECT, BROADCAST)
        )
        self._inlet_of_kind = {link.kind: end for link, end in inlets.items()}

    @property
    def from_left(self) -> Inlet:
        return self._inlet_of_kind[RIGHTWARD]

    @property
    def from_right(self) -> Inlet:
        return self._inlet_of_kind[LEFTWARD]


class Attachment:
    """Opens the blocks and bells behind a process's `ends`, as soon as they exist."""

    def __init__(
        self, wiring: Wiring, rank: int, block: mmap | None, watch: Callable[[], None] | None
    ) -> None:
        links = [link for link in wiring.links if rank == link.writer or rank in link.readers]
        hosts = {link.host for link in links}
        peers = {link.writer for link in links}.union(
            *(link.readers for link in links if link.writer == rank)
        )
        self._bells = {
            peer: _await_bell(wiring.name(peer, "bell"), watch) for peer in peers | hosts
        }
        mapped = {host: blocks.attach(wiring.name(host)) for host in hosts - {rank}}
        if block is not None:
            mapped[rank] = block
        has_own_cpu = rank != CALLER and wiring.cpus.count(wiring.cpus[rank]) == 1
        port = Port(self._bells[rank], has_own_cpu, watch)
        outlets, inlets = {}, {}
        for link in links:
            ring = ring_at(mapped[link.host], link.offset, RING_CAPACITY, len(link.readers))
            if rank == link.writer:
                regions = set(map(wiring.region_of, link.readers)) - {wiring.region_of(rank)}
                outlets[link] = Outlet(ring, [self._bells[r] for r in link.readers], len(regions))
            else:
                inlets[link] = Inlet(ring, link.readers.index(rank), self._bells[link.writer])
        self.ends = Ends(port, outlets, inlets)

    def close(self) -> None:
        for each in self._bells.values():
            each.close()


def _await_bell(name: str, watch: Callable[[], None] | None) -> bell.Bell:
    while True:
        try:
            return bell.Bell(name)
        except posix_ipc.ExistentialError:
            if watch:
                watch()
            time.sleep(0.002)
