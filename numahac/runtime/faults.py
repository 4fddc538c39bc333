"""How a member's end reaches the caller: through a pipe, as the rings may be in any state."""

import contextlib
import os
import pickle
import signal
import traceback

from numahac.errors import WorkerError
from numahac.runtime.wiring import Wiring

_PIPE_BYTES = 4096  # a write this small is never interleaved with another


def death(wiring: Wiring, rank: int, pid: int, code: int) -> WorkerError:
    """Describe a process that ended with `code`, which is minus the signal if it was killed."""
    role = "the master" if rank in wiring.masters else "a worker"
    how = f"was killed by {signal.Signals(-code).name}" if code < 0 else f"exited with {code}"
    place = f"region {wiring.region_of(rank)} (pid {pid}, CPU {wiring.cpus[rank]})"
    return WorkerError(f"{role} of {place} {how}")


def send(pipe: int, fault: Exception) -> None:
    trace = "".join(traceback.format_exception(fault))[-2000:]
    report = pickle.dumps(WorkerError(trace[-900:]))
    with contextlib.suppress(Exception):  # the exception itself, if it survives the journey
        if not isinstance(fault, WorkerError):
            fault.add_note(f"Raised in process {os.getpid()}:\n{trace}")
        if len(whole := pickle.dumps(fault)) <= _PIPE_BYTES and pickle.loads(whole):
            report = whole
    with contextlib.suppress(OSError):  # the caller has gone
        os.write(pipe, report)


def receive(pipe: int) -> Exception | None:
    """Return the first fault sent, if any. The pipe must not block."""
    try:
        return pickle.loads(os.read(pipe, _PIPE_BYTES))
    except (BlockingIOError, EOFError):
        return None


def exit_on_terminate() -> None:
    """Let SIGTERM unwind this process, so that a master can collect its workers."""

    def leave(number: int, frame: object) -> None:
        raise SystemExit

    signal.signal(signal.SIGTERM, leave)


def end_children(pids: list[int]) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    for pid in pids:
        os.kill(pid, signal.SIGKILL)
    for pid in pids:
        os.waitpid(pid, 0)
