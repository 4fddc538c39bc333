"""Messages over rings, and waiting for them.

Sending never blocks: what does not fit is queued, and every wait moves all queues along. So two
processes that send to each other cannot deadlock. A process sleeps on one semaphore, its bell,
which is rung after bytes are written for it, and after room is made in a ring that it had filled.
"""

import io
import math
import os
import pickle
from collections import deque
from collections.abc import Callable, Generator, Sequence
from time import perf_counter
from types import MappingProxyType
from typing import Any, TypeVar

import numpy as np

from numahac.runtime.bell import Bell
from numahac.runtime.crowding import is_sharing
from numahac.runtime.ring import Ring, pull, push

Value = TypeVar("Value")
# A protocol's code. It yields each condition that it waits for, so a test can be its scheduler.
Steps = Generator[Callable[[], bool], None, Value]

_LENGTH_BYTES = 8
_WATCH_SECONDS, _UNWATCHED_SECONDS = 0.05, 10.0
_SPIN_SECONDS = 0.003  # about a merge phase; waking an idle core can take longer than a scan
_CROWDED_SECONDS = 50e-6  # a yield this slow let another process run


def _reduce_array(array: np.ndarray[Any, Any]) -> Any:
    """Describe a plain array in a third of the time that numpy's own pickling takes."""
    if array.dtype.kind in "iuf" and array.flags.c_contiguous:
        return np.ndarray, (array.shape, array.dtype.str, pickle.PickleBuffer(array.data))
    return array.__reduce_ex__(pickle.HIGHEST_PROTOCOL)


class _Pickler(pickle.Pickler):
    dispatch_table = MappingProxyType({np.ndarray: _reduce_array})


class Outlet:
    """The writing end of a ring."""

    def __init__(self, ring: Ring, bells: list[Bell], crossings: int = 0) -> None:
        self._ring, self._bells = ring, bells
        self.crossings = crossings  # regions, other than the writer's, that read it
        self.queued: deque[bytes] = deque()
        self._written = 0  # of the first queued piece

    def flush(self) -> bool:
        """Write what fits. Return whether all is written."""
        moved = False
        while self.queued and (count := push(*self._ring, self.queued[0], self._written)):
            moved = True
            self._written += count
            if self._written == len(self.queued[0]):
                self.queued.popleft()
                self._written = 0
        if moved:
            for bell in self._bells:
                bell.ring()
        return not self.queued


class Inlet:
    """One reading end of a ring."""

    def __init__(self, ring: Ring, reader: int, bell: Bell) -> None:
        self._ring, self._reader, self._bell = ring, reader, bell
        self._length = self._target = np.empty(_LENGTH_BYTES, np.uint8)
        self._filled = 0

    def ready(self) -> bool:
        """Read what has come of the next message. Return whether it is whole."""
        while self._filled < len(self._target):
            count, was_full = pull(*self._ring, self._reader, self._target, self._filled)
            if was_full:
                self._bell.ring()
            if not count:
                return False
            self._filled += count
            if self._target is self._length and self._filled == _LENGTH_BYTES:
                size = int.from_bytes(self._length.data, "little")
                self._target, self._filled = np.empty(size, np.uint8), 0
        return True

    def take(self) -> Any:
        """Return the message that is ready."""
        body, self._target, self._filled = self._target, self._length, 0
        return pickle.loads(body.data)


def arrival(inlet: Inlet) -> Steps[Any]:
    yield inlet.ready
    return inlet.take()


def room(outlets: list[Outlet]) -> Steps[None]:
    """Wait until all that was sent to `outlets` is in their rings."""
    yield lambda: not any(outlet.queued for outlet in outlets)


class Port:
    """A process's means to send and to wait. `watch` is called between sleeps, and may raise."""

    def __init__(self, bell: Bell, spins: bool, watch: Callable[[], None] | None) -> None:
        self._bell, self._spins, self._watch = bell, spins, watch
        self._backlog: set[Outlet] = set()
        self._messages = self._remote_bytes = 0
        self._next_watch = 0.0

    def take_traffic(self) -> tuple[int, int]:
        """Return the messages sent since the last call, and their bytes that crossed regions."""
        traffic, self._messages, self._remote_bytes = (self._messages, self._remote_bytes), 0, 0
        return traffic

    def send(self, message: object, outlets: Sequence[Outlet]) -> None:
        if not outlets:
            return
        _Pickler(stream := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(message)
        body = stream.getvalue()
        for outlet in outlets:
            self._messages += 1
            self._remote_bytes += outlet.crossings * len(body)
            outlet.queued += len(body).to_bytes(_LENGTH_BYTES, "little"), body
            if not outlet.flush():
                self._backlog.add(outlet)

    def receive(self, inlet: Inlet) -> Any:
        self.wait(inlet.ready)
        return inlet.take()

    def run(self, steps: Steps[None]) -> None:
        for condition in steps:
            self.wait(condition)

    def wait(self, condition: Callable[[], bool], patience: float = math.inf) -> bool:
        """Spin briefly, and never on a core that another process wants; then sleep.

        Return whether the condition was met within `patience` seconds.
        """
        start = perf_counter()
        spin_until = start + _SPIN_SECONDS if self._spins and not is_sharing() else 0.0
        while True:
            if self._backlog:
                self._backlog = {outlet for outlet in self._backlog if not outlet.flush()}
            if condition():
                return True
            if (now := perf_counter()) < spin_until:
                os.sched_yield()
                if perf_counter() - now > _CROWDED_SECONDS:
                    spin_until = 0.0
            elif (left := start + patience - now) <= 0:
                return False
            else:
                self._bell.sleep(min(left, _WATCH_SECONDS if self._watch else _UNWATCHED_SECONDS))
                if self._watch and (now := perf_counter()) > self._next_watch:
                    self._next_watch = now + _WATCH_SECONDS
                    self._watch()
