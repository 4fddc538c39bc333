"""The unidirectional handshake: every piece of R meets every chunk of S once, with no coordinator.

R enters the chain of region masters from the left, and each region keeps its own pieces. Then S
flows through from the right. A master passes a chunk on before its region works on it, but only
once its neighbour's ring has room: so no region runs far ahead of another.
"""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

from numahac import meter
from numahac.runtime.member import Member
from numahac.runtime.port import Outlet, Steps, arrival, room
from numahac.runtime.wiring import CALLER, Ends, Wiring

_LAG = 4  # chunks by which a master's reports trail its work, so that it seldom waits for a worker

Deal = dict[int, Any]  # pieces of R, by the rank that is to keep each


class Window(Protocol):
    """A member's share of R. What a meeting computes is the engine's business."""

    def adopt(self, piece: Any, /) -> object: ...

    def meet(self, chunk: Any, /) -> Any: ...


def feed(
    wiring: Wiring,
    ends: Ends,
    deals: Iterable[Deal],
    chunks: Sequence[Any],
    fold: Callable[[int, Any], None],
    rising: bool = False,
) -> Steps[None]:
    """Be the source of both streams. `fold` gets a chunk's index and each region's report on it.

    `rising` says that later chunks of S take more work, not less.
    """
    left, right = [ends.to[wiring.masters[0]]], [ends.to[wiring.masters[-1]]]
    for deal in deals:
        ends.port.send(deal, left)
        yield from room(left)
    ends.port.send(None, left)
    awaited = {ends.of[master]: deque(range(len(chunks))) for master in wiring.masters}

    def fold_arrivals() -> None:
        for inlet, indices in awaited.items():
            while indices and inlet.ready():
                fold(indices.popleft(), inlet.take())

    for chunk in meter.along_triangle(chunks, rising):
        ends.port.send(chunk, right)
        yield from room(right)
        fold_arrivals()
    ends.port.send(None, right)
    while any(awaited.values()):
        yield lambda: any(indices and inlet.ready() for inlet, indices in awaited.items())
        fold_arrivals()


def take_part(member: Member, window: Window, combine: Callable[[list[Any]], Any]) -> Steps[None]:
    """Fill `window` from R, then report on each chunk of S; a master `combine`s its region's."""
    while (deal := (yield from _next(member, +1, _deal_on))) is not None:
        if member.rank in deal:
            window.adopt(deal[member.rank])
    reports: deque[Any] = deque()
    while (chunk := (yield from _next(member, -1, _pass_on))) is not None:
        reports.append(window.meet(chunk))
        if len(reports) > _LAG * member.is_master:
            yield from member.reporting(reports.popleft(), combine)
    for report in reports:
        yield from member.reporting(report, combine)


def _deal_on(member: Member, deal: Deal, onward: list[Outlet]) -> None:
    later = range(member.wiring.regions[member.region].stop, len(member.wiring.cpus))
    for ranks, outlets in ((later, onward), (member.workers, member.ends.broadcast)):
        if part := {rank: piece for rank, piece in deal.items() if rank in ranks}:
            member.port.send(part, outlets)


def _pass_on(member: Member, chunk: Any, onward: list[Outlet]) -> None:
    member.port.send(chunk, onward + member.ends.broadcast)


def _next(
    member: Member, direction: int, forward: Callable[[Member, Any, list[Outlet]], None]
) -> Steps[Any]:
    """Take the next item that moves in `direction`, or None at the end. A master forwards it."""
    ends = member.ends
    if not member.is_master:
        return (yield from arrival(ends.broadcast_of[member.master]))
    chain = [CALLER, *member.wiring.masters, CALLER]
    behind, ahead = (chain[member.region + 1 + step] for step in (-direction, direction))
    onward = [] if ahead == CALLER else [ends.to[ahead]]
    item = yield from arrival(ends.of[behind])
    (_pass_on if item is None else forward)(member, item, onward)
    yield from room(onward + ends.broadcast)
    return item
