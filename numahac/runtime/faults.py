"""How a member's end reaches the caller: through a log, as the rings may be in any state.

The log is nameless memory to which each report is appended by one write. The first one counts.
"""

import fcntl
import os
import pickle
import signal

from numahac.errors import WorkerError
from numahac.runtime import blocks
from numahac.runtime.packed import PackedFault
from numahac.runtime.wiring import Wiring

# A block that vanishes is the echo of a death. This is how long that death has to be reported.
ECHO_SECONDS = 10.0


def death(wiring: Wiring, rank: int, pid: int, code: int) -> WorkerError:
    """Describe a process that ended with `code`, which is minus the signal if it was killed."""
    role = "the master" if rank in wiring.masters else "a worker"
    name = next((known.name for known in signal.Signals if known == -code), f"signal {-code}")
    how = f"was killed by {name}" if code < 0 else f"exited with {code}"
    place = f"region {wiring.region_of(rank)} (pid {pid}, CPU {wiring.cpus[rank]})"
    return WorkerError(f"{role} of {place} {how}")


def new_log() -> int:
    log = blocks.memfd("numahac-faults")
    fcntl.fcntl(log, fcntl.F_SETFL, os.O_APPEND)
    return log


def send(log: int, fault: BaseException) -> None:
    os.write(log, pickle.dumps((PackedFault.of(fault), os.getpid())))


def receive(log: int) -> BaseException | None:
    """Return the first fault sent, if any: the exception itself, if it survives the journey."""
    try:
        fault, pid = pickle.loads(os.pread(log, os.fstat(log).st_size, 0))
    except (EOFError, pickle.UnpicklingError):  # there is none, or its sender was killed midway
        return None
    return fault.revived(f"in process {pid}")
