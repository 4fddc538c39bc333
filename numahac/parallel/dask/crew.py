"""The caller's hold on a job's hosts. The crew only shrinks, so recovery always ends."""

import asyncio
import contextlib
import logging
import uuid
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from numahac import __version__
from numahac.errors import WorkerError
from numahac.parallel.dask.cluster import MESSAGE_BYTES, Cluster, Load
from numahac.parallel.dask.host import Effort, Loader, Receiver
from numahac.parallel.dask.line import Line, LostError, Request
from numahac.runtime import cargo
from numahac.runtime.packed import PackedFault

_log = logging.getLogger("numahac")

_POLL_SECONDS = 0.005


def _host_maker(keys: dict[str, str], threads: int) -> Callable[[], Any]:
    """Return a function that is pickled by value, so that it runs where numahac is missing."""

    def make_host() -> Any:
        from numahac import __version__ as found

        if found != __version__:
            raise ImportError(f"it has numahac {found}")
        from numahac.parallel.dask.host import Host

        return Host(keys, threads)

    return make_host


class Crew:
    def __init__(self, cluster: Cluster, load: Load) -> None:
        self.cluster, self._load = cluster, load  # the workers that are left
        self.efforts: dict[str, Effort] = {}
        self._futures: dict[str, Any] = {}
        self._keys = {address: f"numahac-{uuid.uuid4().hex}" for address in cluster.workers}
        client = cluster.client

        def check() -> None:
            if client.status != "running":
                raise WorkerError("the Dask client was closed, or has lost its scheduler")

        self.line = Line(client, self._keys, bool(client.direct_to_workers), check)

    def start(self, load_kernels: Callable[[], None]) -> None:
        self._make_hosts()
        # One worker of each machine goes first, so that the others find its compiled kernels.
        leaders = {worker.machine: address for address, worker in self.cluster.workers.items()}
        self.ask(dict.fromkeys(leaders.values(), (Loader, load_kernels)))
        self.ask_all(Loader, load_kernels)

    def _make_hosts(self) -> None:
        for address, worker in self.cluster.workers.items():
            maker, key = _host_maker(self._keys, worker.threads), self._keys[address]
            self._futures[address] = self.cluster.client.submit(
                maker, key=key, workers=[address], allow_other_workers=False, actor=True
            )

        async def made(address: str) -> None:
            while not self._futures[address].done():
                await asyncio.sleep(_POLL_SECONDS)

        for address, loss in self.line.wait_for(made, list(self._futures)).items():
            if loss:
                self._drop(loss)
            elif self._futures[address].status == "error":
                fault = self._futures[address].exception()
                if isinstance(fault, ImportError):
                    raise WorkerError(
                        f"the Dask worker {address} cannot run this job: {fault}; "
                        f"every worker needs numahac {__version__}"
                    ) from None
                self._drop(LostError(address, repr(fault)))

    def release(self) -> None:
        while self._futures:
            self._futures.popitem()[1].release()

    def ask(self, requests: Mapping[str, Request]) -> dict[str, Any]:
        """Return the answer of each host that has one. If any has none, the crew has shrunk."""
        answers, losses = {}, []
        for address, reply in self.line.ask(requests).items():
            if isinstance(reply, LostError):
                losses.append(reply)
                continue
            answer, self.efforts[address] = reply
            if not isinstance(answer, PackedFault):
                answers[address] = answer
            elif isinstance(fault := answer.revived(f"on the Dask worker {address}"), LostError):
                losses.append(fault)
            else:
                raise fault
        for loss in losses:
            self._drop(loss)
        return {address: answers[address] for address in self.cluster.workers if address in answers}

    def ask_all(self, *request: Any) -> dict[str, Any]:
        return self.ask(dict.fromkeys(self.cluster.workers, request))

    def ship(self, value: object) -> None:
        """Leave a copy of a value that is mostly arrays at each site."""
        manifest, pieces = cargo.pack(value)
        self.ask_all(Receiver, manifest)
        message: list[cargo.Piece] = []
        for piece in pieces:
            message.append(piece)
            if piece.offset + len(piece.content) - message[0].offset >= MESSAGE_BYTES:
                self.ask_all(Receiver.take, message)
                message = []
        self.ask_all(Receiver.take, message)

    def _drop(self, loss: LostError) -> None:
        address, sign = loss.args
        if address not in self.cluster.workers:
            return
        self.cluster, what = self.cluster.without(address), f"{address} was lost ({sign})"
        self._futures.pop(address).release()
        if not self.cluster.workers:
            raise WorkerError(f"no Dask worker is left: {what}")
        if shortage := self.cluster.shortage(self._load):
            raise WorkerError(f"the Dask worker {what}, and without it {shortage}")
        _log.warning("the Dask worker %s; the others take over its work", what)


@contextlib.contextmanager
def hire(cluster: Cluster, load: Load | None, load_kernels: Callable[[], None]) -> Iterator[Crew]:
    crew = Crew(cluster, load or Load())
    try:
        crew.start(load_kernels)
        yield crew
    finally:
        crew.release()
