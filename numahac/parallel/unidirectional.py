"""The unidirectional handshake: every pair of rows meets once, with no coordinator.

Stream R enters the chain of region masters from the left, and each region keeps its own rows.
Then stream S, the same rows again, flows through from the right in chunks. A master passes a chunk
on before its region works on it. It takes the next only once its neighbour's ring had room, so no
region runs far ahead of another.
"""

from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, Protocol

from numahac.arrays import Ints
from numahac.runtime.member import Member
from numahac.runtime.port import Inlet, Outlet
from numahac.runtime.team import Team
from numahac.runtime.wiring import CALLER


class Window(Protocol):
    """A member's share of R. What a meeting computes is the engine's business."""

    def adopt(self, rows: Any, /) -> None: ...

    def meet(self, rows: Any, /) -> Any: ...


def feed(team: Team, rows: Any, owners: Ints, step: int, fold: Callable[[int, Any], None]) -> None:
    """Be the source of both streams. `fold` gets each chunk's start and a region's report on it."""
    port, masters = team.port, team.wiring.masters
    left, right = [team.ends.to[masters[0]]], [team.ends.to[masters[-1]]]
    starts = range(0, len(rows), step)
    for start in starts:
        port.send((owners[start : start + step], rows[start : start + step]), left)
        port.drain(left)
    port.send(None, left)
    awaited = {team.ends.of[master]: deque(starts) for master in masters}

    def fold_arrivals() -> bool:
        for inlet, chunks in awaited.items():
            while chunks and inlet.ready():
                fold(chunks.popleft(), inlet.take())
        return not any(awaited.values())

    for start in starts:
        port.send(rows[start : start + step], right)
        port.drain(right)
        fold_arrivals()
    port.send(None, right)
    port.wait(fold_arrivals)


def take_part(member: Member, window: Window, combine: Callable[[list[Any]], Any]) -> None:
    """Fill `window` from R, then report on each chunk of S; a master `combine`s its region's."""
    for owners, rows in _stream(member, +1, _deal):
        window.adopt(rows[owners == member.rank])
    # A master reports one chunk late, so that it seldom waits for a worker.
    reports = deque()
    for rows in _stream(member, -1, _pass_on):
        reports.append(window.meet(rows))
        if len(reports) > member.is_master:
            member.report(reports.popleft(), combine)
    for report in reports:
        member.report(report, combine)


def _deal(member: Member, chunk: Any, onward: list[Outlet]) -> None:
    owners, rows = chunk
    ours = owners < member.wiring.regions[member.region].stop
    for wanted, outlets in (
        (~ours, onward),
        (ours & (owners != member.rank), member.ends.broadcast),
    ):
        if outlets:
            member.port.send((owners[wanted], rows[wanted]), outlets)


def _pass_on(member: Member, chunk: Any, onward: list[Outlet]) -> None:
    if outlets := onward + member.ends.broadcast:
        member.port.send(chunk, outlets)


def _stream(
    member: Member, direction: int, forward: Callable[[Member, Any, list[Outlet]], None]
) -> Iterator[Any]:
    """Yield the chunks that move in `direction`; a master has forwarded each by then."""
    port, ends = member.port, member.ends
    chain = [CALLER, *member.wiring.masters, CALLER]
    behind, ahead = (chain[member.region + 1 + step] for step in (-direction, direction))
    source: Inlet = ends.of[behind] if member.is_master else ends.broadcast_of[member.master]
    onward = [ends.to[ahead]] if member.is_master and ahead != CALLER else []
    while (chunk := port.receive(source)) is not None:
        if member.is_master:
            forward(member, chunk, onward)
            port.drain(onward + ends.broadcast)
        yield chunk
    port.send(None, onward + ends.broadcast)
