"""Run long work on a thread of its own, so that the caller can be interrupted at any moment.

Python handles a signal only between calls, and one call of a kernel, of numpy or of LLVM may take
seconds. So the caller only waits. If anything is raised in it, the work is *abandoned*: it stops at
its next checkpoint, and nobody waits for that.
"""

import contextlib
import contextvars
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

Value = TypeVar("Value")

_TURN_SECONDS = 0.05


class _Abandoned(BaseException):
    """Unwinds work that nobody waits for."""


class _Task(threading.Thread):
    def __init__(self, work: Callable[[], Any], earlier: list["_Task"]) -> None:
        super().__init__(name="numahac", daemon=True)
        self._work, self._earlier, self._values = work, earlier, contextvars.copy_context()
        self.ended = threading.Event()  # an interrupted `join` would take the thread for ended
        self.is_abandoned = False
        self.outcome: list[Any] = []
        self.faults: list[BaseException] = []
        self.errands: deque[Callable[[], object]] = deque()
        self.guards: list[Callable[[], None]] = []
        self.guarding = threading.Lock()

    def run(self) -> None:
        _unfinished.add(self)
        try:
            while self._earlier:
                self._earlier.pop().ended.wait()
            checkpoint()
            self.outcome.append(self._values.run(self._work))
        except BaseException as fault:
            if not self.is_abandoned:
                self.faults.append(fault)
        finally:
            del self._work
            _unfinished.discard(self)
            self.ended.set()

    def attend(self) -> Any:
        """Wait for the outcome, in the thread that wants it."""
        while True:
            has_ended = self.ended.wait(_TURN_SECONDS)
            for _ in range(len(self.errands)):
                self.errands.popleft()()
            if has_ended:
                break
            with self.guarding:
                for guard in self.guards:
                    guard()
        if self.faults:
            raise self.faults.pop()  # a reference left here would be a cycle that holds its arrays
        return self.outcome.pop()


_unfinished: set[_Task] = set()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unfinished.clear)


def _own_task() -> _Task | None:
    thread = threading.current_thread()
    return thread if isinstance(thread, _Task) else None


def abandoned() -> list[_Task]:
    """Return the abandoned work that has not stopped yet."""
    return [task for task in _unfinished.copy() if task.is_abandoned]


def run(work: Callable[[], Value], is_long: bool = True, needs_memory: bool = True) -> Value:
    """Return `work()`. If it `needs_memory`, it starts once abandoned work has given up its own."""
    if not is_long or _own_task():
        return work()
    task = _Task(work, abandoned() if needs_memory else [])
    try:
        task.start()
        return task.attend()
    except BaseException:
        task.is_abandoned = True
        task.ended.wait(2 * _TURN_SECONDS)  # mostly enough to leave nothing behind
        raise


def checkpoint() -> None:
    """Stop here if this thread's work has been abandoned."""
    if (task := _own_task()) and task.is_abandoned:
        raise _Abandoned


def in_caller(errand: Callable[[], object]) -> None:
    """Have the thread that wants this work call `errand`, soon and in order."""
    if task := _own_task():
        task.errands.append(errand)
    else:
        errand()


@contextlib.contextmanager
def guarded(guard: Callable[[], None]) -> Iterator[None]:
    """Have the waiting caller, if there is one, keep calling `guard`. It may raise."""
    if not (task := _own_task()):
        yield
        return
    task.guards.append(guard)
    try:
        yield
    finally:
        with task.guarding:
            task.guards.pop()
