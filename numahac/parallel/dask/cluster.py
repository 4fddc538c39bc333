"""A client's workers, as a plan sees them, and whether a job fits in their memory."""

from typing import Any, NamedTuple

from numahac.arrays import Longs
from numahac.extras import is_instance
from numahac.sizes import format_size

MESSAGE_BYTES = 1 << 22  # streams are cut into messages of about this size

_COPIES = 3  # of a message in a process: as arrays, pickled, and in Dask's buffers
_IDLE_BYTES = 250_000_000  # a worker with Dask, numba and the kernels
_USABLE = 0.8  # of a worker's memory limit: by default, Dask pauses a worker there


class RowsLostError(Exception):
    """Rows that later ones build on went with a worker. The scanner is ready to begin again."""


class Load(NamedTuple):
    """The bytes that a job puts on a cluster."""

    each_worker: int = 0
    each_thread: int = 0
    divided: int = 0  # among all threads


class Worker(NamedTuple):
    machine: str
    threads: int
    memory_limit: int  # 0 if it has none


class Cluster(NamedTuple):
    client: Any
    workers: dict[str, Worker]  # by address

    @property
    def threads(self) -> int:
        return sum(worker.threads for worker in self.workers.values())

    @property
    def message_bytes(self) -> int:
        """The caller's memory for one round of messages."""
        return _COPIES * MESSAGE_BYTES * len(self.workers)

    def __str__(self) -> str:
        count, threads = len(self.workers), self.threads
        return f"{count} Dask worker{'s' * (count > 1)}, {threads} thread{'s' * (threads > 1)}"

    def with_one_thread_each(self) -> "Cluster":
        workers = {address: worker._replace(threads=1) for address, worker in self.workers.items()}
        return self._replace(workers=workers)

    def without(self, lost: str) -> "Cluster":
        return self._replace(workers={a: worker for a, worker in self.workers.items() if a != lost})

    def ranks(self) -> dict[str, range]:
        """Number all threads, and return each worker's."""
        ranks, start = {}, 0
        for address, worker in self.workers.items():
            ranks[address] = range(start, start := start + worker.threads)
        return ranks

    def divide(self, items: Longs) -> dict[str, Longs]:
        """Give each worker a run of the items, in proportion to its threads."""
        count, threads = len(items), self.threads
        return {
            address: items[count * ranks.start // threads : count * ranks.stop // threads]
            for address, ranks in self.ranks().items()
        }

    def needs(self, load: Load) -> dict[str, int]:
        fixed = _IDLE_BYTES + _COPIES * MESSAGE_BYTES + load.each_worker
        each = load.each_thread + load.divided // self.threads
        return {address: fixed + each * worker.threads for address, worker in self.workers.items()}

    def shortage(self, load: Load) -> str | None:
        """Describe a worker that cannot hold its share, if there is one."""
        for address, need in self.needs(load).items():
            if 0 < (limit := self.workers[address].memory_limit) < need / _USABLE:
                return (
                    f"this job needs {format_size(need)} on the Dask worker {address}, "
                    f"which may fill {_USABLE:.0%} of its {format_size(limit)}"
                )
        return None


def check_client(client: Any) -> Cluster:
    """Return the workers that are running now."""
    if not is_instance(client, "distributed", "Client"):
        raise TypeError(f"client must be a dask.distributed.Client, not {client!r}")
    if client.asynchronous:
        raise TypeError("client must not be asynchronous, as the call blocks")
    if client.status != "running":
        raise ValueError(f"the Dask client is {client.status}")
    workers = {
        address: Worker(worker["host"], worker["nthreads"], worker["memory_limit"] or 0)
        for address, worker in sorted(client.scheduler_info(n_workers=-1)["workers"].items())
        if worker["status"] == "running"
    }
    if not workers:
        raise ValueError("the Dask cluster has no running worker; see Client.wait_for_workers")
    return Cluster(client, workers)
