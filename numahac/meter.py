"""How far the job in this thread has come. Loops report here, and need not know who listens."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

from numahac import background

Item = TypeVar("Item")


@dataclass
class _Meter:
    listener: Callable[[float], object]
    start: float = 0.0  # of the stage, as a share of the job
    end: float = 0.0
    shown: float = 0.0


_current: ContextVar[_Meter | None] = ContextVar("meter", default=None)


@contextlib.contextmanager
def listening(listener: Callable[[float], object] | None) -> Iterator[None]:
    """Give `listener` the share of the job that is done, whenever it rises."""
    token = _current.set(_Meter(listener) if listener else None)
    try:
        yield
        begin(1.0)
        report(1.0)
    finally:
        _current.reset(token)


def begin(share: float) -> None:
    """Start a stage that takes about this share of the time that is left."""
    if meter := _current.get():
        meter.start, meter.end = meter.end, meter.end + share * (1 - meter.end)


def report(done: float) -> None:
    """Say which share of the stage is done. A job that nobody waits for any more stops here."""
    background.checkpoint()
    if meter := _current.get():
        share = meter.start + done * (meter.end - meter.start)
        if share > meter.shown:
            meter.shown = share
            background.in_caller(functools.partial(meter.listener, share))


def along_triangle(items: Sequence[Item], rising: bool = False) -> Iterator[Item]:
    """Yield items whose work falls to nothing, or rises from it."""
    for index, item in enumerate(items):
        done = index / len(items)
        report(done**2 if rising else 1 - (1 - done) ** 2)
        yield item
