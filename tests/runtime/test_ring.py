import hashlib
import os
import subprocess
import sys

import numpy as np
import posix_ipc
import pytest

from numahac.runtime.bell import Bell, create
from numahac.runtime.port import Inlet, Outlet, Port
from numahac.runtime.ring import load_kernels, pull, push, ring_at, ring_bytes


def new_ring(capacity, readers=1):
    return ring_at(bytearray(ring_bytes(capacity, readers)), 0, capacity, readers)


def test_the_slowest_reader_holds_the_writer_back():
    ring, target = new_ring(8, readers=2), np.zeros(12, np.uint8)
    assert pull(*ring, 0, target, 0) == (0, False)
    assert push(*ring, b"abcdefghijkl", 0) == 8
    assert pull(*ring, 0, target, 0) == (8, True)
    assert push(*ring, b"abcdefghijkl", 8) == 0
    assert pull(*ring, 1, target[:3], 0) == (3, True)
    assert push(*ring, b"abcdefghijkl", 8) == 3
    assert pull(*ring, 0, target, 8) == (3, False)
    assert target[:11].tobytes() == b"abcdefghijk"


@pytest.mark.parametrize("capacity", [1, 7, 4096])
def test_messages_larger_than_the_ring_arrive_whole_and_in_order(capacity):
    name = f"/numahac-test-{os.getpid()}"
    create(name)
    bell = Bell(name)
    posix_ipc.unlink_semaphore(name)
    bell.sleep = lambda _: bell._semaphore.acquire(0)  # raises if it would sleep with work to do
    ring, port = new_ring(capacity), Port(bell, False, None)
    outlet, inlet = Outlet(ring, [bell]), Inlet(ring, 0, bell)
    messages = [None, list(range(3000)), "", {"a": b"x" * capacity}]
    for message in messages:
        port.send(message, [outlet])
    assert [port.receive(inlet) for _ in messages] == messages
    bell.close()


WRITER = """
import mmap, os, sys, numpy as np
from numahac.runtime.ring import push, ring_at
with open(sys.argv[1], "r+b") as file:
    ring = ring_at(mmap.mmap(file.fileno(), 0), 0, int(sys.argv[2]), 1)
rng = np.random.default_rng(0)
data, at = rng.bytes(int(sys.argv[3])), 0
while at < len(data):
    count = push(*ring, data[at : at + 1 + at % 499], 0)
    at += count
    if not count:
        os.sched_yield()
"""


@pytest.mark.usefixtures("no_leaks")
@pytest.mark.parametrize(("capacity", "total"), [(3, 200_000), (251, 20_000_000)])
def test_two_processes_wrap_around_without_losing_a_byte(
    capacity, total, tmp_path, child_environment
):
    load_kernels()
    path = tmp_path / "ring"
    block = np.memmap(path, np.uint8, "w+", shape=ring_bytes(capacity, 1))
    ring, received, at = ring_at(block, 0, capacity, 1), np.zeros(total, np.uint8), 0
    command = [sys.executable, "-c", WRITER, path, str(capacity), str(total)]
    with subprocess.Popen(command, env=child_environment) as writer:
        while at < total:
            count, _ = pull(*ring, 0, received[: at + 1 + at % 307], at)
            at += count
            if not count:
                assert writer.poll() in (None, 0)
                os.sched_yield()
    expected = np.random.default_rng(0).bytes(total)
    assert hashlib.sha256(received).digest() == hashlib.sha256(expected).digest()
