"""Share work among a few threads of this process, where processes would cost more than they save.

Only background work has them. No signal interrupts that, so it can always wait for its helpers, and
none of them outlives the memory that it reads.
"""

import contextlib
import functools
import math
import threading
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from queue import SimpleQueue
from typing import Any, TypeVar

from numahac import background

Item = TypeVar("Item")
Value = TypeVar("Value")

MOST = 4  # they take turns at the interpreter between short kernels
_VALUES_IN_A_SPAN = 1 << 19


class _Helpers:
    """Threads that start when they are first needed."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._orders: SimpleQueue[Callable[[], bool]] = SimpleQueue()
        self._threads: list[threading.Thread] = []

    def order(self, work: Callable[[], bool]) -> None:
        with contextlib.suppress(RuntimeError):  # if the system has no more, the others will do
            if len(self._threads) < self.count:
                thread = threading.Thread(target=self._serve, name="numahac", daemon=True)
                thread.start()
                self._threads.append(thread)
        if self._threads:
            self._orders.put(work)

    def _serve(self) -> None:
        while self._orders.get()():
            pass

    def close(self) -> None:
        for _ in self._threads:
            self._orders.put(lambda: False)
        for thread in self._threads:
            thread.join()


_helpers: ContextVar[_Helpers | None] = ContextVar("helpers", default=None)


def run(work: Callable[[], Value], threads: int) -> Value:
    """Return `work()` from the background, where it may use so many threads."""

    def helped() -> Value:
        with contextlib.closing(_Helpers(threads - 1)) as helpers:
            token = _helpers.set(helpers)
            try:
                return work()
            finally:
                _helpers.reset(token)

    return background.run(helped)


def count() -> int:
    helpers = _helpers.get()
    return 1 + helpers.count if helpers else 1


class _Turns:
    """Items are claimed in order, so the first that fails is the same whoever takes it."""

    def __init__(self, items: Iterable[Any]) -> None:
        self._items, self._claiming = enumerate(items), threading.Lock()
        self.values: dict[int, Any] = {}
        self.faults: dict[float, BaseException] = {}

    def take(self, hand: Callable[[Any], Any], busy: threading.Lock) -> bool:
        with busy:
            try:
                while True:
                    index = math.inf
                    background.checkpoint()
                    with self._claiming:
                        if self.faults or not (turn := next(self._items, None)):
                            break
                    index, item = turn
                    self.values[index] = hand(item)
            except BaseException as fault:
                self.faults[index] = fault
        return True

    def first_fault(self) -> BaseException:
        """Keep no reference to any: that would be a cycle which holds their arrays."""
        self._items = enumerate(())
        faults, self.faults = self.faults, {}
        return faults[min(faults)]


def begin(
    hands: Sequence[Callable[[Item], Value]], items: Iterable[Item]
) -> Callable[[], list[Value]]:
    """Set the helpers going. Return a function that joins in, and returns each item's value.

    An item goes to whichever hand is free. A hand stays on one thread.
    """
    helpers, hands = _helpers.get(), hands[: count()]
    if not helpers or len(hands) == 1:
        return lambda: [hands[0](item) for item in items]
    turns, locks = _Turns(items), [threading.Lock() for _ in hands]
    for hand, lock in zip(hands[1:], locks[1:], strict=True):
        helpers.order(functools.partial(turns.take, hand, lock))

    def finish() -> list[Value]:
        turns.take(hands[0], locks[0])
        for lock in locks:
            with lock:  # a helper that comes later finds nothing left
                pass
        if turns.faults:
            raise turns.first_fault()
        return [turns.values[index] for index in range(len(turns.values))]

    return finish


def share_among(hands: Sequence[Callable[[Item], Value]], items: Iterable[Item]) -> list[Value]:
    return begin(hands, items)()


def share(work: Callable[[Item], Value], items: Sequence[Item]) -> list[Value]:
    if len(items) < 2:
        return list(map(work, items))
    return share_among([work] * min(len(items), MOST), items)


def spans(rows: int, width: int) -> list[range]:
    """Split rows of `width` values into runs that are each worth handing to a thread."""
    step = _VALUES_IN_A_SPAN // max(width, 1) + 1
    if rows <= step:
        return [range(rows)]
    return [range(start, min(start + step, rows)) for start in range(0, rows, step)]
