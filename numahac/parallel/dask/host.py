"""A job's presence on one Dask worker: an actor, which Dask frees when the caller lets go or dies.

It holds one *server* at a time, which holds the shards of a stage. Nothing refers back to the host,
so its memory is freed at once, and not by a later garbage collection.
"""

import asyncio
import concurrent.futures
import functools
import os
import pickle
import threading
import traceback
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from distributed import get_worker

from numahac.arrays import aligned_zeros
from numahac.errors import WorkerError
from numahac.parallel.dask.line import Line, LostError, Request
from numahac.runtime import cargo
from numahac.runtime.machine import allowed_cpus
from numahac.runtime.packed import PackedFault


class Effort(NamedTuple):
    """A host's work so far. It comes with every reply, as any may be the last."""

    pid: int
    cpus: tuple[int, ...]
    pairs: int
    messages: int  # between this host and those that it has asked
    bytes: int


def _check_wanted(worker: Any, key: str) -> None:
    if key not in worker.state.actors:
        raise WorkerError("the caller has left")


class Site:
    """What a server may use: threads, the other hosts, and the last value shipped here."""

    def __init__(self, keys: Mapping[str, str], threads: int) -> None:
        worker = get_worker()
        self.address, self.threads, self._keys = worker.address, threads, keys
        self.check = functools.partial(_check_wanted, worker, keys[self.address])
        self.shipped: Any = None
        self._worker, self._pool = worker, ThreadPoolExecutor(threads, "numahac")
        self.effort, self._lock = Effort(os.getpid(), allowed_cpus(), 0, 0, 0), threading.Lock()

    def each(self, work: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        """Work on the items side by side. Even if one fails, all end before this does."""
        if self.threads == 1:
            return [work(item) for item in items]
        jobs = [self._pool.submit(work, item) for item in items]
        concurrent.futures.wait(jobs)
        return [job.result() for job in jobs]

    def ask(self, requests: Mapping[str, Request]) -> dict[str, Any]:
        """Return the answers of other hosts. Several threads may ask at once."""
        line = Line(self._worker, self._keys, True, self.check)
        replies = line.ask(requests)
        self.count(0, line.messages, line.bytes)
        for address, reply in replies.items():
            if isinstance(reply, LostError):
                raise LostError(*reply.args)
            if isinstance(reply[0], PackedFault):
                raise reply[0].revived(f"on the Dask worker {address}")
        return {address: answer for address, (answer, _) in replies.items()}

    def count(self, pairs: int, messages: int = 0, size: int = 0) -> None:
        with self._lock:
            old = self.effort
            self.effort = old._replace(
                pairs=old.pairs + pairs, messages=old.messages + messages, bytes=old.bytes + size
            )


class Host:
    def __init__(self, keys: Mapping[str, str], threads: int) -> None:
        self._site = Site(keys, threads)
        self._server: Any = None
        # One for the caller's request, and one for other hosts', which never wait in turn.
        self._threads = ThreadPoolExecutor(2, "numahac")

    async def answer(self, request: bytes) -> bytes:
        return await asyncio.wrap_future(self._threads.submit(self._answer, request))

    def _answer(self, request: bytes) -> bytes:
        try:
            answer = self._carry_out(*pickle.loads(request))
        except BaseException as fault:  # not even a metric's `sys.exit` is to end the worker
            answer = PackedFault.of(fault)
            traceback.clear_frames(fault.__traceback__)  # they may hold the server in a cycle
        return pickle.dumps((answer, self._site.effort), pickle.HIGHEST_PROTOCOL)

    def _carry_out(self, action: Any, *arguments: Any) -> Any:
        if not isinstance(action, type):
            return action(self._server, *arguments)
        self._server = None  # first, to make room
        self._server = action(self._site, *arguments)
        return None


class Loader:
    def __init__(self, site: Site, load_kernels: Callable[[], None]) -> None:
        load_kernels()


class Receiver:
    """Takes in a value piece by piece, and leaves it at the site."""

    def __init__(self, site: Site, manifest: cargo.Manifest) -> None:
        self._hold = aligned_zeros(manifest.size)
        site.shipped = manifest.unpack(self._hold)

    def take(self, pieces: list[cargo.Piece]) -> None:
        for piece in pieces:
            self._hold[piece.offset :][: len(piece.content)] = piece.content
