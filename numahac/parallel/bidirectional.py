"""The bidirectional handshake: R and S move through every member's windows at once.

R moves right and S moves left. A chunk that arrives meets the other stream's window. Two chunks
could pass each other inside the rings between two members, so the sender of an S chunk keeps a
marked copy until the receiver acknowledges it. Acknowledgements travel in order with R: an R chunk
that arrives first has not met the copy, and one that arrives later has.

Each arrival pushes the oldest chunk out of its window. Windows start full of blanks, and blanks
follow the real chunks to push them through. A member takes whichever stream is there, so long as
the two are not far apart: that bounds memory, and keeps meetings spread along the chain.
"""

import itertools
import math
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from numahac import meter
from numahac.runtime.member import Member
from numahac.runtime.port import Steps
from numahac.runtime.wiring import Ends

_BLANK, _ACKNOWLEDGED = None, "ack"


class Held(Protocol):
    """A chunk of R, made ready for meetings. What they compute is the engine's business."""

    def meet(self, chunk: Any, /) -> object: ...


def feed(ends: Ends, chunks: Sequence[Any]) -> Steps[None]:
    """Be the source of both streams. S is reversed, which centres the meetings on the chain."""
    blanks = [_BLANK] * len(chunks)
    streams = [
        (ends.rightward[0], deque([*chunks, *blanks])),
        (ends.leftward[0], deque([*reversed(chunks), *blanks])),
    ]
    while any(items for _, items in streams):
        yield lambda: any(items and not outlet.queued for outlet, items in streams)
        for outlet, items in streams:
            if items and not outlet.queued:
                ends.port.send(items.popleft(), [outlet])
        meter.report(1 - max(len(items) for _, items in streams) / (2 * len(chunks)))


def window_size(rank: int, members: int, chunks: int) -> int:
    """Size the windows for equal work. Meetings thin out linearly towards the ends of the chain."""

    def edge(share: float) -> int:
        return round(
            chunks * (math.sqrt(share / 2) if share < 0.5 else 1 - math.sqrt((1 - share) / 2))
        )

    return edge((rank + 1) / members) - edge(rank / members)


class Link:
    """One member's part. `hold` is called with every chunk of R, in order."""

    def __init__(self, member: Member, chunks: int, hold: Callable[[Any], Held]) -> None:
        members = len(member.wiring.cpus)
        blanks = [_BLANK] * window_size(member.rank, members, chunks)
        self._ends, self._chunks, self._hold = member.ends, chunks, hold
        self._slack = members + 1  # enough chunks in flight to keep every member busy
        self._r_window: deque[tuple[Any, Held] | None] = deque(blanks)
        self._s_window: deque[Any] = deque(blanks)
        self._marked: deque[Any] = deque()
        self._r_count = self._s_count = 0

    def take_part(self) -> Steps[None]:
        while min(self._r_count, self._s_count) < 2 * self._chunks or self._marked:
            yield lambda: self._left_is_ready() or self._right_is_ready()
            if self._right_is_ready() and (
                self._s_count < self._r_count or not self._left_is_ready()
            ):
                self._on_s(self._ends.from_right.take())
            elif isinstance(item := self._ends.from_left.take(), str):
                self._marked.popleft()
            else:
                self._on_r(item)

    def _left_is_ready(self) -> bool:
        ahead = self._slack <= self._r_count - self._s_count and self._r_count < 2 * self._chunks
        return not ahead and self._ends.from_left.ready()

    def _right_is_ready(self) -> bool:
        return self._s_count - self._r_count < self._slack and self._ends.from_right.ready()

    def _on_r(self, chunk: Any) -> None:
        self._r_count += 1
        arrived = None if chunk is _BLANK else (chunk, self._hold(chunk))
        self._r_window.append(arrived)
        if self._ends.rightward:
            oldest = self._r_window.popleft()
            self._ends.port.send(oldest[0] if oldest else _BLANK, self._ends.rightward)
        elif self._s_count >= self._chunks:  # the last member: no real S is still to come
            self._r_window.clear()
        for other in self._present_s():
            if arrived and other is not _BLANK:
                arrived[1].meet(other)

    def _present_s(self) -> Any:
        return itertools.chain(self._marked, self._s_window)

    def _on_s(self, chunk: Any) -> None:
        self._s_count += 1
        self._s_window.append(chunk)
        self._ends.port.send(_ACKNOWLEDGED, self._ends.rightward)
        if self._ends.leftward:
            self._marked.append(self._s_window.popleft())
            self._ends.port.send(self._marked[-1], self._ends.leftward)
        elif self._r_count >= self._chunks:  # the first member: no real R is still to come
            self._s_window.clear()
        for present in self._r_window:
            if present and chunk is not _BLANK:
                present[1].meet(chunk)
