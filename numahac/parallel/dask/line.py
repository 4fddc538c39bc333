"""Call a job's hosts, all at once, from the caller or from another host.

Calls are those of Dask's actors. They are sent without `distributed.Actor`, whose calls bind to the
default client, cannot be cancelled, and never end if a worker goes at the wrong moment.
"""

import asyncio
import concurrent.futures
import contextlib
import pickle
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import cloudpickle
from distributed.actor import ProxyRPC
from distributed.protocol import to_serialize

_PATIENCE = 0.5  # seconds of waiting between two checks that the wait can still end

Request = tuple[Any, ...]  # a server's class or method, and then its arguments


class LostError(Exception):
    """A worker has gone, or cannot be reached. The arguments are its address and the sign of it."""


class Line:
    """`end` is a `distributed.Client` or `Worker`; `keys` names the actor at each address.

    `check` raises if there is no more point in waiting. The counts cover both directions.
    """

    def __init__(
        self, end: Any, keys: Mapping[str, str], direct: bool, check: Callable[[], None]
    ) -> None:
        self._end, self._keys, self._direct, self._check = end, keys, direct, check
        self.messages = self.bytes = self.round_trips = 0

    def ask(self, requests: Mapping[str, Request]) -> dict[str, Any]:
        """Return what each host sent back, or a `LostError` in its place."""
        distinct = {id(request): request for request in requests.values()}
        pickled = {name: cloudpickle.dumps(request) for name, request in distinct.items()}
        self.round_trips += 1
        replies = self.wait_for(lambda a: self._call(a, pickled[id(requests[a])]), list(requests))
        return {
            address: reply if isinstance(reply, LostError) else pickle.loads(reply)
            for address, reply in replies.items()
        }

    def wait_for(
        self, start: Callable[[str], Awaitable[Any]], addresses: list[str]
    ) -> dict[str, Any]:
        """Run a coroutine for each address, until it ends or the scheduler gives the worker up."""
        self._check()
        loop = self._end.loop.asyncio_loop
        outcome = asyncio.run_coroutine_threadsafe(self._watch(start, addresses), loop)
        try:
            while not concurrent.futures.wait([outcome], _PATIENCE).done:
                self._check()
            return outcome.result()
        finally:
            outcome.cancel()

    async def _call(self, address: str, request: bytes) -> bytes:
        end = self._end
        remote = end.rpc(address) if self._direct else ProxyRPC(end.scheduler, address)
        reply = await remote.actor_execute(
            actor=self._keys[address], function="answer", args=[to_serialize(request)]
        )
        if reply["status"] != "OK":
            raise reply["exception"]
        self.messages += 2
        self.bytes += len(request) + len(reply["result"])
        return reply["result"]

    async def _watch(
        self, start: Callable[[str], Awaitable[Any]], addresses: list[str]
    ) -> dict[str, Any]:
        async def outcome(address: str) -> Any:
            try:
                return await start(address)
            except Exception as fault:  # a host's own faults come as values
                return LostError(address, repr(fault))

        tasks = {address: asyncio.create_task(outcome(address)) for address in addresses}
        try:
            waiting = set(tasks.values())
            while waiting and (waiting := (await asyncio.wait(waiting, timeout=_PATIENCE))[1]):
                present: Any = ()
                with contextlib.suppress(OSError):  # without a scheduler, there is no cluster
                    present = await self._end.scheduler.ncores(workers=addresses)
                waiting -= {task for address, task in tasks.items() if address not in present}
            return {
                address: task.result() if task.done() else LostError(address, "it left the cluster")
                for address, task in tasks.items()
            }
        finally:
            for task in tasks.values():
                task.cancel()
