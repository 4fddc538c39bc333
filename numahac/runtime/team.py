"""The caller's side of a team: start it, give it orders, notice its faults, end it."""

import contextlib
import io
import json
import os
import secrets
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from numahac import background
from numahac.runtime import faults, ring
from numahac.runtime.blocks import VanishedError
from numahac.runtime.crowding import Seating
from numahac.runtime.member import Effort
from numahac.runtime.topology import Topology
from numahac.runtime.wiring import CALLER, Attachment, Wiring

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_GRACE_SECONDS = 0.25


def _import_path() -> str:
    """Return the caller's import path, less the bare working directory, and with this package."""
    path = [str(entry) for entry in sys.path if entry]
    home = str(Path(__file__).parents[2])
    return os.pathsep.join(path if home in path else [home, *path])


class Team:
    """One pinned process for each CPU of `topology`.

    `preload` runs here, and then in each region master before it forks its workers.
    `in_memfd` keeps the rings out of /dev/shm.
    """

    def __init__(
        self, topology: Topology, preload: Callable[[], None], in_memfd: bool = False
    ) -> None:
        ring.load_kernels()
        preload()
        self.wiring = Wiring(topology, secrets.token_hex(16))
        self._masters: list[subprocess.Popen[bytes]] = []
        self._efforts: list[list[Effort]] = []
        self.seating = Seating((), ())
        self._log = io.FileIO(faults.new_log())
        try:
            for region in range(len(topology.regions)):
                self._start(region, preload, in_memfd)
            with self.explaining():
                self._attachment = Attachment(self.wiring, CALLER, None, self._watch)
            self.ends = self._attachment.ends
            self.port = self.ends.port
            self.pids = tuple(self.gather_each())
            self.wiring.unlink()  # all have attached, so from here no kill can leak anything
            self.seating = Seating(self.pids, self.wiring.cpus)
        except BaseException:
            self.close()
            raise

    def _start(self, region: int, preload: Callable[[], None], in_memfd: bool) -> None:
        brief = {
            "topology": self.wiring.topology.to_json(),
            "secret": self.wiring.secret,
            "region": region,
            "cpu": self.wiring.topology.regions[region].cpus[0],
            "caller": os.getpid(),
            "faults": self._log.fileno(),
            "in_memfd": in_memfd,
            "preload": f"{preload.__module__}:{preload.__name__}",
        }
        master = subprocess.Popen(
            [sys.executable, "-P", "-m", "numahac.runtime.boot"],
            stdin=subprocess.PIPE,
            env=os.environ | _ONE_THREAD | {"PYTHONPATH": _import_path()},
            pass_fds=[self._log.fileno()],
            start_new_session=True,  # a terminal's Ctrl-C is for the caller alone
        )
        self._masters.append(master)
        assert master.stdin is not None
        with contextlib.suppress(BrokenPipeError), master.stdin:  # `check` tells of its death
            master.stdin.write(json.dumps(brief).encode() + b"\n")

    def check(self) -> None:
        """Raise what went wrong, if anything has. Any thread may call this."""
        codes = [master.poll() for master in self._masters]  # first, as a report precedes an end
        if (fault := faults.receive(self._log.fileno())) is not None:
            raise fault from None
        for rank, master, code in zip(self.wiring.masters, self._masters, codes, strict=True):
            if code is not None:
                raise faults.death(self.wiring, rank, master.pid, code) from None

    def _watch(self) -> None:
        background.checkpoint()
        self.check()
        self.seating.relieve()

    @contextlib.contextmanager
    def explaining(self) -> Iterator[None]:
        """Raise a member's death in place of its echo."""
        try:
            yield
        except VanishedError:
            deadline = time.monotonic() + faults.ECHO_SECONDS
            while time.monotonic() < deadline:
                self._watch()
                time.sleep(0.01)
            raise

    def is_whole(self) -> bool:
        has_report = os.fstat(self._log.fileno()).st_size
        return not has_report and all(master.poll() is None for master in self._masters)

    def order(self, function: Callable[..., None], *arguments: object) -> None:
        """Have every member call `function(member, *arguments)`."""
        self.broadcast((function, arguments))

    def broadcast(self, message: object) -> None:
        self.port.send(message, self.ends.broadcast)

    def gather(self) -> list[Any]:
        """Wait for the next report of each region."""
        return [self.port.receive(self.ends.of[master]) for master in self.wiring.masters]

    def gather_each(self) -> list[Any]:
        """Wait for what each member gives to `report_own`, and return it by rank."""
        return [value for values in self.gather() for value in values]

    def end_stage(self) -> None:
        """Have the members return from the last order."""
        self.broadcast(None)
        self._efforts.append(self.gather_each())

    def take_efforts(self) -> tuple[list[Effort], tuple[int, int]]:
        """Return each member's effort since the last call, and the caller's own traffic."""
        stages, self._efforts = self._efforts, []
        each = [Effort(*map(sum, zip(*own, strict=True))) for own in zip(*stages, strict=True)]
        return each, self.port.take_traffic()

    def close(self) -> None:
        for master in self._masters:
            master.terminate()
        deadline = time.monotonic() + _GRACE_SECONDS
        for master in self._masters:
            with contextlib.suppress(subprocess.TimeoutExpired):
                master.wait(max(deadline - time.monotonic(), 0))
            master.kill()  # its workers die with it
        for master in self._masters:
            master.wait()
        self.wiring.unlink()
        self.let_go()

    def let_go(self) -> None:
        """Give up this process's handles, and leave the members be."""
        self._log.close()
        if hasattr(self, "ends"):
            self._attachment.close()
            del self._attachment, self.ends, self.port
